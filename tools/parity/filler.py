"""Compare a masked language model's log-probabilities with `transformers`, and its BERTScore with `bert-score`.

One random word of each post is masked, and the 1,000 most probable words are compared. BERTScore is computed between
the post and the post without that word.
"""

import argparse
import csv
import random
import subprocess
import sys
import unicodedata
from pathlib import Path

import torch
from bert_score import BERTScorer
from transformers import AutoModelForMaskedLM, AutoTokenizer

PRINT_FILLS = Path(__file__).resolve().parents[2] / "build" / "print_fills"
TOLERANCE = 1e-3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filler", help="the directory of a pretrained encoder of 12 layers")
    parser.add_argument("files", nargs="+", type=Path, help="CSV with a text column")
    parser.add_argument("--posts", type=int, default=30, help="from each file")
    args = parser.parse_args()
    generator = random.Random(0)
    posts, masked_posts = [], []
    for path in args.files:
        with path.open(newline="", encoding="utf-8-sig") as file:
            all_posts = [unicodedata.normalize("NFC", row["text"]).split() for row in csv.DictReader(file)]
        for words in generator.sample([row for row in all_posts if 1 < len(row) < 80 and "_" not in row], args.posts):
            mask_index = generator.randrange(len(words))
            posts.append(" ".join(words))
            masked_posts.append([*words[:mask_index], "_", *words[mask_index + 1 :]])
    lines = "".join(f"{post}\t{' '.join(words)}\n" for post, words in zip(posts, masked_posts, strict=True))
    actual = subprocess.run(
        [PRINT_FILLS, args.filler], input=lines, stdout=subprocess.PIPE, text=True, check=True
    ).stdout

    tokenizer, model = AutoTokenizer.from_pretrained(args.filler), AutoModelForMaskedLM.from_pretrained(args.filler)
    word_prefix = "▁" if model.config.model_type == "xlm-roberta" else ""
    scorer = BERTScorer(model_type=args.filler, num_layers=9)
    scores = scorer.score([" ".join(word for word in words if word != "_") for words in masked_posts], posts)[
        2
    ].tolist()
    max_logit_difference, max_score_difference = 0.0, 0.0
    for line, words, score in zip(actual.splitlines(), masked_posts, scores, strict=True):
        actual_score, *predictions = line.split(" ")
        masked = [tokenizer.mask_token if word == "_" else word for word in words]
        ids = tokenizer(masked, is_split_into_words=True, return_tensors="pt").input_ids
        with torch.inference_mode():
            row = model(ids).logits[ids == tokenizer.mask_token_id][0].log_softmax(0)
        expected = row[tokenizer.convert_tokens_to_ids([word_prefix + word for word in predictions[::2]])]
        max_logit_difference = max(
            max_logit_difference, (expected - torch.tensor([float(x) for x in predictions[1::2]])).abs().max().item()
        )
        max_score_difference = max(max_score_difference, abs(float(actual_score) - score))
    print(
        f"{len(posts)} posts; largest differences: log-probability {max_logit_difference:.1e}, "
        f"BERTScore {max_score_difference:.1e}"
    )
    sys.exit(0 if max(max_logit_difference, max_score_difference) <= TOLERANCE else 1)


if __name__ == "__main__":
    main()
