"""Compare `lime`, `shap` and `gradients` with the Python packages, in fp32.

Sampling methods are stochastic, so the reference is the difference between the package's runs with different seeds.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
XMUTEST_COMMAND: list[object] = [ROOT / "build" / "xmutest", "explain"]
Records = list[dict[str, Any]]


def run_explainer(program: list[object], args: argparse.Namespace, seed: int, fixed_steps: bool = True) -> Records:
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory) / "records.jsonl"
        flags = ["--model", args.model, "--method", args.method, "--samples", args.samples]
        flags += ["--steps", args.steps] if fixed_steps else []
        command = [*program, args.posts, *flags, "--seed", seed, "--precision", "fp32", "-o", output]
        subprocess.run([str(argument) for argument in command], check=True, stderr=subprocess.DEVNULL)
        return [json.loads(line) for line in output.read_bytes().splitlines()]


def compute_differences(first: Records, second: Records) -> list[float]:
    pairs = zip(first, second, strict=True)
    return [
        abs(a - b) for record, reference in pairs for a, b in zip(record["scores"], reference["scores"], strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=["lime", "shap", "gradients"])
    parser.add_argument("model", type=Path)
    parser.add_argument("posts", type=Path, help="CSV with id and text")
    for name, default in {"--samples": 500, "--steps": 50, "--seeds": 2}.items():
        parser.add_argument(name, type=int, default=default)
    args = parser.parse_args()

    seeds = [1] if args.method == "gradients" else range(1, args.seeds + 1)
    actual = [run_explainer(XMUTEST_COMMAND, args, seed) for seed in seeds]
    expected = [
        run_explainer([sys.executable, ROOT / "tools" / "bench" / "package_peer.py"], args, seed) for seed in seeds
    ]
    if args.method == "gradients":
        print(f"Largest difference from Captum: {max(compute_differences(actual[0], expected[0])):.1e}")
        for title, records in {
            f"{args.steps} steps": actual[0],
            "the default": run_explainer(XMUTEST_COMMAND, args, 1, False),
        }.items():
            errors = [
                abs(sum(record["scores"]) - reference["change"])
                for record, reference in zip(records, expected[0], strict=True)
            ]
            print(f"Completeness error, at {title}: median {statistics.median(errors):.4f}, largest {max(errors):.4f}")
        return
    for title, pairs in {
        "xmutest and the package": itertools.product(actual, expected),
        "xmutest's seeds": itertools.combinations(actual, 2),
        "the package's seeds": itertools.combinations(expected, 2),
    }.items():
        differences = [difference for pair in pairs for difference in compute_differences(*pair)]
        print(f"Mean difference between {title}: {statistics.mean(differences):.5f}")


if __name__ == "__main__":
    main()
