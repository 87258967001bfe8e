"""Stage 1 in Python: train, validate after each epoch, and save the best epoch.

`--peer authors` uses fp32, padding to 128 tokens and batches of 64. `--peer tuned` uses bf16 autocast, length-grouped
batches split into micro-batches, and fused AdamW. Both use xmutest's default loss and schedule.
"""

import argparse
import json
import random
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from sklearn.metrics import f1_score
from transformers import AutoModelForSequenceClassification, AutoTokenizer, get_linear_schedule_with_warmup
from workload import MAX_TOKENS, get_words, read_rows, report_rate

ALPHA = 0.3


@dataclass
class Example:
    ids: list[int]
    rationale_mask: list[int]
    label: int


def make_examples(rows: list[dict[str, str]], tokenizer: Any, labels: list[str], max_length: int) -> list[Example]:
    encoded = tokenizer(
        [get_words(row) for row in rows], is_split_into_words=True, truncation=True, max_length=max_length
    )
    examples = []
    for index, row in enumerate(rows):
        rationale = json.loads(row.get("rationale") or "[]")
        rationale_mask = [rationale[word] if rationale and word is not None else 0 for word in encoded.word_ids(index)]
        examples.append(Example(encoded["input_ids"][index], rationale_mask, labels.index(row["label"])))
    return examples


def make_batches(examples: list[Example], batch_size: int, by_length: bool) -> list[list[Example]]:
    """With `by_length`, sorts within groups of 50 batches, as the Trainer of `transformers` does."""
    order = random.sample(examples, len(examples))
    for offset in range(0, len(order) if by_length else 0, 50 * batch_size):
        order[offset : offset + 50 * batch_size] = sorted(
            order[offset : offset + 50 * batch_size], key=lambda e: len(e.ids)
        )
    batches = [order[offset : offset + batch_size] for offset in range(0, len(order), batch_size)]
    return random.sample(batches, len(batches))


def split_micro_batches(batch: list[Example], max_tokens: int) -> list[list[Example]]:
    """Splits `batch` for gradient accumulation. Otherwise the padding for one long post sets the peak memory."""
    micro_batches: list[list[Example]] = []
    for example in sorted(batch, key=lambda e: -len(e.ids)):
        if not micro_batches or (len(micro_batches[-1]) + 1) * len(micro_batches[-1][0].ids) > max_tokens:
            micro_batches.append([])
        micro_batches[-1].append(example)
    return micro_batches


def collate(batch: list[Example], model: Any, length: int | None) -> tuple[torch.Tensor, ...]:
    pad_token_id = model.config.pad_token_id
    length = length or max(len(example.ids) for example in batch)
    ids = torch.tensor([example.ids + [pad_token_id] * (length - len(example.ids)) for example in batch])
    rationale_mask = torch.tensor(
        [example.rationale_mask + [0] * (length - len(example.rationale_mask)) for example in batch]
    )
    tensors = ids, ids != pad_token_id, rationale_mask.float(), torch.tensor([example.label for example in batch])
    return tuple(tensor.to(model.device, non_blocking=True) for tensor in tensors)


def compute_loss(model: Any, tensors: tuple[torch.Tensor, ...], is_reference: bool) -> torch.Tensor:
    ids, mask, rationale_mask, labels = tensors
    output = model(ids, mask, labels=labels, output_attentions=is_reference, output_hidden_states=not is_reference)
    if is_reference:
        attention = output.attentions[-1][:, :, 0].mean(1)
    else:
        # Fused attention gives no weights, so the one row that the loss needs is computed again.
        layer, states = model.base_model.encoder.layer[-1].attention.self, output.hidden_states[-2]
        shape = (len(ids), -1, layer.num_attention_heads, layer.attention_head_size)
        scores = (layer.query(states[:, :1]).view(shape) * layer.key(states).view(shape)).float().sum(3)
        attention = (scores / shape[3] ** 0.5).masked_fill(~mask[:, :, None], -1e30).softmax(1).mean(2)
    word_token_mask = mask & mask.roll(-1, 1)
    word_token_mask[:, 0] = word_token_mask[:, -1] = False
    losses = torch.nn.functional.binary_cross_entropy_with_logits(attention, rationale_mask, reduction="none")
    per_post = (losses * word_token_mask).sum(1) / word_token_mask.sum(1).clamp_min(1) * rationale_mask.any(1)
    return ALPHA * per_post.mean() + (1 - ALPHA) * output.loss


