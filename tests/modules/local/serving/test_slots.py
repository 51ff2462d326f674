import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from telo_jupyter import InvokeError
from telo_jupyter.modules.local.serving.slots import SLOTS, Slots

WRITING = {"ignoreEos": True, "grammar": 'root ::= "a"+'}


def most_at_once(sizes):
    async def copy(source, targets):
        raise AssertionError("These calls have nothing in common.")

    async def run():
        slots, running, counts, order = Slots(1000, copy), set(), [], []

        async def call(number, size):
            async with slots.take((number,), size) as slot:
                assert slot not in running
                running.add(slot)
                counts.append(len(running))
                order.append(number)
                await asyncio.sleep(0)
                running.remove(slot)

        await asyncio.gather(*(call(number, size) for number, size in enumerate(sizes)))
        assert order == sorted(order)
        return max(counts)

    return asyncio.run(run())


def test_as_many_calls_run_as_have_room():
    assert most_at_once([10] * 20) == SLOTS
    assert most_at_once([300] * 20) == 3
    assert most_at_once([5000, 10, 995, 10]) == 1


def ask_together(model, requests):
    async def ask_all():
        return await asyncio.gather(*(model.ainvoke(**request) for request in requests))

    return asyncio.run(ask_all())


def test_long_calls_together_have_the_room_that_they_have_alone(declare, tiny):
    lengths = [(900, 50), (10, 5), (400, 300), (10, 900), (450, 5), (20, 20), (450, 5)] * 3
    requests = [
        {"prompt": chr(ord("b") + n) * read, "options": {**WRITING, "maxTokens": written}}
        for n, (read, written) in enumerate(lengths)
    ]
    answers = ask_together(declare(tiny, contextSize=1024), requests)
    assert [len(answer.text) for answer in answers] == [written for _, written in lengths]


def test_a_batch_reads_its_shared_start_once(declare, tiny):
    system = {"role": "system", "content": "x" * 500}
    requests = [
        {"messages": [system, {"role": "user", "content": str(n)}], "schema": {"type": "boolean"}}
        for n in range(24)
    ]
    answers = ask_together(declare(tiny), requests)
    assert sum(answer.usage.cached_tokens < 500 for answer in answers) == 1


def test_two_conversations_in_turn_each_keep_their_prompt(declare, tiny):
    model = declare(tiny, options={"maxTokens": 1})
    answers = [model.invoke(prompt=letter * 300) for letter in "xyxy"]
    assert [(answer.usage.cached_tokens or 0) > 300 for answer in answers] == [
        False,
        False,
        True,
        True,
    ]


def test_a_crash_spares_a_call_that_was_waiting_for_room(declare, tiny, workers, monkeypatch):
    model = declare(tiny)
    stream = model.stream(prompt="Hi", options={**WRITING, "maxTokens": 9000})
    next(stream)
    (worker,) = workers()
    wait, waiting = Slots._until_one_is_freed, threading.Event()

    async def noting(self):
        waiting.set()
        await wait(self)

    monkeypatch.setattr(Slots, "_until_one_is_freed", noting)
    with ThreadPoolExecutor() as pool:
        later = pool.submit(model.invoke, prompt="Hi", options={**WRITING, "maxTokens": 2})
        assert waiting.wait(60)
        worker.kill()
        assert later.result().text == "aa"
    with pytest.raises(InvokeError) as caught:
        list(stream)
    assert caught.value.code == "ERR_MODEL_CRASHED"
