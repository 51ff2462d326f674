"""What a GGUF file says of an embedding model: its network, and BERT's kind of tokenizer."""

import json
from pathlib import Path
from typing import Any

import gguf

ARCHITECTURES = {"bert": gguf.MODEL_ARCH.BERT, "modernbert": gguf.MODEL_ARCH.MODERN_BERT}
#: Tensors of a BERT checkpoint that play no part in its vectors.
UNUSED_TENSORS = ("embeddings.position_ids", "pooler.dense.weight", "pooler.dense.bias")
#: llama.cpp adds these as they are, so they cannot be quantised.
EXACT_TENSORS = ("position_embd.weight", "token_types.weight")


def describe_encoder(writer: gguf.GGUFWriter, config: dict[str, Any], checkpoint: Path) -> None:
    pooling = json.loads((checkpoint / "1_Pooling/config.json").read_bytes())
    by_first_token = pooling["pooling_mode_cls_token"]
    writer.add_pooling_type(gguf.PoolingType.CLS if by_first_token else gguf.PoolingType.MEAN)
    writer.add_causal_attention(False)
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    if config["model_type"] == "bert":
        writer.add_token_type_count(config["type_vocab_size"])
        return
    writer.add_rope_freq_base(config["global_rope_theta"])
    writer.add_rope_freq_base_swa(config["local_rope_theta"])
    writer.add_sliding_window(config["local_attention"])
    writer.add_sliding_window_pattern(config["global_attn_every_n_layers"])
    writer.add_string(f"{writer.arch}.hidden_activation", config["hidden_activation"])


def word_piece(token: str) -> str:
    """BERT marks a piece that goes on with a word; llama.cpp marks one that starts a word."""
    return token[2:] if token.startswith("##") else f"\N{LOWER ONE EIGHTH BLOCK}{token}"
