"""Write a SmolLM2 checkpoint as an 8-bit GGUF file, holding one tensor in memory at a time."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

WEIGHTS = "model.safetensors"
CHECKPOINT_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", WEIGHTS)

_Q8 = gguf.GGMLQuantizationType.Q8_0
_F32 = gguf.GGMLQuantizationType.F32


def convert(checkpoint: Path, target: Path, report: Callable[[int, int], None]) -> None:
    config = json.loads((checkpoint / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    _describe_network(writer, config)
    _describe_tokenizer(writer, checkpoint)

    tensors = SafetensorsLocal(checkpoint / WEIGHTS).tensors
    shapes = {key: tensor.shape for key, tensor in tensors.items()}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for key, shape in shapes.items():
        name = names.get_name(key, try_suffixes=(".weight",)) or key
        size = math.prod(gguf.quant_shape_to_byte_shape(shape, _storage(shape)))
        writer.add_tensor_info(name, shape, np.dtype(np.float32), size, _storage(shape))

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for done, (key, shape) in enumerate(shapes.items()):
        report(done, len(shapes))
        writer.write_tensor_data(gguf.quantize(_read(tensors[key], key, config), _storage(shape)))
    writer.close()


def _storage(shape: tuple[int, ...]) -> gguf.GGMLQuantizationType:
    return _Q8 if len(shape) == 2 else _F32


def _read(tensor: LocalTensor, key: str, config: dict[str, Any]) -> NDArray[np.float32]:
    stored = gguf.dequantize(tensor.mmap_bytes(), gguf.GGMLQuantizationType[tensor.dtype])
    weight: NDArray[np.float32] = stored.reshape(tensor.shape)
    if "q_proj" in key:
        return _interleave_rotary(weight, config["num_attention_heads"])
    if "k_proj" in key:
        return _interleave_rotary(weight, config["num_key_value_heads"])
    return weight


def _interleave_rotary(weight: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Checkpoints keep each head's rotary pairs in two halves; llama.cpp wants them adjacent."""
    rows, columns = weight.shape
    return weight.reshape(heads, 2, -1, columns).transpose(0, 2, 1, 3).reshape(rows, columns)


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _describe_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    vocabulary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(vocabulary)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in vocabulary]
    )
    gguf.SpecialVocab(checkpoint, load_merges=True).add_to_gguf(writer)
    writer.add_add_bos_token(False)
