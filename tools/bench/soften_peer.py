"""HCDIR with `transformers`, Captum and `bert-score`: the steps of `xmutest soften --recipe hcdir`."""

import argparse
import json
import time
from pathlib import Path

import torch
from bert_score import BERTScorer
from package_peer import Classifier, compute_gradient_scores
from transformers import AutoModelForMaskedLM, AutoTokenizer
from workload import get_words, read_rows, report_rate

CANDIDATE_COUNT = 10


class MaskedLanguageModel:
    def __init__(self, model_name: str, dtype: torch.dtype) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(model_name)
        self.hf_model = AutoModelForMaskedLM.from_pretrained(model_name, dtype=dtype).eval()
        self.scorer = BERTScorer(model_type=model_name, num_layers=9)
        self.scorer._model.to(dtype).register_forward_hook(lambda _model, _input, output: (output[0].float(),))
        self.word_prefix = "▁" if self.hf_model.config.model_type == "xlm-roberta" else ""
        self.tokens = self.tokenizer.convert_ids_to_tokens(range(len(self.tokenizer)))
        self.excluded_mask = torch.tensor(
            [not token.startswith(self.word_prefix) or not self.is_word(token) for token in self.tokens]
        )

    def is_word(self, token: str) -> bool:
        return bool(token.removeprefix(self.word_prefix)[:1].isalpha())

    def make_candidates(self, words: list[str], masked_indices: list[int]) -> list[list[str]]:
        masked_words = [
            self.tokenizer.mask_token if index in masked_indices else word for index, word in enumerate(words)
        ]
        ids = self.tokenizer(masked_words, is_split_into_words=True, truncation=True, return_tensors="pt").input_ids
        with torch.no_grad():
            logits = self.hf_model(ids).logits[ids == self.tokenizer.mask_token_id]
        ranked = logits.masked_fill(self.excluded_mask, -torch.inf).topk(CANDIDATE_COUNT).indices.t().tolist()
        replacements = (
            dict(zip(masked_indices, (self.tokens[i].removeprefix(self.word_prefix) for i in row), strict=False))
            for row in ranked
        )
        return [[replacement.get(index, word) for index, word in enumerate(words)] for replacement in replacements]


def rewrite_post(model: Classifier, masked_lm: MaskedLanguageModel, words: list[str], target: int) -> dict[str, object]:
    scores = compute_gradient_scores(model, words, target, 50)[0]
    top_indices = sorted(range(len(words)), key=lambda index: -scores[index])[: min(5, (len(words) + 1) // 2)]
    masked_indices = sorted(index for index in top_indices if scores[index] > 0)
    if not masked_indices:
        return {}
    candidates = masked_lm.make_candidates(words, masked_indices)
    texts = [" ".join(candidate) for candidate in candidates]
    similarity, best_index = masked_lm.scorer.score(texts, [" ".join(words)] * len(texts))[2].max(0)
    probabilities = model.classify([candidates[best_index]])[0].tolist()
    return {"rewrite": texts[best_index], "similarity": similarity.item(), "after": probabilities}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("posts", type=Path)
    parser.add_argument("--model", type=Path, required=True, help="one that xmutest trained")
    parser.add_argument("--filler", required=True)
    parser.add_argument("--precision", choices=["bf16", "fp32"], default="fp32")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    model = Classifier(args.model, args.precision)
    masked_lm = MaskedLanguageModel(args.filler, model.hf_model.dtype)
    benign = json.loads((args.model / "xmutest.json").read_text())["benign"]
    __import__("captum.attr")
    start = time.perf_counter()
    rows = read_rows(args.posts)
    targets = model.classify([get_words(row) for row in rows]).argmax(1).tolist()
    with args.output.open("w") as file:
        for row, target in zip(rows, targets, strict=True):
            label = model.hf_model.config.id2label[target]
            result = {} if label == benign else rewrite_post(model, masked_lm, get_words(row), target)
            print(json.dumps({"id": row["id"], "label": label} | result), file=file)
    report_rate(len(rows), start)


if __name__ == "__main__":
    main()
