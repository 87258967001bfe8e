"""Time xmutest and its peers in turn, on the same model, posts and threads. Prints a Markdown table."""

import argparse
import csv
import itertools
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from workload import read_rows

BENCH_DIRECTORY = Path(__file__).resolve().parent
BUILD_DIRECTORY = BENCH_DIRECTORY.parents[1] / "build"
# xmutest commands to compare with each other. They ignore the subcommand and --method.
METHODS = {name: ["explain", "--method", name] for name in ("ngram", "guided", "head")} | {"predict": ["predict"]}
XMUTEST_VARIANTS = {"xmutest": "auto", "xmutest-int8": "int8", "xmutest-fp32": "fp32"} | dict.fromkeys(METHODS, "auto")
GPU_PEERS = ["authors", "tuned", "compiled"]
PEERS = [*GPU_PEERS, "onnx", "ctranslate2", "limit"]
PACKAGES = {"package": "fp32", "package-bf16": "bf16"}
# The peers get the allocator settings that xmutest sets for itself.
PEER_ENVIRONMENT = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "HF_HUB_OFFLINE": "1",
}
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
ISA_LIMITS = {"none": {}, "no-bf16": {"ONEDNN_MAX_CPU_ISA": "AVX512_CORE_VNNI"}, "avx2": AVX2}


@dataclass
class Measurement:
    seconds: float
    rate: float
    megabytes: float
    log: str


