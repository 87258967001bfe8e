"""xmutest's word models, frozen-encoder heads and decoder, with PyTorch, `transformers`, `peft` and scikit-learn."""

import argparse
import json
import random
import re
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from rnn_models import RnnClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from torch.nn.utils.rnn import pad_sequence
from workload import TokenIds, make_sorted_batches, read_rows, report_rate

PROMPT = (
    "You judge posts from social media.\nHypothesis: this sentence is hateful or offensive.\nSentence: {post} "
    "\nThe hypothesis is"
)


def pre_tokenize(text: str) -> list[str]:
    return re.findall(r"[^\s!-/:-@]+|\S", text.lower())


def pad_batch(batch: list[TokenIds]) -> tuple[torch.Tensor, torch.Tensor]:
    return pad_sequence([torch.tensor(ids) for ids in batch], True), torch.tensor([len(ids) for ids in batch])


class Peer:
    """`checkpoint` contains the trained state: the classes, a vocabulary, the weights and a forest."""

    def __init__(self, args: argparse.Namespace, checkpoint: dict[str, Any]) -> None:
        self.checkpoint, self.kind = checkpoint, args.kind
        self.dtype = torch.bfloat16 if args.precision == "bf16" else torch.float32
        self.states: dict[TokenIds, torch.Tensor] = {}
        self.tokenizer = self.encoder = None
        num_labels = len(checkpoint["classes"])
        if args.encoder is None:
            self.model = RnnClassifier(args.kind, len(checkpoint["words"]) + 3, 128, num_labels)
            return
        import transformers  # Imported lazily: the word models do not use it.

        self.tokenizer = transformers.AutoTokenizer.from_pretrained(args.encoder)
        if args.kind != "decoder":
            self.encoder = transformers.AutoModel.from_pretrained(args.encoder, dtype=self.dtype)
            self.model = RnnClassifier(args.kind, 0, self.encoder.config.hidden_size, num_labels)
            return
        import peft

        base = transformers.AutoModelForSequenceClassification.from_pretrained(
            args.encoder, num_labels=num_labels, dtype=self.dtype, pad_token_id=0, use_cache=False
        )
        lora = peft.LoraConfig(task_type="SEQ_CLS", r=16, lora_alpha=64, lora_dropout=0.1, target_modules="all-linear")
        self.model = peft.get_peft_model(base, lora)

    def tokenize(self, texts: list[str]) -> list[TokenIds]:
        if self.tokenizer is None:
            return [
                (2, *(self.checkpoint["words"].get(word, 1) for word in pre_tokenize(text)[:510]), 2) for text in texts
            ]
        if self.kind == "decoder":
            texts = [PROMPT.format(post=" ".join(text.split())) for text in texts]
        sequences = [tuple(ids) for ids in self.tokenizer(texts, truncation=True)["input_ids"]]
        for batch in make_sorted_batches(list(set(sequences)), 1024) if self.encoder is not None else []:
            assert self.encoder is not None
            ids, lengths = pad_batch(batch)
            with torch.no_grad():
                states = self.encoder(ids, attention_mask=torch.arange(ids.shape[1]) < lengths[:, None])[0]
            self.states |= {token_ids: row[: len(token_ids)] for token_ids, row in zip(batch, states, strict=True)}
        return sequences

    def forward(self, batch: list[TokenIds], pooled: bool = False) -> torch.Tensor:
        tokens, lengths = pad_batch(batch)
        if self.encoder is not None:
            tokens = pad_sequence([self.states[ids] for ids in batch], True).float()
        with torch.autocast("cpu", self.dtype, enabled=self.dtype != torch.float32):
            if self.kind == "decoder":
                return self.model(tokens).logits.float()  # Right padding needs no mask.
            return (self.model.pool if pooled else self.model)(tokens, lengths).float()

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def predict_batches(self, sequences: list[TokenIds], pooled: bool = False) -> torch.Tensor:
        self.model.eval()
        outputs: dict[TokenIds, torch.Tensor] = {}
        for batch in make_sorted_batches(list(set(sequences)), 1024 if self.kind == "decoder" else 4096):
            outputs |= zip(batch, self.forward(batch, pooled), strict=True)
        return torch.stack([outputs[ids] for ids in sequences])


