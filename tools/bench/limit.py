"""Roofline throughput: posts per second if only the required matmuls ran, at the measured peak FLOP/s."""

import argparse
import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from workload import get_words, list_input_texts, load_tokenizer, read_rows, tokenize_distinct


def count_flops(subcommand: str, posts: list[list[str]], directory: Path) -> float:
    """Counts each distinct sequence once, with the last layer's output computed only for the first token."""
    config = json.loads((directory / "config.json").read_text())
    hidden_size, intermediate_size, num_layers = (
        config[key] for key in ("hidden_size", "intermediate_size", "num_hidden_layers")
    )
    texts = [text for words in posts for text in list_input_texts(words, subcommand == "explain")]
    ids = tokenize_distinct(load_tokenizer(directory), texts)
    sequences = [ids[text] for text in texts] if subcommand == "train" else set(ids.values())
    total = 0.0
    for length in map(len, sequences):
        query_path_macs = (
            2 * hidden_size * hidden_size + 2 * hidden_size * intermediate_size + 2 * length * hidden_size
        )  # all but the keys and values
        total += 2 * (
            num_layers * length * 2 * hidden_size * hidden_size + ((num_layers - 1) * length + 1) * query_path_macs
        )
    return 3 * total if subcommand == "train" else total


def measure_peak_flops(dtype: torch.dtype, thread_count: int) -> float:
    """Returns FLOP/s from the fastest of 12 timings of a packed 768 x 3072 matmul on `thread_count` threads."""
    row_count, repeat_count = 512, 10
    weight = torch.ops.mkldnn._reorder_linear_weight(torch.randn(3072, 768, dtype=dtype), row_count)
    x = torch.randn(row_count, 768, dtype=dtype)

    def run_matmuls(_: int) -> None:
        for _repeat in range(repeat_count):
            torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], "")

    seconds = []
    with ThreadPoolExecutor(thread_count, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        for _ in range(12):
            start = time.perf_counter()
            list(pool.map(run_matmuls, range(thread_count)))
            seconds.append(time.perf_counter() - start)
    return 2 * row_count * 768 * 3072 * repeat_count * thread_count / min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subcommand", choices=["predict", "explain", "train"])
    parser.add_argument("posts", type=Path)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--precision", choices=["bf16", "fp32"], required=True)
    parser.add_argument("--threads", type=int, required=True)
    args = parser.parse_args()
    posts = [get_words(row) for row in read_rows(args.posts)]
    peak_flops = measure_peak_flops(torch.bfloat16 if args.precision == "bf16" else torch.float32, args.threads)
    rate = len(posts) * peak_flops / count_flops(args.subcommand, posts, args.model)
    print(f"{rate:.3f} posts a second, at {peak_flops / 1e9:.0f} GFLOP/s")


if __name__ == "__main__":
    main()
