"""Compare xmutest's token ids with those of `transformers`, on real files.

Each FILE is a CSV, TSV or XLSX table. Its posts are taken from the column with the longest texts.
Each tokenizer is loaded twice: from `tokenizer.json`, and from its native vocabulary file.
"""

import argparse
import json
import math
import shutil
import subprocess
import sys
import tempfile
import unicodedata
from pathlib import Path

import pandas as pd
from huggingface_hub import snapshot_download
from transformers import AutoTokenizer

PRINT_TOKENS = Path(__file__).resolve().parents[2] / "build" / "print_tokens"
NATIVE_TOKENIZER_FILES = ["vocab.txt", "sentencepiece.bpe.model", "spiece.model"]


def read_posts(path: Path) -> list[str]:
    if path.suffix == ".xlsx":
        table = pd.read_excel(path, header=None, dtype=str, keep_default_na=False)
    else:
        table = pd.read_csv(path, sep="\t" if path.suffix == ".tsv" else ",", dtype=str, keep_default_na=False)
    column = "text" if "text" in table else max(table, key=lambda name: table[name].str.len().mean())
    return [" ".join(unicodedata.normalize("NFC", text).split()) for text in table[column]]


def encode_with_xmutest(snapshot: Path, names: list[str], posts: list[str]) -> list[list[int]]:
    with tempfile.TemporaryDirectory() as directory:
        for name in [*names, "tokenizer_config.json"]:
            if (snapshot / name).exists():
                shutil.copy(snapshot / name, directory)
        lines = "".join(json.dumps({"text": post}) + "\n" for post in posts)
        process = subprocess.run(
            [PRINT_TOKENS, directory, "-"], input=lines, stdout=subprocess.PIPE, text=True, check=True
        )
    return [json.loads(line) for line in process.stdout.splitlines()]


def is_tie(actual_ids: list[int], expected_ids: list[int], pieces: list[tuple[str, float]]) -> bool:
    """Whether two segmentations spell the same text and have the same unigram score."""
    spellings = {"".join(pieces[i][0] for i in ids) for ids in (actual_ids, expected_ids)}
    scores = [math.fsum(pieces[i][1] for i in ids) for ids in (actual_ids, expected_ids)]
    return len(spellings) == 1 and abs(scores[0] - scores[1]) < 1e-4


def count_mismatches(encoder: str, posts: list[str]) -> int:
    snapshot = Path(snapshot_download(encoder, allow_patterns=["tokenizer*", *NATIVE_TOKENIZER_FILES]))
    tokenizer = AutoTokenizer.from_pretrained(encoder, split_special_tokens=True)
    expected = tokenizer(posts, verbose=False)["input_ids"]
    model = json.loads(tokenizer.backend_tokenizer.to_str())["model"]
    total_mismatch_count = 0
    sources = {"tokenizer.json": ["tokenizer.json"]} | (
        {} if model["type"] == "BPE" else {"native files": NATIVE_TOKENIZER_FILES}
    )
    for source, names in sources.items():
        tie_count = mismatch_count = 0
        for post, actual_ids, expected_ids in zip(
            posts, encode_with_xmutest(snapshot, names, posts), expected, strict=True
        ):
            if actual_ids == expected_ids:
                continue
            if model["type"] == "Unigram" and is_tie(actual_ids, expected_ids, model["vocab"]):
                tie_count += 1
            else:
                mismatch_count += 1
                print(f"differs: {post!r}", file=sys.stderr)
        print(
            f"{encoder} from {source}: {len(posts)} posts, "
            f"{tie_count} ties ({tie_count / len(posts):.3%}), {mismatch_count} others"
        )
        total_mismatch_count += mismatch_count
    return total_mismatch_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--encoder", action="append", required=True)
    args = parser.parse_args()
    posts = [post for path in args.files for post in read_posts(path)]
    sys.exit(1 if sum(count_mismatches(encoder, posts) for encoder in args.encoder) else 0)


if __name__ == "__main__":
    main()
