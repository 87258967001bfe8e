"""Train each classifier type with xmutest and with its Python peer, then predict with both. Prints a Markdown table.

The peer runs in bf16 and in fp32 where either can be faster, and the shorter time is reported.
"""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

from run import BENCH_DIRECTORY, BUILD_DIRECTORY, PEER_ENVIRONMENT, Measurement, sample_posts, time_command, write_posts

WORD_MODELS = ["cnn", "bilstm", "bilstm-attention", "lstm-stack"]
# Training posts, epochs, batch size, learning rate, and posts to predict.
WORKLOADS = {
    "svm": (18000, 1, 1, 0.0, 20000),
    **dict.fromkeys(WORD_MODELS, (4000, 2, 32, 1e-3, 20000)),
    "attention-forest": (1000, 10, 32, 1e-2, 600),
    "decoder": (32, 1, 16, 2e-5, 50),
}


def time_xmutest(
    kind: str, common_flags: list[object], training_flags: list[object], temp_directory: Path
) -> list[Measurement]:
    model, precision = temp_directory / "model", common_flags[-2:]
    train = [
        "train",
        "--kind",
        kind,
        "--data",
        temp_directory / "train.csv",
        "--out",
        model,
        "--overwrite",
        *training_flags,
    ]
    predict = ["predict", temp_directory / "posts.csv", "--model", model, "-o", temp_directory / "ours.jsonl"]
    return [
        time_command([BUILD_DIRECTORY / "xmutest", *arguments], {}, 1)
        for arguments in ([*train, *common_flags], [*predict, *precision])
    ]


def time_peer(
    kind: str, common_flags: list[object], training_flags: list[object], temp_directory: Path
) -> list[Measurement]:
    model, train, posts, output = (temp_directory / name for name in ("peer", "train.csv", "posts.csv", "peer.jsonl"))
    commands: list[list[list[object]]] = [
        [[BENCH_DIRECTORY / "svm_peer.py", "train", train, temp_directory / "val.csv", model]],
        [[BENCH_DIRECTORY / "svm_peer.py", "predict", posts, model, output]],
    ]
    if kind != "svm":
        common = ["--kind", kind, "--model", model, *common_flags, "--precision"]
        precisions = ["bf16"] if "avx512_bf16" in Path("/proc/cpuinfo").read_text() else []
        precisions += ["fp32"] if kind in WORD_MODELS or not precisions else []
        commands = [
            [[BENCH_DIRECTORY / "network_peer.py", *arguments, *common, precision] for precision in precisions]
            for arguments in (["train", train, *training_flags], ["predict", posts, "--output", output])
        ]
    runs = [
        [time_command([sys.executable, *arguments], PEER_ENVIRONMENT, 1) for arguments in variants]
        for variants in commands
    ]
    return [max(variants, key=lambda run: run.rate) for variants in runs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="CSV with text and label")
    parser.add_argument("--kinds", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--encoder", default="FacebookAI/xlm-roberta-base")
    parser.add_argument("--decoder", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()
    print("| Kind | Train, s | Peer | Without its start | Macro-F1, peer's | Predict, s | Peer | Steady | Peer |")
    print("| --- " * 9 + "|")
    for kind in args.kinds:
        post_count, epochs, batch_size, learning_rate, predict_count = WORKLOADS[kind]
        with tempfile.TemporaryDirectory() as directory:
            temp_directory = Path(directory)
            rows = sample_posts(args.files, max(post_count + post_count // 10, predict_count))
            for name, split_rows in {
                "train": rows[:post_count],
                "val": rows[post_count:][: post_count // 10],
                "posts": rows[-predict_count:],
            }.items():
                write_posts([row | {"rationale": ""} for row in split_rows], temp_directory / f"{name}.csv")
            base = {"attention-forest": args.encoder, "decoder": args.decoder}.get(kind)
            common_flags: list[object] = [*(["--encoder", base] if base else []), "--threads", args.threads]
            training_flags: list[object] = [
                "--val",
                temp_directory / "val.csv",
                "--epochs",
                epochs,
                "--batch-size",
                batch_size,
            ]
            training_flags += ["--learning-rate", learning_rate]
            xmutest_runs, peer_runs = (
                timer(kind, common_flags, training_flags, temp_directory) for timer in (time_xmutest, time_peer)
            )
        scores = [re.findall(r"macro-F1 (\d\.\d+)", runs[0].log) for runs in (xmutest_runs, peer_runs)]
        score = scores[0][-1] if kind == "attention-forest" else max(scores[0])
        print(
            f"| {kind} | {xmutest_runs[0].seconds:.1f} | {peer_runs[0].seconds:.1f} "
            f"| {post_count / peer_runs[0].rate:.1f} "
            f"| {score}, {scores[1][0]} | {xmutest_runs[1].seconds:.1f} | {peer_runs[1].seconds:.1f} "
            f"| {xmutest_runs[1].rate:.0f} | {peer_runs[1].rate:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
