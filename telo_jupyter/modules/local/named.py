"""The models that `model` can name, whose publishers' weights are converted on first use."""

from dataclasses import dataclass, field

from telo_jupyter.plugin import Json


@dataclass(frozen=True)
class NamedModel:
    repository: str
    #: The commit that is fetched, so that a name means the same weights everywhere.
    revision: str
    #: llama.cpp's name for the way that the tokenizer splits text.
    pre_tokenizer: str
    #: What it needs besides the files that every checkpoint has.
    files: tuple[str, ...] = ("model.safetensors",)
    #: Texts to replace in the publisher's chat template.
    template_edits: dict[str, str] = field(default_factory=dict)
    options: Json = field(
        default_factory=lambda: {"temperature": 0.2, "top_p": 0.9, "max_tokens": 1024}
    )
    #: The token that starts a tool call, for a model whose calls `tool_use` should steer.
    call_token: str | None = None
    #: Whether it can be asked to cite its passages. One that cannot writes a number for an answer.
    can_cite: bool = True
    #: For an embedding model, the most tokens of one text unless the user sets that.
    context_size: int | None = None

    @property
    def name(self) -> str:
        return self.repository.split("/")[1]


_SMOLLM3_EDITS = {
    # Thinking takes minutes on a CPU. `/think` in the system text still turns it on.
    "{%- if enable_thinking -%}": "{%- if false -%}",
    # The template leaves out the model's own calls, and llama.cpp learns their form from it.
    """{{- content.lstrip("\\n") + "<|im_end|>\\n" -}}""": r"""{{- content.lstrip("\n") -}}
        {%- for call in message.tool_calls or [] -%}
            {{- "\n" if content or not loop.first else "" -}}
            {{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' -}}
            {{- call.function.arguments | tojson + "}\n</tool_call>" -}}
        {%- endfor -%}
        {{- "<|im_end|>\n" -}}""",
    """user\\n"  + content + "<|im_end|>""": (
        r"""user\n<tool_response>\n" + content + "\n</tool_response><|im_end|>"""
    ),
}
_MODELS = (
    NamedModel(
        "ibm-granite/granite-4.0-350m",
        "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2",
        "dbrx",
        files=("chat_template.jinja", "model.safetensors"),
        call_token="<tool_call>",
        can_cite=False,
    ),
    NamedModel(
        "HuggingFaceTB/SmolLM3-3B",
        "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
        "llama-bpe",
        files=(
            "chat_template.jinja",
            "model-00001-of-00002.safetensors",
            "model-00002-of-00002.safetensors",
        ),
        template_edits=_SMOLLM3_EDITS,
        options={"temperature": 0.2, "top_p": 0.9, "max_tokens": 4096},
    ),
    NamedModel(
        "HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac", "smollm"
    ),
    NamedModel(
        "HuggingFaceTB/SmolLM2-360M-Instruct", "a10cc1512eabd3dde888204e902eca88bddb4951", "smollm"
    ),
    NamedModel(
        "HuggingFaceTB/SmolLM2-1.7B-Instruct", "31b70e2e869a7173562077fd711b654946d38674", "smollm"
    ),
)
_EMBEDDING_FILES = ("1_Pooling/config.json", "model.safetensors")
_EMBEDDINGS = (
    NamedModel(
        "ibm-granite/granite-embedding-97m-multilingual-r2",
        "d0638e6c9b1f30388df3fd3187951b547c422883",
        "granite-embed-multi-97m",
        files=_EMBEDDING_FILES,
        # It allows four times as many, which take minutes on a CPU.
        context_size=8192,
    ),
    NamedModel(
        "sentence-transformers/all-MiniLM-L6-v2",
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        "default",
        files=_EMBEDDING_FILES,
        context_size=256,
    ),
)
EMBEDDING_NAMES = tuple(model.name for model in _EMBEDDINGS)
DEFAULT_EMBEDDING = "granite-embedding-97m-multilingual-r2"
MODEL_NAMES = tuple(model.name for model in _MODELS)
DEFAULT_MODEL = "granite-4.0-350m"


def named_model(text: str) -> NamedModel | None:
    """In any case, with or without its publisher."""
    text = text.strip().lower().removesuffix(":q8_0")
    models = (*_MODELS, *_EMBEDDINGS)
    return next((m for m in models if text in (m.name.lower(), m.repository.lower())), None)
