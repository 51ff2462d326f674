import asyncio
import json
import math
import random
from typing import Literal

import httpx2
import pytest
from pydantic import BaseModel, Field

from telo_jupyter import InvokeError
from telo_jupyter.modules.hosted.client import Client
from telo_jupyter.modules.local.scoring import probabilities

COLOUR = {"enum": ["red", "tan"]}


def brute_force(labels, chance):
    """Every label in full, less what goes on towards a longer one."""
    weights = []
    for label in labels:
        longer = [each for each in labels if each[: len(label)] == label and each != label]
        going_on = sum(chance(label, token) for token in {each[len(label)] for each in longer})
        whole = math.prod(chance(label[:at], token) for at, token in enumerate(label))
        weights.append(whole * (1 - going_on))
    return [weight / sum(weights) for weight in weights]


@pytest.mark.parametrize("seed", range(30))
def test_the_search_agrees_with_scoring_every_label(seed):
    draw = random.Random(seed)
    count = draw.choice([2, 6, 60])
    labels = list({tuple(draw.choices(range(4), k=draw.randint(1, 5))) for _ in range(count)})

    def chance(start, token):
        logits = random.Random(f"{seed} {start}")
        weights = [math.exp(logits.gauss(0, 3)) for _ in range(6)]
        return weights[token] / sum(weights)

    async def next_tokens(start, tokens):
        return {token: chance(start, token) for token in tokens}

    async def ratios(start, tokens):
        return {token: 7 * chance(start, token) for token in tokens}

    found = asyncio.run(probabilities(labels, next_tokens, ratios))
    assert found == pytest.approx(brute_force(labels, chance), abs=0.001)


@pytest.fixture
def posts(monkeypatch):
    """What is posted to llama.cpp's own routes, as `(endpoint, path, body)`."""
    seen, post = [], Client.post

    async def noting(self, path, **body):
        seen.append((self.endpoint, path, body))
        return await post(self, path, **body)

    monkeypatch.setattr(Client, "post", noting)
    return seen


@pytest.mark.parametrize(
    "labels",
    [
        ["good", "gold", "Good", "GOOD", "bold"],
        ["cat", "cats", "cab", "dog"],
        ["né", "nè", "猫", "犬", "abc"],
        [a + b for a in "abcdef" for b in "uvwxyz"],
    ],
)
def test_the_probabilities_are_those_of_the_engine(declare, tiny, posts, labels):
    answer = declare(tiny).invoke(prompt="Hi", schema={"enum": labels})
    endpoint = posts[0][0]
    prompt = next(body["content"] for _, _, body in posts if body.get("add_special"))
    headers = {"Authorization": f"Bearer {endpoint.key}", "Connection": "close"}
    with httpx2.Client(base_url=endpoint.base_url, headers=headers, trust_env=False) as engine:

        def tokens(text):
            return tuple(engine.post("/tokenize", json={"content": text}).json()["tokens"])

        opening, known = tokens(prompt + "Label: "), {}

        def chance(start, token):
            if start not in known:
                body = {"prompt": opening + start, "n_probs": 999, "grammar": 'root ::= "a"'}
                reply = engine.post("/completion", json={**body, "n_predict": 1}).json()
                listed = reply["completion_probabilities"][0]["top_logprobs"]
                known[start] = {each["id"]: math.exp(each["logprob"]) for each in listed}
            return known[start][token]

        expected = brute_force([tokens(label) for label in labels], chance)
    assert [each["value"] for each in answer.probabilities] == labels
    assert [each["probability"] for each in answer.probabilities] == pytest.approx(
        expected, abs=0.002
    )
    assert answer.value == max(answer.probabilities, key=lambda each: each["probability"])["value"]


class Verdict(BaseModel):
    stars: Literal[1, 10] | None = Field(description="How many of them")
    word: Literal["", '"a", b', "<|im_end|>"]
    is_spam: bool


def test_each_field_is_scored_with_the_system_text_and_descriptions_in_view(declare, tiny, posts):
    messages = [{"role": "system", "content": "Be fair."}, {"role": "user", "content": "Hi"}]
    answer = declare(tiny).invoke(messages=messages, schema=Verdict)
    assert json.loads(answer.text) == answer.value.model_dump()
    for name in Verdict.model_fields:
        shares = {e["value"]: e["probability"] for e in answer.probabilities if e["field"] == name}
        assert sum(shares.values()) == pytest.approx(1)
        assert getattr(answer.value, name) == max(shares, key=shares.get)
    prompt = next(body["content"] for _, _, body in posts if body.get("add_special"))
    assert "Be fair." in prompt and "How many of them" in prompt
    assert prompt.endswith("<|im_start|>assistant\n") and prompt.count("<|im_end|>") == 2
    # This model has a token for each byte, but for " t".
    lines = "".join(f"{k}: {json.dumps(v)}\n" for k, v in answer.value.model_dump().items())
    assert answer.usage.completion_tokens == len(lines) - lines.count(" t")
    assert answer.usage.prompt_tokens > len("Be fair.How many of them")


def test_temperature_plays_no_part(declare, tiny):
    model = declare(tiny)
    answers = [model.invoke(prompt="Hi", schema=COLOUR, options={"temperature": t}) for t in (0, 9)]
    cold, hot = ([each["probability"] for each in answer.probabilities] for answer in answers)
    assert cold == pytest.approx(hot, abs=0.001) and len(cold) == 2


def test_an_option_for_writing_has_the_choice_written(declare, tiny):
    answer = declare(tiny).invoke(prompt="Hi", schema=COLOUR, options={"logprobs": True})
    assert answer.value in COLOUR["enum"] and answer.logprobs and not answer.probabilities


def test_a_prompt_that_is_too_long_is_named(declare, tiny):
    with pytest.raises(InvokeError, match="contextSize") as caught:
        declare(tiny, contextSize=256).invoke(prompt="word " * 100, schema=COLOUR)
    assert caught.value.code == "ERR_CONTEXT_LENGTH"


def test_the_cache_and_a_recording_keep_the_probabilities(
    declare, telo, tiny, cache, posts, monkeypatch, tmp_path
):
    monkeypatch.delenv("TELO_CACHE", raising=False)
    model = declare(tiny)
    live = model.invoke(prompt="Hi", schema=COLOUR)
    model.map(["Hi"], prompt=lambda row: row, schema=COLOUR)
    posts.clear()
    telo.record(tmp_path / "calls.jsonl")
    model.map(["Hi"], prompt=lambda row: row, schema=COLOUR)
    telo.record(tmp_path / "calls.jsonl", "replay")
    replayed = model.invoke(prompt="Hi", schema=COLOUR)
    assert replayed.replayed and not posts
    assert replayed.probabilities == [
        {**each, "probability": pytest.approx(each["probability"], abs=0.001)}
        for each in live.probabilities
    ]
    assert len(replayed.to_dict()["probabilities"]) == 2