def train(args: argparse.Namespace) -> None:
    rows, validation_rows = read_rows(args.posts), read_rows(args.val)
    counts = Counter(word for row in rows for word in pre_tokenize(row["text"]))
    checkpoint: dict[str, Any] = {"classes": sorted({row["label"] for row in rows})}
    checkpoint["words"] = {word: number for number, (word, _) in enumerate(counts.most_common(20_000), 3)}
    peer = Peer(args, checkpoint)
    labels, gold = ([checkpoint["classes"].index(row["label"]) for row in subset] for subset in (rows, validation_rows))
    weights = {name: weight for name, weight in peer.model.named_parameters() if weight.requires_grad}
    optimizer = torch.optim.Adam(weights.values(), args.learning_rate, fused=True)
    start = time.perf_counter()
    sequences, validation = (peer.tokenize([row["text"] for row in subset]) for subset in (rows, validation_rows))
    best_score = -1.0
    for _ in range(args.epochs):
        peer.model.train()
        order = random.sample(range(len(rows)), len(rows))
        for offset in range(0, len(order), args.batch_size):
            # A decoder's batch is split into micro-batches of similar length, to minimize padding.
            batch = sorted(order[offset : offset + args.batch_size], key=lambda i: len(sequences[i]))
            micro_batch_size = 4 if args.kind == "decoder" else len(batch)
            for subset in (batch[i : i + micro_batch_size] for i in range(0, len(batch), micro_batch_size)):
                logits, targets = (
                    peer.forward([sequences[i] for i in subset]),
                    torch.tensor([labels[i] for i in subset]),
                )
                (torch.nn.functional.cross_entropy(logits, targets, reduction="sum") / len(batch)).backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), 1)
            optimizer.step()
            optimizer.zero_grad()
        if (score := f1_score(gold, peer.predict_batches(validation).argmax(1), average="macro")) > best_score:
            best_score, checkpoint["weights"] = (
                score,
                {name: weight.detach().clone() for name, weight in weights.items()},
            )
    if args.kind == "attention-forest":
        peer.model.load_state_dict(checkpoint["weights"])
        checkpoint["forest"] = RandomForestClassifier(n_jobs=args.threads).fit(
            peer.predict_batches(sequences, True), labels
        )
        best_score = f1_score(
            gold, checkpoint["forest"].predict(peer.predict_batches(validation, True)), average="macro"
        )
    torch.save(checkpoint, args.model)
    report_rate(len(rows), start)
    print(f"macro-F1 {best_score:.3f}", file=sys.stderr)


def predict(args: argparse.Namespace) -> None:
    checkpoint = torch.load(args.model, weights_only=False)
    peer = Peer(args, checkpoint)
    peer.model.load_state_dict(checkpoint["weights"], strict=False)
    if args.kind == "decoder":
        peer.model = peer.model.merge_and_unload()
    start = time.perf_counter()
    texts = [row["text"] for row in read_rows(args.posts)]
    rows = peer.predict_batches(peer.tokenize(texts), "forest" in checkpoint)
    probabilities = (checkpoint["forest"].predict_proba(rows) if "forest" in checkpoint else rows.softmax(1)).tolist()
    args.output.write_text(
        "".join(json.dumps({"text": t, "p": p}) + "\n" for t, p in zip(texts, probabilities, strict=True))
    )
    report_rate(len(texts), start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subcommand", choices=["train", "predict"])
    parser.add_argument("posts", type=Path)
    for name in ("--model", "--val", "--output"):
        parser.add_argument(name, type=Path)
    for name in ("--kind", "--encoder", "--precision"):
        parser.add_argument(name)
    for name in ("--epochs", "--batch-size", "--threads"):
        parser.add_argument(name, type=int)
    parser.add_argument("--learning-rate", type=float)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(1)
    random.seed(1)
    (train if args.subcommand == "train" else predict)(args)


if __name__ == "__main__":
    main()
