"""Record the ids that `tokenizers` gives to added special tokens, in tests/fixtures/references/added-tokens.json.

Each case has a fixture's `tokenizer.json`, the top-level keys that replace its own, and the ids of each text.
"""

import json
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Tokenizer

FIXTURES = Path(__file__).resolve().parents[2] / "tests" / "fixtures"
TEXTS = [
    "@USER",
    "@USER you fool",
    "you @USER fool @USER",
    "hi@USER: @USER@USER @USER @USERS @user",
    "see <url> now, <url>! (<url>)",
    "a [R] b[R]c [R] [R] <url>",
    "URL, URLs aURL URL_ the URL",
]
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
PREPEND = [{"type": "Prepend", "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]
VARIANTS: list[tuple[str, dict[str, Any]]] = [
    *[(model, {}) for model in ("bert", "xlmr", "albert", "roberta", "llama", "mistral")],
    ("xlmr", {"pre_tokenizer": METASPACE}),
    ("roberta", {"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True}}),
    ("mistral", {"normalizer": None, "pre_tokenizer": METASPACE | {"prepend_scheme": "first", "split": False}}),
    ("mistral", {"normalizer": {"type": "Sequence", "normalizers": PREPEND}, "pre_tokenizer": None}),
]


def record_case(model: str, replaced: dict[str, Any]) -> dict[str, Any]:
    document = json.loads((FIXTURES / "models" / model / "tokenizer.json").read_text()) | replaced
    tokenizer = Tokenizer.from_str(json.dumps(document))
    flagged = [AddedToken("<url>", lstrip=True), AddedToken("[R]", rstrip=True), AddedToken("URL", single_word=True)]
    tokenizer.add_special_tokens(["@USER", "@USERS", *flagged])
    added = [token for token in json.loads(tokenizer.to_str())["added_tokens"] if token not in document["added_tokens"]]
    return {"model": model, "replaced": replaced, "added": added, "ids": {t: tokenizer.encode(t).ids for t in TEXTS}}


def main() -> None:
    cases = ",\n".join(json.dumps(record_case(*variant), ensure_ascii=False) for variant in VARIANTS)
    (FIXTURES / "references" / "added-tokens.json").write_text(f'{{"cases": [\n{cases}\n]}}\n')


if __name__ == "__main__":
    main()
