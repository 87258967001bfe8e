"""Explain posts with the `lime`, `shap` and Captum packages, one post at a time, as their tutorials do.

The features are words by position, and the target is the predicted class's probability, as in xmutest.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from workload import get_words, read_rows, report_rate

BATCH_SIZE = 32


class Classifier:
    def __init__(self, directory: Path, precision: str = "fp32") -> None:
        dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        self.tokenizer = AutoTokenizer.from_pretrained(directory)
        self.hf_model = AutoModelForSequenceClassification.from_pretrained(directory, dtype=dtype).eval()

    def encode(self, posts: list[list[str]]) -> Any:
        return self.tokenizer(posts, is_split_into_words=True, padding=True, truncation=True, return_tensors="pt")

    def predict_probabilities(self, ids: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        return self.hf_model(ids, mask).logits.float().softmax(1)

    def classify(self, posts: list[list[str]]) -> NDArray[np.float64]:
        batches = (self.encode(posts[offset : offset + BATCH_SIZE]) for offset in range(0, len(posts), BATCH_SIZE))
        with torch.no_grad():
            return np.asarray(
                torch.cat(
                    [self.predict_probabilities(batch.input_ids, batch.attention_mask) for batch in batches]
                ).double()
            )


def compute_lime_scores(model: Classifier, words: list[str], target: int, n_samples: int, seed: int) -> list[float]:
    from lime.lime_text import LimeTextExplainer

    explainer = LimeTextExplainer(
        split_expression=str.split, bow=False, mask_string="", feature_selection="none", random_state=seed
    )
    result = explainer.explain_instance(
        " ".join(words), lambda texts: model.classify([text.split() for text in texts]), [target], num_samples=n_samples
    )
    return [float(weight) for _, weight in sorted(result.as_map()[target])]


def compute_shap_scores(model: Classifier, words: list[str], target: int, n_samples: int, seed: int) -> list[float]:
    import shap

    def predict_masked(masks: NDArray[np.float64]) -> NDArray[np.float64]:
        mask_token = model.tokenizer.mask_token
        return model.classify(
            [
                [word if is_visible else mask_token for word, is_visible in zip(words, mask, strict=True)]
                for mask in masks
            ]
        )[:, target]

    np.random.seed(seed)
    explainer = shap.KernelExplainer(predict_masked, np.zeros((1, len(words))))
    return [float(x) for x in explainer.shap_values(np.ones(len(words)), nsamples=n_samples, l1_reg=False, silent=True)]


def compute_gradient_scores(
    model: Classifier, words: list[str], target: int, n_steps: int
) -> tuple[list[float], float]:
    """Returns the word scores, and the change in the output probability that they should sum to.

    Captum's convergence delta is not used: XLM-R gives its padding tokens other position ids than those on the path.
    """
    from captum.attr import LayerIntegratedGradients

    encoded = model.encode([words])
    baseline = encoded.input_ids.clone()
    baseline[:, 1:-1] = model.tokenizer.pad_token_id
    embeddings = model.hf_model.get_input_embeddings()
    values = LayerIntegratedGradients(model.predict_probabilities, embeddings).attribute(
        encoded.input_ids, baseline, target, n_steps=n_steps
    )
    scores = [0.0] * len(words)
    for word, value in zip(encoded.word_ids(), values[0].sum(1).tolist(), strict=True):
        if word is not None:
            scores[word] += value
    with torch.no_grad():
        baseline_probabilities = model.hf_model(inputs_embeds=embeddings(baseline)).logits.float().softmax(1)
        return scores, float((model.predict_probabilities(encoded.input_ids) - baseline_probabilities)[0, target])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("posts", type=Path)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--method", choices=["lime", "shap", "gradients"], required=True)
    parser.add_argument("--precision", choices=["bf16", "fp32"], default="fp32")
    parser.add_argument("-o", "--output", type=Path, required=True)
    for name, default in {"--samples": 500, "--steps": 50, "--seed": 1, "--threads": torch.get_num_threads()}.items():
        parser.add_argument(name, type=int, default=default)
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    model = Classifier(args.model, args.precision)
    __import__({"lime": "lime.lime_text", "shap": "shap", "gradients": "captum.attr"}[args.method])
    start = time.perf_counter()
    rows = read_rows(args.posts)
    with args.output.open("w") as file:
        for index, row in enumerate(rows):
            words = get_words(row)
            target = int(model.classify([words]).argmax())
            record = {"id": row["id"], "label": model.hf_model.config.id2label[target]}
            if args.method == "gradients":
                record["scores"], record["change"] = compute_gradient_scores(model, words, target, args.steps)
            else:
                explain = compute_lime_scores if args.method == "lime" else compute_shap_scores
                record["scores"] = explain(model, words, target, args.samples, args.seed * len(rows) + index)
            print(json.dumps(record), file=file)
    report_rate(len(rows), start)


if __name__ == "__main__":
    main()
