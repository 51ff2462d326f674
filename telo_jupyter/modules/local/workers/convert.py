"""Write a checkpoint as an 8-bit GGUF file, holding one tensor in memory at a time."""

import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import SafetensorsLocal
from numpy.typing import NDArray

from telo_jupyter.modules.local.named import NamedModel
from telo_jupyter.modules.local.workers import encoders

#: What every checkpoint has besides its weights.
CHECKPOINT_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")

_ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "smollm3": gguf.MODEL_ARCH.SMOLLM3,
    # The small Granite shares its type with the hybrids, but has only attention layers.
    "granitemoehybrid": gguf.MODEL_ARCH.GRANITE,
    **encoders.ARCHITECTURES,
}
_Q8 = gguf.GGMLQuantizationType.Q8_0
_F32 = gguf.GGMLQuantizationType.F32
_ROWS_AT_ONCE = 256

Config = dict[str, Any]
#: A tensor's bytes, mapped from its file, with one row for each of the tensor's rows.
Rows = NDArray[np.uint8]


def convert(
    checkpoint: Path, model: NamedModel, target: Path, report: Callable[[int, int], None]
) -> None:
    config = json.loads((checkpoint / "config.json").read_bytes())
    architecture = _ARCHITECTURES[config["model_type"]]
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    _describe_network(writer, config, checkpoint)
    _describe_tokenizer(writer, checkpoint, model)

    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    storages = []
    for key, rows, stored in _tensors(checkpoint):
        name = names.get_name(key, try_suffixes=(".weight", ".bias")) or key
        shape = gguf.quant_shape_from_byte_shape(rows.shape, stored)
        storage = _Q8 if rows.ndim == 2 and name not in encoders.EXACT_TENSORS else _F32
        size = math.prod(gguf.quant_shape_to_byte_shape(shape, storage))
        writer.add_tensor_info(name, shape, np.dtype(np.float32), size, storage)
        storages.append(storage)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for done, (key, rows, stored) in enumerate(_tensors(checkpoint)):
        report(done, len(storages))
        if "q_proj" in key:
            rows = _interleave_rotary(rows, config["num_attention_heads"])
        elif "k_proj" in key:
            rows = _interleave_rotary(rows, config["num_key_value_heads"])
        data = _quantize(rows, stored) if storages[done] == _Q8 else gguf.dequantize(rows, stored)
        writer.write_tensor_data(data)
    writer.close()


def _tensors(checkpoint: Path) -> Iterator[tuple[str, Rows, gguf.GGMLQuantizationType]]:
    """Under Llama's names. Granite's layers are Llama's, with the gate and up projections fused."""
    for file in sorted(checkpoint.glob("*.safetensors")):
        for key, tensor in SafetensorsLocal(file).tensors.items():
            if key in encoders.UNUSED_TENSORS:
                continue
            rows = tensor.mmap_bytes().reshape(*tensor.shape[:-1], -1)
            stored = gguf.GGMLQuantizationType[tensor.dtype]
            if "shared_mlp.input_linear" in key:
                gate, up = np.split(rows, 2)
                yield key.replace("shared_mlp.input_linear", "mlp.gate_proj"), gate, stored
                yield key.replace("shared_mlp.input_linear", "mlp.up_proj"), up, stored
            else:
                yield key.replace("shared_mlp.output_linear", "mlp.down_proj"), rows, stored


def _quantize(rows: Rows, stored: gguf.GGMLQuantizationType) -> Rows:
    """A few rows at a time: as 32-bit floats, the embeddings alone would outweigh the model."""
    shape = gguf.quant_shape_from_byte_shape(rows.shape, stored)
    quantized = np.empty(gguf.quant_shape_to_byte_shape(shape, _Q8), np.uint8)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        block = slice(start, start + _ROWS_AT_ONCE)
        quantized[block] = gguf.quantize(gguf.dequantize(rows[block], stored), _Q8)
    return quantized


def _interleave_rotary(rows: Rows, heads: int) -> Rows:
    """Checkpoints keep each head's rotary pairs in two halves; llama.cpp wants them adjacent."""
    return rows.reshape(heads, 2, -1, rows.shape[1]).transpose(0, 2, 1, 3).reshape(rows.shape)


def _describe_network(writer: gguf.GGUFWriter, config: Config, checkpoint: Path) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    if config["model_type"] in encoders.ARCHITECTURES:
        encoders.describe_encoder(writer, config, checkpoint)
        return
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    if config["model_type"] == "granitemoehybrid":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _describe_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path, model: NamedModel) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    ids, types = tokenizer["model"]["vocab"], {}
    for token in tokenizer["added_tokens"]:
        ids[token["content"]] = token["id"]
        # `<tool_call>` is added but not special: it must reach the parser of calls as text.
        types[token["content"]] = (
            gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        )
    vocabulary = sorted(ids, key=ids.get)
    is_bert = tokenizer["model"].get("type") == "WordPiece"
    if is_bert:
        vocabulary = [each if each in types else encoders.word_piece(each) for each in vocabulary]
    writer.add_tokenizer_model("bert" if is_bert else "gpt2")
    writer.add_tokenizer_pre(model.pre_tokenizer)
    writer.add_token_list(vocabulary)
    writer.add_token_types([types.get(token, gguf.TokenType.NORMAL) for token in vocabulary])
    special = gguf.SpecialVocab(checkpoint, load_merges=not is_bert)
    for old, new in model.template_edits.items():
        special.chat_template = str(special.chat_template).replace(old, new)
    special.add_to_gguf(writer)
    if special.chat_template:  # It writes all that a prompt starts with.
        writer.add_add_bos_token(False)
