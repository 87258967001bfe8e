"""Time every subcommand, method, classifier type and output format through the command line. Prints a Markdown table.

Each runs on 10 posts and on a large file, of short posts and of long ones. The large file has 20,000 posts, or as many
as would take about --seconds. Commands run in --work, where `guided` must be a guided encoder.
"""

import argparse
import os
import re
import shlex
import sys
import time
from pathlib import Path

from run import BUILD_DIRECTORY, sample_posts, write_posts

MAX_POST_COUNT = 20_000
METHODS = ["guided", "head", "ngram", "occlusion", "lime", "shap", "attention", "gradients"]
SVM_METHODS = ["guided", "random", "all"]
SMALL_KINDS = ["svm", "cnn", "bilstm", "bilstm-attention", "lstm-stack"]


def make_commands(args: argparse.Namespace) -> dict[str, str]:
    """Returns the commands in dependency order. `{posts}` is the file, and `{name}` its stem."""
    train = "train --data {posts} --val val.csv --epochs 1 --overwrite"
    bases = {"attention-head": args.encoder, "attention-forest": args.encoder, "decoder": args.decoder}
    kinds = {kind: f"--kind {kind}" for kind in SMALL_KINDS}
    kinds |= {kind: f"--kind {kind} --encoder {base}" for kind, base in bases.items()}
    kinds["decoder-qlora"] = kinds["decoder"] + " --qlora"
    table = {f"`train --kind {kind}`": f"{train} {flags} --out {kind}" for kind, flags in kinds.items()}
    table["`train`, guided encoder"] = f"{train} --encoder {args.encoder} --out encoder"
    table["`train --stage 1`"] = f"{train} --encoder {args.encoder} --stage 1 --out stage1"
    table["`train --stage 2`"] = f"{train} --model stage1 --stage 2 --out stage2"
    table |= {f"`predict`, {model}": f"predict {{posts}} --model {model} -o out.jsonl" for model in [*kinds, "guided"]}
    table |= {f"`explain --method {m}`": f"explain {{posts}} --model guided --method {m} -o out.jsonl" for m in METHODS}
    table |= {
        f"`soften --recipe {recipe}`": f"soften {{posts}} --model guided --recipe {recipe} -o out.jsonl"
        for recipe in ("search", "hcdir", "delete")
    }
    table["`eval --model`"] = "eval --data {posts} --model guided"
    table |= {
        f"`explain --method {m}`, svm": f"explain {{posts}} --model svm --method {m} -o out.jsonl" for m in SVM_METHODS
    }
    fast_command = "explain {posts} --model svm --method random"
    table |= {
        f"Writing `.{kind}`": f"{fast_command} -o {{name}}-out.{kind}" for kind in ("jsonl", "csv", "xlsx", "html")
    }
    return table | {
        "Writing to a terminal": f"{fast_command} --format terminal",
        "`explain --shard`": f"{fast_command} --shard 0/1 -o {{name}}-shard.jsonl",
        "`join`": "join {posts} {name}-shard.jsonl -o out.jsonl",
        "`consult --replies`": "consult {posts} --replies {name}-replies.csv -o {name}-llm.jsonl",
        "`merge`": "merge {name}-out.jsonl {name}-llm.jsonl -o out.jsonl",
        "`eval --explanations`": "eval --data {posts} --explanations {name}-out.jsonl",
        "`data check`": "data check {posts}",
        "`data split`": "data split {posts} --out split --overwrite",
    }


def time_on_posts(command: str, posts: list[dict[str, str]], length: str) -> float:
    name = f"{length}-{len(posts)}"
    if not Path(f"{name}.csv").exists():
        write_posts(posts, Path(f"{name}.csv"))
        replies = (f'{number},"[""clown""]"\n' for number in range(1, len(posts) + 1))
        Path(f"{name}-replies.csv").write_text("id,reply\n" + "".join(replies))
    program = shlex.quote(str(BUILD_DIRECTORY / "xmutest"))
    command_line = f"{program} {command.format(posts=name + '.csv', name=name)} >/dev/null 2>log"
    start = time.perf_counter()
    if os.system(command_line) != 0:
        sys.exit(f"{command_line} failed:\n{Path('log').read_text()}")
    return time.perf_counter() - start


def choose_next_count(post_count: int, seconds: float, baseline_seconds: float, budget: float) -> int:
    """Grows `post_count` geometrically until processing time exceeds startup noise, then extrapolates to `budget`."""
    if post_count == 10 and seconds > 6:
        return int(post_count * budget / seconds)
    if seconds - baseline_seconds < 3:
        return post_count * (4 if baseline_seconds > 0.4 else 100)
    return 10 + int((post_count - 10) * (budget - baseline_seconds) / (seconds - baseline_seconds))


def time_row(command: str, posts: list[dict[str, str]], length: str, budget: float) -> str:
    """Increases the post count until `command` takes at least 75% of `budget` seconds."""
    post_count = 10
    seconds = baseline_seconds = time_on_posts(command, posts[:post_count], length)
    cells = f"{baseline_seconds:.2f}"
    while post_count < MAX_POST_COUNT and seconds < 0.75 * budget:
        post_count = min(MAX_POST_COUNT, choose_next_count(post_count, seconds, baseline_seconds, budget))
        seconds = time_on_posts(command, posts[:post_count], length)
    return cells + (f" | {post_count:,} in {seconds:.1f}" if post_count > 10 else " | ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="CSV with text, label and rationale")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=180)
    parser.add_argument("--only", default="", help="the rows whose name matches this regular expression")
    parser.add_argument("--encoder", default="FacebookAI/xlm-roberta-base")
    parser.add_argument("--decoder", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    args = parser.parse_args()
    pool = sample_posts(args.files, 10 * MAX_POST_COUNT)
    lengths = {"short": range(1, 13), "long": range(30, 100)}
    posts = {
        name: [row for row in pool if len(row["text"].split()) in word_counts][:MAX_POST_COUNT]
        for name, word_counts in lengths.items()
    }
    os.chdir(args.work)
    write_posts(posts["short"][-20:], Path("val.csv"))
    print("| Seconds | 10 short posts | Many short | 10 long posts | Many long |\n" + "| --- " * 5 + "|")
    for name, command in make_commands(args).items():
        if re.search(args.only, name):
            cells = (
                time_row(command, selected_posts, length, args.seconds) for length, selected_posts in posts.items()
            )
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
