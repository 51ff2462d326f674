import json
import shutil
from dataclasses import replace

import gguf
import numpy as np
from safetensors.numpy import load_file, save_file

from telo_jupyter.modules.local.named import named_model
from telo_jupyter.modules.local.workers.convert import convert

MODEL = named_model("SmolLM2-135M-Instruct")


def converted(folder, model=MODEL):
    convert(folder, model, folder / "out.gguf", lambda *_: None)
    return gguf.GGUFReader(folder / "out.gguf")


def weights(reader):
    return {tensor.name: tensor.data.tobytes() for tensor in reader.tensors}


def test_granites_fused_projections_become_llamas(checkpoint, tiny, tmp_path):
    folder = shutil.copytree(checkpoint, tmp_path / "granite")
    tensors = load_file(folder / "model.safetensors")
    gate, up, down = (
        tensors.pop(f"model.layers.0.mlp.{name}_proj.weight") for name in ("gate", "up", "down")
    )
    tensors["model.layers.0.shared_mlp.input_linear.weight"] = np.concatenate([gate, up])
    tensors["model.layers.0.shared_mlp.output_linear.weight"] = down
    save_file(tensors, folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text())
    config |= {f"{name}_multiplier": 0.5 for name in ("attention", "embedding", "residual")}
    config |= {"model_type": "granitemoehybrid", "logits_scaling": 4}
    (folder / "config.json").write_text(json.dumps(config))

    reader = converted(folder)
    assert weights(reader) == weights(gguf.GGUFReader(tiny))
    assert reader.fields["granite.logit_scale"].contents() == 4


def test_weights_in_several_files_are_joined_and_the_template_is_edited(checkpoint, tiny, tmp_path):
    folder = shutil.copytree(checkpoint, tmp_path / "split")
    tensors = load_file(folder / "model.safetensors")
    save_file(dict([tensors.popitem()]), folder / "rest.safetensors")
    save_file(tensors, folder / "model.safetensors")

    reader = converted(folder, replace(MODEL, template_edits={"assistant": "helper"}))
    assert weights(reader) == weights(gguf.GGUFReader(tiny))
    assert "<|im_start|>helper" in reader.fields["tokenizer.chat_template"].contents()
