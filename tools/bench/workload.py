"""Shared by the peers and limit.py: reading posts, listing n-grams and making batches."""

import csv
import sys
import time
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from tokenizers import Tokenizer

TokenIds = tuple[int, ...]
MAX_TOKENS = 512


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return [row for row in csv.DictReader(file) if row["text"].split()]


def get_words(row: dict[str, str]) -> list[str]:
    return unicodedata.normalize("NFC", row["text"]).split()


def list_ngram_spans(word_count: int) -> list[tuple[int, int]]:
    return [(start, start + order) for order in (1, 2, 3) for start in range(word_count - order + 1)]


def list_input_texts(words: list[str], include_ngrams: bool) -> list[str]:
    """Returns the whole post, followed by its n-grams if `include_ngrams`."""
    spans = [(0, len(words)), *(list_ngram_spans(len(words)) if include_ngrams else [])]
    return [" ".join(words[start:end]) for start, end in spans]


def load_tokenizer(directory: Path) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
    tokenizer.enable_truncation(MAX_TOKENS)
    return tokenizer


def tokenize_distinct(tokenizer: Tokenizer, texts: list[str]) -> dict[str, TokenIds]:
    distinct = list(dict.fromkeys(texts))
    return {text: tuple(item.ids) for text, item in zip(distinct, tokenizer.encode_batch_fast(distinct), strict=True)}


def make_sorted_batches(sequences: Sequence[TokenIds], max_tokens: int) -> Iterator[list[TokenIds]]:
    """Yields batches of about `max_tokens` tokens, longest first. At most 1/16 of any row is padding."""
    batch: list[TokenIds] = []
    for ids in sorted(sequences, key=len, reverse=True):
        if batch and (len(batch) * len(batch[0]) >= max_tokens or 16 * len(ids) < 15 * len(batch[0])):
            yield batch
            batch = []
        batch.append(ids)
    if batch:
        yield batch


def report_rate(post_count: int, start: float) -> None:
    """Prints the throughput in xmutest's wording, so that one regular expression matches every system."""
    print(f"{post_count / (time.perf_counter() - start):.3f} posts a second", file=sys.stderr)
