"""Predict or explain by n-grams in Python, writing the records that xmutest writes."""

import argparse
import gc
import json
import time
from pathlib import Path

import engines
import numpy as np
from numpy.typing import NDArray
from workload import (
    get_words,
    list_input_texts,
    list_ngram_spans,
    load_tokenizer,
    read_rows,
    report_rate,
    tokenize_distinct,
)

NGRAM_WEIGHTS = np.array([0.5, 0.3, 0.2])


def make_engine(args: argparse.Namespace) -> engines.Engine:
    if args.peer == "onnx":
        return engines.make_onnx_engine(args.model, args.converted, args.threads)
    if args.peer == "ctranslate2":
        return engines.make_ctranslate2_engine(args.converted, args.threads)
    precision = "fp32" if args.peer == "authors" else args.precision
    return engines.make_transformers_engine(args.model, args.threads, precision, args.device, args.peer == "compiled")


def compute_word_scores(word_count: int, probabilities: NDArray[np.float32]) -> dict[str, list[float]]:
    """Eq. 4 and 7 to 9. Row 0 of `probabilities` is the whole post, and the other rows are its n-grams."""
    sums, counts = np.zeros((3, word_count)), np.zeros((3, word_count))
    for (start, end), distance in zip(
        list_ngram_spans(word_count), np.abs(probabilities[1:] - probabilities[0]).mean(1), strict=True
    ):
        sums[end - start - 1, start:end] += distance
        counts[end - start - 1, start:end] += 1
    values = NGRAM_WEIGHTS @ (sums / np.maximum(counts, 1))
    rationale = np.zeros(word_count, dtype=int)
    rationale[np.argsort(values, kind="stable")[: 5 if word_count >= 10 else (word_count + 1) // 2]] = 1
    distances = values / values.sum() if values.sum() > 0 else np.full(word_count, 1 / word_count)
    return {"scores": (1 - values).tolist(), "rationale": rationale.tolist(), "distances": distances.tolist()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subcommand", choices=["predict", "explain"])
    parser.add_argument("posts", type=Path)
    parser.add_argument("--peer", choices=["authors", "tuned", "compiled", "onnx", "ctranslate2"], required=True)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--converted", type=Path)
    parser.add_argument("--precision", choices=["bf16", "fp32"], default="bf16")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()

    tokenizer = load_tokenizer(args.model)
    engine = make_engine(args)
    labels = list(json.loads((args.model / "config.json").read_text())["id2label"].values())
    gc.disable()  # Repeated scans of the n-grams would take longer than classifying them on a GPU.
    start = time.perf_counter()
    rows = read_rows(args.posts)
    texts = [list_input_texts(get_words(row), args.subcommand == "explain") for row in rows]
    ids = tokenize_distinct(tokenizer, [text for post in texts for text in post])
    cached_logits = {} if args.peer == "authors" else engine(list(dict.fromkeys(ids.values())))
    with args.output.open("w") as file:
        for row, post in zip(rows, texts, strict=True):
            # The authors' notebooks call the model once for each n-gram.
            logits = np.stack([(cached_logits or engine([ids[text]]))[ids[text]] for text in post])
            probabilities = np.exp(logits - logits.max(1, keepdims=True))
            probabilities /= probabilities.sum(1, keepdims=True)
            record = {"id": row["id"], "text": row["text"], "label": labels[probabilities[0].argmax()]}
            probability_fields = {"probabilities": dict(zip(labels, probabilities[0].tolist(), strict=True))}
            values = compute_word_scores(len(get_words(row)), probabilities) if args.subcommand == "explain" else {}
            print(json.dumps(record | probability_fields | values, ensure_ascii=False), file=file)
    report_rate(len(rows), start)


if __name__ == "__main__":
    main()