def compute_macro_f1(model: Any, batches: list[list[Example]], length: int | None) -> float:
    gold, predicted = [], []
    for batch in batches:
        ids, mask, _, labels = collate(batch, model, length)
        gold += labels.tolist()
        predicted += model(ids, mask).logits.argmax(1).tolist()
    return float(f1_score(gold, predicted, average="macro"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", choices=["authors", "tuned", "compiled"], required=True)
    parser.add_argument("--encoder", required=True)
    for name in ("--data", "--val", "--out"):
        parser.add_argument(name, type=Path, required=True)
    for name in ("--epochs", "--batch-size", "--threads", "--seed"):
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--precision", choices=["bf16", "fp32"], default="bf16")
    parser.add_argument("--device", type=torch.device, default="cpu")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    is_reference = args.peer == "authors"
    batch_size, length = (64, 128) if is_reference else (args.batch_size, None)
    on_cpu = args.device.type == "cpu"
    micro_batch_tokens = 1536 if on_cpu else 16384
    torch.set_num_threads(args.threads)
    torch.manual_seed(args.seed)
    random.seed(args.seed)

    rows = read_rows(args.data)
    labels = sorted({row["label"] for row in rows})
    tokenizer = AutoTokenizer.from_pretrained(args.encoder)
    training = make_examples(rows, tokenizer, labels, length or MAX_TOKENS)
    validation = make_examples(read_rows(args.val), tokenizer, labels, length or MAX_TOKENS)
    model = AutoModelForSequenceClassification.from_pretrained(
        args.encoder, id2label=dict(enumerate(labels)), attn_implementation="eager" if is_reference else "sdpa"
    ).to(args.device)
    if on_cpu and not is_reference:
        # Otherwise every step allocates a new gradient for the whole embedding table.
        embeddings = model.get_input_embeddings()
        embeddings.sparse, embeddings.weight.grad = True, torch.zeros_like(embeddings.weight)
    forward = torch.compile(model, dynamic=True) if args.peer == "compiled" else model
    optimizer = torch.optim.AdamW(model.parameters(), 2e-5, weight_decay=0.01, fused=not is_reference)
    step_count = args.epochs * -(-len(training) // batch_size)
    scheduler = get_linear_schedule_with_warmup(optimizer, step_count // 10, step_count)
    autocast = torch.autocast(args.device.type, torch.bfloat16, enabled=not is_reference and args.precision == "bf16")

    best_score = -1.0
    for _ in range(args.epochs):
        model.train()
        start = time.perf_counter()
        for batch in make_batches(training, batch_size, by_length=not is_reference):
            for micro_batch in [batch] if is_reference else split_micro_batches(batch, micro_batch_tokens):
                with autocast:
                    loss = compute_loss(forward, collate(micro_batch, model, length), is_reference)
                (loss * len(micro_batch) / len(batch)).backward()
            if not is_reference:
                torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad(set_to_none=is_reference or not on_cpu)
        torch.get_device_module(args.device).synchronize()
        report_rate(len(training), start)
        with torch.no_grad(), autocast:
            batches = make_batches(validation, batch_size, by_length=not is_reference)
            micro_batches = (
                batches
                if is_reference
                else [
                    micro_batch for batch in batches for micro_batch in split_micro_batches(batch, micro_batch_tokens)
                ]
            )
            score = compute_macro_f1(model.eval(), micro_batches, length)
        print(f"validation macro-F1 {score:.3f}", file=sys.stderr)
        if score > best_score:
            best_score = score
            model.save_pretrained(args.out)
            tokenizer.save_pretrained(args.out)


if __name__ == "__main__":
    main()
