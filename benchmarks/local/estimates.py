"""A dry run's input tokens, against those that llama.cpp then counts for the same batch.

A batch is right if the count lies in the estimate's range, and the likely figure is within 25% of
it. The estimate's weights were fitted to other texts than these.
"""

import json
import warnings
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from telo_jupyter import Telo

SHORT = ["Great value.", "It broke on the first day.", "Late again, and nobody picks up the phone."]
RECORDS = [
    "order 48213 | 2024-03-17 | EUR 1,249.90 | SKU-77A1-XL | anna.b@example.com",
    '{"level": "error", "code": 503, "path": "/api/v2/orders/9912", "ms": 30012}',
]
LANGUAGES = {
    "German": "Die Lieferung kam drei Tage zu spät, und die Verpackung war beschädigt. Trotzdem "
    "funktioniert die Kaffeemaschine einwandfrei, nur die Bedienungsanleitung fehlt.",
    "French": "Le colis est arrivé avec trois jours de retard et l'emballage était abîmé. La "
    "cafetière fonctionne pourtant très bien, mais il manque le mode d'emploi.",
    "Polish": "Paczka przyszła trzy dni po terminie, a opakowanie było uszkodzone. Ekspres do kawy "
    "działa jednak bez zarzutu, brakuje tylko instrukcji obsługi.",
    "Russian": "Посылка пришла на три дня позже, и упаковка была повреждена. Кофеварка при этом "
    "работает отлично, не хватает только инструкции.",
    "Arabic": "وصل الطرد متأخرا ثلاثة أيام وكانت العلبة تالفة. ومع ذلك تعمل آلة القهوة بشكل ممتاز، "
    "ولا ينقص سوى دليل الاستخدام.",
    "Hindi": "पार्सल तीन दिन देर से आया और डिब्बा टूटा हुआ था। फिर भी कॉफ़ी मशीन बहुत अच्छी चलती है।",
    "Chinese": "包裹晚了三天才到，外包装也破损了。不过咖啡机用起来很好，只是缺少说明书。",
    "Japanese": "荷物は三日遅れて届き、箱も破れていました。コーヒーメーカーは問題なく動きますが、"
    "説明書が入っていませんでした。",
}
CHOICE = {"enum": ["positive", "negative"]}
EXAMPLES = [
    {"inputs": {"text": "Works as promised, and came early."}, "output": "positive"},
    {"inputs": {"text": "The lid cracked within a week."}, "output": "negative"},
]


class Labels(BaseModel):
    sentiment: Literal["positive", "negative", "mixed"]
    is_urgent: bool = Field(description="Whether someone should answer today.")


class Extract(Labels):
    days_late: int | None = Field(description="How late the delivery was, if it says.")


def batches() -> Iterator[tuple[str, dict, list[str]]]:
    system = {"system": "Say whether a review is positive or negative."}
    pages = Path(__file__).parents[2] / "docs"
    long = [(pages / name).read_text()[:4000] for name in ("recording.md", "security.md")]
    yield "short rows, no system text", {}, SHORT
    yield "short rows", system, SHORT
    yield "long rows", system, long
    yield "numbers and JSON", system, RECORDS
    yield "a choice", system | {"schema": CHOICE}, SHORT
    yield "a class of choices", system | {"schema": Labels.model_json_schema()}, SHORT
    yield "a class with a number", system | {"schema": Extract.model_json_schema()}, SHORT
    yield "examples", system | {"schema": CHOICE, "examples": EXAMPLES}, SHORT
    for language, text in LANGUAGES.items():
        yield language, system, [text, " ".join([text] * 3)]


def run(telo: Telo, name: str, arguments: Namespace) -> Iterator[tuple[bool, str]]:
    prompt = {"kind": "Ai.Prompt", "metadata": {"name": "Estimated"}}
    prompt |= {"template": "Review: ${{ inputs.text }}"}
    for title, fields, rows in batches():
        # What is written does not matter here, so free text is cut at once.
        options = {} if "schema" in fields else {"options": {"maxTokens": 1}}
        lines = (f"{key}: {json.dumps(each)}" for key, each in (prompt | fields | options).items())
        telo.declare("\n".join([*lines, "model: !ref Model"]))
        guess = telo["Estimated"].estimate(rows, fresh=True).input_tokens
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            real = telo["Estimated"].map(rows, fresh=True).prompt_tokens.sum()
        error = guess.likely / real - 1
        details = f"{title}: {real} tokens, estimated {guess.likely} ({error:+.0%})"
        is_right = guess.low <= real <= guess.high and abs(error) <= 0.25
        yield is_right, f"{details}, from {guess.low} to {guess.high}"