def write_posts(rows: list[dict[str, str]], path: Path) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["id", "text", "label", "rationale"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(row | {"id": number} for number, row in enumerate(rows, 1))


def sample_posts(files: list[Path], post_count: int) -> list[dict[str, str]]:
    """Returns a seeded sample. If `files` have too few posts, posts are repeated with shuffled words."""
    rows = [row for path in files for row in read_rows(path)]
    generator = random.Random(0)
    generator.shuffle(rows)
    for row in itertools.islice(itertools.cycle(rows.copy()), max(0, post_count - len(rows))):
        words = row["text"].split()
        rows.append(
            row | {"text": " ".join(generator.sample(words, len(words))), "rationale": json.dumps([0] * len(words))}
        )
    return rows[:post_count]


def convert_to_xlsx(posts: Path) -> Path:
    path = posts.with_suffix(".xlsx")
    if not path.exists():
        pd.read_csv(posts).to_excel(path, index=False)
    return path


def convert_model(model: Path) -> Path:
    directory = BUILD_DIRECTORY / "bench" / f"{model.resolve().name}-{(model / 'model.safetensors').stat().st_mtime_ns}"
    if not (directory / "done").exists():
        subprocess.run(
            [sys.executable, BENCH_DIRECTORY / "convert.py", model, directory], check=True, stdout=sys.stderr
        )
    return directory


def make_command(name: str, args: argparse.Namespace, temp_directory: Path) -> list[object]:
    flags: list[object] = ["--threads", args.threads, "--precision", XMUTEST_VARIANTS.get(name, args.peer_precision)]
    if name in [*XMUTEST_VARIANTS, *GPU_PEERS]:
        flags += ["--device", args.device]
    posts = temp_directory / "posts.csv"
    if args.subcommand.startswith("read"):
        posts = convert_to_xlsx(posts) if args.subcommand == "read-xlsx" else posts
        return (
            [BUILD_DIRECTORY / "xmutest", "data", "check", posts]
            if name in XMUTEST_VARIANTS
            else [sys.executable, BENCH_DIRECTORY / "read_peer.py", posts]
        )
    if name in METHODS:
        return [
            BUILD_DIRECTORY / "xmutest",
            *METHODS[name],
            posts,
            "--model",
            args.model,
            "-o",
            temp_directory / f"{name}.jsonl",
            *flags,
        ]
    if name == "limit":
        return [sys.executable, BENCH_DIRECTORY / "limit.py", args.subcommand, posts, "--model", args.model, *flags]
    if args.subcommand == "train":
        flags += [
            "--encoder",
            args.model,
            "--data",
            posts,
            "--val",
            temp_directory / "val.csv",
            "--out",
            temp_directory / name,
        ]
        flags += ["--epochs", args.epochs, "--batch-size", args.batch_size]
        if name in XMUTEST_VARIANTS:
            return [BUILD_DIRECTORY / "xmutest", "train", "--stage", 1, "--overwrite", *flags]
        return [sys.executable, BENCH_DIRECTORY / "train_peer.py", "--peer", name, *flags]
    flags = [args.subcommand, posts, "--model", args.model, "-o", temp_directory / f"{name}.jsonl", *flags]
    if args.subcommand == "soften":
        flags += ["--filler", args.filler]
        if name in XMUTEST_VARIANTS:
            return [BUILD_DIRECTORY / "xmutest", *flags, "--recipe", "hcdir"]
        return [sys.executable, BENCH_DIRECTORY / "soften_peer.py", *flags[1:], "--precision", PACKAGES[name]]
    if args.subcommand == "explain" and name in XMUTEST_VARIANTS and args.method == "ngram":
        flags += ["--method", "ngram"]
    if args.method != "ngram":
        flags += ["--method", args.method, "--samples", args.samples, "--steps", args.steps]
    if name in XMUTEST_VARIANTS:
        return [BUILD_DIRECTORY / "xmutest", *flags]
    if name in PACKAGES:
        return [sys.executable, BENCH_DIRECTORY / "package_peer.py", *flags[1:], "--precision", PACKAGES[name]]
    if name in ("onnx", "ctranslate2"):
        flags += ["--converted", convert_model(args.model)]
    return [sys.executable, BENCH_DIRECTORY / "explain_peer.py", "--peer", name, *flags]


def time_command(command: list[object], environment: dict[str, str], post_count: int) -> Measurement:
    """Runs `command` under GNU time, since a child of this process would inherit its peak memory."""
    start = time.perf_counter()
    argv = ["time", "-f", "peak %M kB", *map(str, command)]
    process = subprocess.run(argv, env=os.environ | environment, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    log = process.stdout + process.stderr
    if process.returncode != 0:
        sys.exit(f"{' '.join(argv)} failed:\n{log}")
    rate = statistics.median(map(float, re.findall(r"([\d.]+) posts a second", log) or [post_count / seconds]))
    return Measurement(seconds, rate, int(re.findall(r"peak (\d+) kB", log)[-1]) / 1000, log)


def format_quality_check(name: str, reference_name: str, runs: list[Measurement], temp_directory: Path) -> str:
    """Returns each seed's best validation score, or the label agreement with the system `reference_name`."""
    if all(scores := [re.findall(r"macro-F1 (\d\.\d+)", run.log) for run in runs]):
        return "macro-F1 " + ", ".join(map(max, scores))
    if not (temp_directory / f"{name}.jsonl").exists():
        return ""
    reference_lines, peer_lines = (
        (temp_directory / f"{system}.jsonl").read_bytes().splitlines() for system in (reference_name, name)
    )
    match_count = sum(
        json.loads(a)["label"] == json.loads(b)["label"] for a, b in zip(reference_lines, peer_lines, strict=True)
    )
    return f"{match_count / len(reference_lines):.2%} same labels"


def print_table(runs: dict[str, list[Measurement]], temp_directory: Path) -> None:
    def get_median(name: str, field: str) -> float:
        return float(statistics.median(getattr(run, field) for run in runs[name]))

    reference_name = next(iter(runs))
    print(
        f"| | Whole command, s (range) | Over {reference_name} | Steady, posts/s "
        f"| {reference_name} over it | Peak MB | Check |"
    )
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name, measurements in runs.items():
        throughput = (
            f"{get_median(name, 'rate'):.2f} | {get_median(reference_name, 'rate') / get_median(name, 'rate'):.2f}"
        )
        if name == "limit":
            peak = statistics.median(int(re.findall(r"(\d+) GFLOP", run.log)[0]) for run in measurements)
            print(f"| limit | | | {throughput} | | peak {peak:.0f} GFLOP/s |")
            continue
        seconds = [run.seconds for run in measurements]
        wall_time = f"{get_median(name, 'seconds'):.2f} ({min(seconds):.2f} to {max(seconds):.2f})"
        ratio = get_median(name, "seconds") / get_median(reference_name, "seconds")
        check = format_quality_check(name, reference_name, measurements, temp_directory)
        print(f"| {name} | {wall_time} | {ratio:.2f} | {throughput} | {get_median(name, 'megabytes'):.0f} | {check} |")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("subcommand", choices=["predict", "explain", "soften", "train", "read-csv", "read-xlsx"])
    parser.add_argument("files", nargs="+", type=Path, help="CSV with text and, to train, label and rationale")
    parser.add_argument("--model", type=Path, help="a classifier's directory or, to train, an encoder's")
    parser.add_argument("--filler", default="FacebookAI/xlm-roberta-base", help="to soften: a pretrained encoder")
    parser.add_argument("--posts", type=int, default=300, help="number of posts")
    parser.add_argument(
        "--val", type=Path, help="to train: validation posts, instead of 10%% more posts from the files"
    )
    parser.add_argument(
        "--run",
        nargs="+",
        choices=[*XMUTEST_VARIANTS, *PEERS, *PACKAGES],
        default=["xmutest", "tuned", "limit"],
        help="systems to time",
    )
    parser.add_argument("--repeats", type=int, default=3, help="runs per system; each training has a new seed")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for every system")
    parser.add_argument("--device", default="cpu", help="cpu or cuda, for every system")
    parser.add_argument("--cap", choices=ISA_LIMITS, default="none", help="limit the instruction set, for every system")
    parser.add_argument("--method", choices=["ngram", "lime", "shap", "gradients"], default="ngram", help="to explain")
    parser.add_argument("--samples", type=int, default=500, help="for lime and shap")
    parser.add_argument("--steps", type=int, default=50, help="for gradients")
    parser.add_argument("--epochs", type=int, default=1, help="to train")
    parser.add_argument("--batch-size", type=int, default=32, help="to train")
    args = parser.parse_args()
    if args.model is None and not args.subcommand.startswith("read"):
        parser.error(f"{args.subcommand} needs --model")
    if set(args.run) - {
        *XMUTEST_VARIANTS,
        *(PEERS if args.method == "ngram" and args.subcommand != "soften" else PACKAGES),
    }:
        parser.error("the package peers are for lime, shap, gradients and soften, and the others for ngram")
    if args.device != "cpu" and set(args.run) - {*XMUTEST_VARIANTS, *GPU_PEERS}:
        parser.error(f"the peers that run on a GPU are {', '.join(GPU_PEERS)}. Choose with --run")
    cpu_has_bf16 = args.cap == "none" and "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    args.peer_precision = "bf16" if cpu_has_bf16 or args.device != "cpu" else "fp32"
    return args


def main() -> None:
    args = parse_arguments()
    with tempfile.TemporaryDirectory() as directory:
        temp_directory = Path(directory)
        rows = sample_posts(args.files, args.posts + args.posts // 10)
        write_posts(rows[: args.posts], temp_directory / "posts.csv")
        write_posts(read_rows(args.val) if args.val else rows[args.posts :], temp_directory / "val.csv")
        commands = {name: make_command(name, args, temp_directory) for name in args.run}
        runs: dict[str, list[Measurement]] = {name: [] for name in commands}
        for repeat, name in itertools.product(range(args.repeats), commands):
            seed = ["--seed", repeat + 1] if args.subcommand == "train" and name != "limit" else []
            environment = ISA_LIMITS[args.cap] | ({} if name in XMUTEST_VARIANTS else PEER_ENVIRONMENT)
            runs[name].append(time_command([*commands[name], *seed], environment, args.posts))
            print(f"{name}: {runs[name][-1].seconds:.1f} s, {runs[name][-1].rate:.1f} posts/s", file=sys.stderr)
        print(
            f"{args.subcommand}, {args.posts} posts, {args.device}, {args.threads} threads, medians of {args.repeats}\n"
        )
        print_table(runs, temp_directory)


if __name__ == "__main__":
    main()
