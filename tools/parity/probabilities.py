"""Compare xmutest's fp32 probabilities with those of `transformers`.

MODEL is a classifier that either program saved. With --new-head it is a pretrained encoder, to which
`transformers` adds a random head before it saves the classifier that both then load.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import unicodedata
from pathlib import Path

import torch
from tokens import NATIVE_TOKENIZER_FILES, encode_with_xmutest
from transformers import AutoModelForSequenceClassification, AutoTokenizer

XMUTEST = Path(__file__).resolve().parents[2] / "build" / "xmutest"
ALL_FILES = ["tokenizer.json", *NATIVE_TOKENIZER_FILES]
TOLERANCE = 1e-4


def save_with_new_head(encoder: str, directory: str, file_format: str) -> None:
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(encoder, num_labels=3, dtype=torch.float32)
    for weight in (model.score if hasattr(model, "score") else model.classifier).parameters():
        torch.nn.init.normal_(weight, std=0.1)  # Large enough for the probabilities to vary.
    model.save_pretrained(directory)
    AutoTokenizer.from_pretrained(encoder).save_pretrained(directory)
    if file_format != "safetensors":
        torch.save(
            model.state_dict(), f"{directory}/pytorch_model.bin", _use_new_zipfile_serialization=file_format == "zip"
        )
        Path(directory, "model.safetensors").unlink()


def compute_max_difference(directory: str, posts: str) -> tuple[int, int, float]:
    """Returns the post count, the number skipped because their token ids differ (see tokens.py), and the maximum."""
    command = [str(XMUTEST), "predict", posts, "--model", directory, "--precision", "fp32"]
    lines = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    tokenizer = AutoTokenizer.from_pretrained(directory, split_special_tokens=True)
    model, report = AutoModelForSequenceClassification.from_pretrained(directory, output_loading_info=True)
    if report["missing_keys"] or report["unexpected_keys"]:
        sys.exit(f"transformers does not find the weights that it expects: {report}")
    records = [json.loads(line) for line in lines]
    texts = [" ".join(unicodedata.normalize("NFC", record["text"]).split()) for record in records]
    max_difference, skipped_count = 0.0, 0
    for record, text, actual in zip(
        records, texts, encode_with_xmutest(Path(directory), ALL_FILES, texts), strict=True
    ):
        tokens = tokenizer(text, return_tensors="pt")
        if tokens["input_ids"][0].tolist() != actual:
            skipped_count += 1
            print(f"tokens differ: {text!r}", file=sys.stderr)
            continue
        with torch.inference_mode():
            for index, value in enumerate(model(**tokens).logits.softmax(1)[0].tolist()):
                max_difference = max(max_difference, abs(value - record["probabilities"][model.config.id2label[index]]))
    return len(lines), skipped_count, max_difference


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("posts", metavar="POSTS", help="posts that fit the encoder in one window")
    parser.add_argument(
        "--new-head", choices=["safetensors", "zip", "legacy"], help="the file format of the saved model"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        if args.new_head:
            save_with_new_head(args.model, directory, args.new_head)
        post_count, skipped_count, max_difference = compute_max_difference(
            directory if args.new_head else args.model, args.posts
        )
    print(
        f"{args.model}: {post_count} posts, {skipped_count} with other tokens, largest difference {max_difference:.1e}"
    )
    sys.exit(0 if max_difference <= TOLERANCE else 1)


if __name__ == "__main__":
    main()
