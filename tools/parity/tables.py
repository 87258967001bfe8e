"""Check that xmutest reads published data sets as pandas does.

PUBLISHED has a directory for each data set, with the original files. With --ready, a directory of
id,text,label,rationale files for each set, HateXplain's and HateBRXplain's labels and masks are compared too.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

XMUTEST = Path(__file__).resolve().parents[2] / "build" / "xmutest"
LABELS = [
    "label",
    "Label",
    "Class",
    "Labels Set",
    "task_1",
    "label_gold",
    "label final",
    "offensive_label",
    "offensive label",
    2,
]
FLAGS = {
    "telugu-english-test-data-with-labels.xlsx": "--no-header --text-column 2 --label-column 3",
    "hatebr_and_rationales.csv": "--rationale-column rationales_offensive_1 --rationale-column rationales_offensive_2",
}


def run_xmutest(*arguments: object) -> str:
    return subprocess.run([XMUTEST, *map(str, arguments)], stdout=subprocess.PIPE, text=True, check=True).stdout


def read_with_pandas(path: Path) -> pd.DataFrame:
    if path.suffix == ".xlsx":
        return pd.read_excel(path, header=None if path.name in FLAGS else 0).dropna(how="all")
    if path.suffix != ".json":
        return pd.read_csv(path, sep="\t" if path.suffix == ".tsv" else ",")
    if not path.name.startswith("dataset"):
        return pd.read_json(path)
    votes = [Counter(vote["label"] for vote in post) for post in pd.read_json(path, orient="index")["annotators"]]
    return pd.DataFrame({"label": [max(count, key=count.__getitem__) for count in votes if len(count) < 3]})


def compare_counts(path: Path) -> bool:
    table = read_with_pandas(path)
    labels: Iterable[object] = next((table[name] for name in LABELS if name in table), [])
    expected = Counter(str(label).removesuffix(".0") for label in labels)
    report = json.loads(run_xmutest("data", "check", "--json", path, *FLAGS.get(path.name, "").split()))["files"][0]
    is_equal = report["posts"] == len(table) and report["labels"] == expected
    print(f"{path.parent.name}/{path.name}: {report['posts']} posts, {'the same' if is_equal else 'OTHER'} counts")
    return bool(is_equal)


def compare_annotations(path: Path, prepared_directory: Path) -> bool:
    expected = pd.concat(pd.read_csv(file, dtype=str) for file in prepared_directory.glob("*.csv")).set_index("id")
    with tempfile.TemporaryDirectory() as directory:
        run_xmutest(
            "data",
            "split",
            path,
            "--out",
            directory,
            "--val",
            0,
            "--test",
            0,
            "--format",
            "jsonl",
            *FLAGS.get(path.name, "").split(),
        )
        posts = [json.loads(line) for line in Path(directory, "train.jsonl").read_bytes().splitlines()]
    label_match_count = mask_match_count = 0
    for index, post in enumerate(posts):
        expected_row = expected.loc[
            post["id"] if post["id"] in expected.index and not post["id"].isdigit() else str(index)
        ]
        label_match_count += expected_row["label"] == {"0": "normal", "1": "offensive"}.get(
            post["label"].removesuffix(".0"), post["label"]
        )
        mask_match_count += json.loads(expected_row["rationale"]) == (
            post["rationale"] or [0] * len(post["text"].split())
        )
    print(
        f"{path.name}: of {len(posts)} posts, {label_match_count} have the same label "
        f"and {mask_match_count / len(posts):.2%} the same mask"
    )
    return label_match_count == len(expected) and mask_match_count >= 0.97 * len(posts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("published", type=Path, metavar="PUBLISHED")
    parser.add_argument("--ready", type=Path)
    args = parser.parse_args()
    files = [path for path in sorted(args.published.glob("*/*")) if path.name != "post_id_divisions.json"]
    results = [compare_counts(path) for path in files]
    for path in files if args.ready else []:
        if (args.ready / path.parent.name).is_dir():
            results.append(compare_annotations(path, args.ready / path.parent.name))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
