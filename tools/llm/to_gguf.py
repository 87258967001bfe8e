"""Convert a small Llama-type model with a SmolLM tokenizer from the hub to GGUF, which llama-server reads."""

import argparse
import json
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download


def read_json(model: str, name: str) -> Any:
    return json.loads(Path(hf_hub_download(model, name)).read_text())


def add_hyperparameters(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, model: str, config: dict[str, Any]) -> None:
    tokenizer = read_json(model, "tokenizer.json")
    ids, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(read_json(model, "tokenizer_config.json")["chat_template"])


def add_weights(writer: gguf.GGUFWriter, model: str, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head_dim = config["hidden_size"] // config["num_attention_heads"] // 2
    types = {"BF16": ml_dtypes.bfloat16, "F16": np.float16, "F32": np.float32}
    for name, stored in sorted(safetensors.deserialize(Path(hf_hub_download(model, "model.safetensors")).read_bytes())):
        values = np.frombuffer(stored["data"], types[stored["dtype"]]).reshape(stored["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # transformers rotates the two halves of a head, and llama.cpp neighbouring rows.
            values = values.reshape(-1, 2, half_head_dim, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        # conda-forge's build has no fast path for 16-bit weights.
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), values.astype(np.float32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    config = read_json(args.model, "config.json")
    partial = args.out.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    add_hyperparameters(writer, config)
    add_tokenizer(writer, args.model, config)
    add_weights(writer, args.model, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.rename(args.out)


if __name__ == "__main__":
    main()
