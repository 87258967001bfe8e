"""Convert a classifier to int8 for ONNX Runtime and CTranslate2. The benchmark does not time this."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ctranslate2.converters import transformers as ct2
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
from transformers import AutoModelForSequenceClassification, AutoTokenizer


def export_onnx(model: Any, output_directory: Path) -> None:
    ids = torch.tensor([[5, 6, 7, 8], [5, 6, 7, 8]])
    mask = torch.tensor([[1, 1, 1, 1], [1, 1, 1, 0]])
    input_names = ["input_ids", "attention_mask"]
    dynamic_axes = {name: {0: "batch", 1: "tokens"} for name in input_names}
    path = output_directory / "fp32.onnx"
    torch.onnx.export(
        model, (ids, mask), path, input_names=input_names, dynamic_axes=dynamic_axes, opset_version=17, dynamo=False
    )
    config = model.config
    optimize_model(str(path), "bert", config.num_attention_heads, config.hidden_size).save_model_to_file(str(path))
    options = {"DefaultTensorType": 1}  # float, for the fused operators whose type cannot be inferred
    quantize_dynamic(
        path, output_directory / "int8.onnx", per_channel=True, weight_type=QuantType.QInt8, extra_options=options
    )
    path.unlink()


def export_ctranslate2(model: Any, directory: Path, output_directory: Path) -> None:
    is_bert = model.config.model_type == "bert"
    loader = ct2.BertLoader() if is_bert else ct2.XLMRobertaLoader()
    spec = loader(model.bert if is_bert else model, AutoTokenizer.from_pretrained(directory))
    spec.validate()
    spec.optimize(quantization="int8")
    (output_directory / "ct2").mkdir(exist_ok=True)
    spec.save(str(output_directory / "ct2"))
    dense, output_layer = (
        (model.bert.pooler.dense, model.classifier) if is_bert else (model.classifier.dense, model.classifier.out_proj)
    )
    np.savez(
        output_directory / "head.npz",
        dense=dense.weight,
        dense_bias=dense.bias,
        out=output_layer.weight,
        out_bias=output_layer.bias,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    model = AutoModelForSequenceClassification.from_pretrained(args.model, attn_implementation="eager")
    model.eval().requires_grad_(False)
    export_onnx(model, args.out)
    export_ctranslate2(model, args.model, args.out)
    (args.out / "done").touch()


if __name__ == "__main__":
    main()
