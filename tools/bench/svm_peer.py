"""xmutest's `svm` with scikit-learn: `train DATA VAL MODEL` or `predict POSTS MODEL OUTPUT`."""

import json
import pickle
import sys
import time
from pathlib import Path
from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
from workload import read_rows, report_rate


def make_svm() -> Any:
    words = TfidfVectorizer(token_pattern=r"[^\s!-/:-@]+", ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    return make_pipeline(make_union(words, characters), LinearSVC(dual=True, tol=0.006))


def read_texts_and_labels(path: str) -> tuple[list[str], list[str]]:
    rows = read_rows(Path(path))
    return [row["text"] for row in rows], [row["label"] for row in rows]


def main() -> None:
    subcommand, posts, second, third = sys.argv[1:5]
    model = pickle.loads(Path(second).read_bytes()) if subcommand == "predict" else None
    start = time.perf_counter()
    texts, labels = read_texts_and_labels(posts)
    if model is None:
        model = CalibratedClassifierCV(FrozenEstimator(make_svm().fit(texts, labels)), cv=2).fit(
            *read_texts_and_labels(second)
        )
        Path(third).write_bytes(pickle.dumps(model))
        report_rate(len(texts), start)
        texts, labels = read_texts_and_labels(second)
        print(f"macro-F1 {f1_score(labels, model.predict(texts), average='macro'):.3f}", file=sys.stderr)
        return
    probabilities = model.predict_proba(texts).tolist()
    Path(third).write_text(
        "".join(json.dumps({"text": t, "p": p}) + "\n" for t, p in zip(texts, probabilities, strict=True))
    )
    report_rate(len(texts), start)


if __name__ == "__main__":
    main()
