import asyncio

import pytest

from telo_jupyter import InvokeError, TeloError


@pytest.fixture
def each(telo, names):
    def declare(work, given="item", more=""):
        names["work"] = work
        telo.declare(f"""
            kind: Run.Iteration
            metadata: {{name: Each}}
            collection: !cel inputs.rows
            steps:
              - name: call
                invoke: {{kind: Python.Function, function: work}}
                inputs: {{x: !cel "{given}"}}
            {more}
        """)
        return telo["Each"]

    return declare


def test_each_pass_sees_its_item_and_fresh_steps(each):
    seen = []
    handle = each(lambda x: seen.append(x), "[item, index / 2, size(items), size(steps)]")
    assert handle.invoke(rows=["a", "b", "c"]) is None
    assert seen == [["a", 0, 3, 0], ["b", 0, 3, 0], ["c", 1, 3, 0]]


def test_a_stream_is_read_as_it_is_worked_on_and_closed_on_failure(each):
    log = []

    def rows():
        try:
            for n in (1, 0, 2):
                log.append(f"read {n}")
                yield n
        finally:
            log.append("closed")

    with pytest.raises(InvokeError, match="at index 1"):
        each(lambda x: log.append(1 / x)).invoke(rows=rows())
    assert log == ["read 1", 1.0, "read 0", "closed"]


def test_concurrency_is_reached_and_not_passed(each):
    gate, busy, counts = asyncio.Barrier(3), set(), []

    async def work(x):
        busy.add(x)
        counts.append(len(busy))
        await asyncio.wait_for(gate.wait(), 30)
        busy.remove(x)

    each(work, more="concurrency: 3").invoke(rows=list(range(9)))
    assert (len(counts), max(counts)) == (9, 3)


def test_a_matching_catch_gives_its_value(each):
    def work(x):
        raise InvokeError(x, "No.")

    catches = """catches: [{when: !cel "error.code == 'A'", value: {said: !cel error.message}}]"""
    handle = each(work, more=catches)
    assert handle.invoke(rows=["A"]) == {"said": "No."}
    for rows, code in [(["B"], "B"), ("AB", "INVALID_COLLECTION")]:
        with pytest.raises(InvokeError) as caught:
            handle.invoke(rows=rows)
        assert caught.value.code == code


def test_item_exists_only_in_a_pass(each):
    with pytest.raises(TeloError, match="'item' exists only inside 'steps'"):
        each(print, more="catches: [{value: !cel item}]")
