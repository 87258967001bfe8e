"""Compare a model that xmutest trained with LoRA or QLoRA with the same adapters loaded by `peft`, in fp32.

A 4-bit base is quantized by `bitsandbytes`. With two classes, the difference is that of the log-odds.
"""

import argparse
import json
import math
import subprocess
import sys
import unicodedata
from pathlib import Path

import peft
import torch
import transformers
from bitsandbytes.functional import dequantize_4bit, quantize_4bit

XMUTEST = Path(__file__).resolve().parents[2] / "build" / "xmutest"


@torch.no_grad()  # type: ignore[untyped-decorator]
def predict_with_adapters(directory: Path, texts: list[str]) -> list[list[float]]:
    config = json.loads((directory / "config.json").read_text())
    adapter = directory / "adapter" if (directory / "adapter").exists() else directory
    name = json.loads((adapter / "adapter_config.json").read_text())["base_model_name_or_path"]
    base = transformers.AutoModelForSequenceClassification.from_pretrained(
        directory / name if (directory / name).exists() else name,
        num_labels=len(config["id2label"]),
        dtype=torch.float32,
        ignore_mismatched_sizes=True,
    )
    for weight_name, weight in base.named_parameters():
        if config.get("xmutest_nf4") and weight_name.endswith("_proj.weight"):
            weight.copy_(dequantize_4bit(*quantize_4bit(weight, blocksize=64, quant_type="nf4")).view_as(weight))
    model = peft.PeftModel.from_pretrained(base, adapter).eval()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(directory / "tokenizer.json"))
    prompts = [config.get("xmutest_prompt", "{post}").replace("{post}", " ".join(text.split())) for text in texts]
    return [
        model(torch.tensor([tokenizer(text)["input_ids"]])).logits.double().softmax(1)[0].tolist() for text in prompts
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("posts")
    args = parser.parse_args()
    command = [str(XMUTEST), "predict", args.posts, "--model", str(args.model), "--precision", "fp32"]
    records = list(map(json.loads, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()))
    reference_probabilities = predict_with_adapters(
        args.model, [unicodedata.normalize("NFC", record["text"]) for record in records]
    )
    max_difference = 0.0
    for record, expected in zip(records, reference_probabilities, strict=True):
        actual = list(record["probabilities"].values())
        max_difference = max(
            max_difference,
            *(abs(math.log(a / actual[0] * expected[0] / b)) for a, b in zip(actual, expected, strict=True)),
        )
    print(f"{args.model}: {len(records)} posts, largest difference in a logit {max_difference:.1e}")
    sys.exit(0 if max_difference <= 1e-3 else 1)


if __name__ == "__main__":
    main()
