"""Python inference engines for a classifier. Each imports its libraries lazily."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from workload import TokenIds, make_sorted_batches

Logits: TypeAlias = NDArray[np.float32]
Engine = Callable[[list[TokenIds]], dict[TokenIds, Logits]]


def pad_batch(batch: list[TokenIds], pad_token_id: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    ids = np.full((len(batch), len(batch[0])), pad_token_id, dtype=np.int64)
    for row, sequence in zip(ids, batch, strict=True):
        row[: len(sequence)] = sequence
    return ids, (ids != pad_token_id).astype(np.int64)


def make_transformers_engine(
    directory: Path, thread_count: int, precision: str, device: str, use_compile: bool
) -> Engine:
    import torch
    from transformers import AutoModelForSequenceClassification

    torch.set_num_threads(thread_count)
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    model = AutoModelForSequenceClassification.from_pretrained(directory, dtype=dtype).to(device).eval()
    forward = torch.compile(model, dynamic=True, options={"freezing": True}) if use_compile else model

    def run_batch(batch: list[TokenIds]) -> torch.Tensor:
        ids, mask = (
            torch.from_numpy(array).to(device, non_blocking=True)
            for array in pad_batch(batch, model.config.pad_token_id)
        )
        logits: torch.Tensor = forward(ids, mask if use_compile or len(batch[-1]) < len(batch[0]) else None).logits
        return logits

    def classify(sequences: list[TokenIds]) -> dict[TokenIds, Logits]:
        """Reads no output until the last batch is enqueued, so that padding overlaps with GPU execution."""
        batches = list(make_sorted_batches(sequences, 2048 if device == "cpu" else 32768))
        with torch.inference_mode():
            logits = torch.cat([run_batch(batch) for batch in batches]).float().numpy(force=True)
        return dict(zip((ids for batch in batches for ids in batch), logits, strict=True))

    return classify


def make_onnx_engine(directory: Path, converted_directory: Path, thread_count: int) -> Engine:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    session = onnxruntime.InferenceSession(converted_directory / "int8.onnx", options)
    pad_token_id = json.loads((directory / "config.json").read_text())["pad_token_id"]

    def run_batch(batch: list[TokenIds]) -> Logits:
        ids, mask = pad_batch(batch, pad_token_id)
        return np.asarray(session.run(None, {"input_ids": ids, "attention_mask": mask})[0])

    return lambda sequences: {
        ids: logits
        for batch in make_sorted_batches(sequences, 512)
        for ids, logits in zip(batch, run_batch(batch), strict=True)
    }


def make_ctranslate2_engine(converted_directory: Path, thread_count: int) -> Engine:
    """Runs one batch per core, CTranslate2's fastest configuration."""
    from concurrent.futures import ThreadPoolExecutor

    import ctranslate2

    encoder = ctranslate2.Encoder(
        str(converted_directory / "ct2"), compute_type="int8", inter_threads=thread_count, intra_threads=1
    )
    head = dict(np.load(converted_directory / "head.npz"))

    def run_batch(batch: list[TokenIds]) -> Logits:
        cls_states = np.asarray(encoder.forward_batch([list(ids) for ids in batch]).last_hidden_state)[:, 0]
        return np.asarray(np.tanh(cls_states @ head["dense"].T + head["dense_bias"]) @ head["out"].T + head["out_bias"])

    def classify(sequences: list[TokenIds]) -> dict[TokenIds, Logits]:
        batches = list(make_sorted_batches(sequences, 512))
        with ThreadPoolExecutor(thread_count) as pool:
            outputs = zip(batches, pool.map(run_batch, batches), strict=True)
            return {ids: logits for batch, rows in outputs for ids, logits in zip(batch, rows, strict=True)}

    return classify
