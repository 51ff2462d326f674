import asyncio
from textwrap import dedent

import pytest

from telo_jupyter import InvokeError, TeloError
from tests.support.scripted import calls, scripted


@pytest.fixture
def sequence(telo):
    def declare(body):
        telo.declare("kind: Run.Sequence\nmetadata: {name: S}\n" + dedent(body).lstrip("\n"))
        return telo["S"]

    return declare


def results(steps):
    return {name: step["result"] for name, step in steps.items()}


def failure(handle, **inputs):
    with pytest.raises(InvokeError) as caught:
        handle.invoke(**inputs)
    return caught.value


def test_outputs_serve_a_call_and_a_run_gives_the_steps(telo, sequence):
    handle = sequence("""
        steps:
          - {name: n, value: !cel "inputs.?n.orValue(1)"}
          - {name: nothing, value: null}
          - {name: skipped, when: false, invoke: !ref Assert.equals}
        outputs: {twice: !cel "steps.n.result * 2"}
    """)
    assert handle.invoke(n=21) == {"twice": 42}
    assert results(telo.run("S")) == {"n": 1, "nothing": None}


@pytest.mark.parametrize(
    ("a", "b", "taken"),
    [([], 1, "first"), ({}, 0, "first"), (0, "x", "second"), ("", None, "last")],
)
def test_the_first_true_branch_runs(sequence, a, b, taken):
    handle = sequence("""
        steps:
          - name: choose
            if: !cel inputs.a
            then: [{name: first, value: 1}]
            elseif: [{if: !cel inputs.b, then: [{name: second, value: 1}]}]
            else: [{name: last, value: 1}]
    """)
    assert list(handle.invoke(a=a, b=b)) == [taken]


def test_a_loop_carries_state_in_a_reused_name(sequence):
    handle = sequence("""
        steps:
          - {name: n, value: 1}
          - name: grow
            while: !cel steps.n.result < 100
            do: [{name: n, value: !cel steps.n.result * 3}]
    """)
    assert results(handle.invoke()) == {"n": 243}


def test_switch_selects_by_text(sequence):
    handle = sequence("""
        steps:
          - name: pick
            switch: !cel inputs.key
            cases:
              200: [{name: ok, value: 1}]
              true: [{name: yes, value: 1}]
              null: []
    """)
    assert [list(handle.invoke(key=key)) for key in (200.0, True, None)] == [["ok"], ["yes"], []]
    error = failure(handle, key="x")
    assert (error.code, 'no case matches "x"' in error.message) == ("ERR_EXECUTION_FAILED", True)


def test_catch_and_finally_see_the_error(sequence):
    handle = sequence("""
        steps:
          - name: outer
            try:
              - name: inner
                try: [{name: boom, throw: {code: !cel inputs.code, data: {n: 1}}}]
                finally: [{name: passing, value: !cel error}]
            catch: [{name: caught, value: !cel error.step}]
            finally: [{name: after, value: !cel error}]
    """)
    assert results(handle.invoke(code="NO")) == {
        "passing": {"code": "NO", "message": "NO", "step": "inner", "data": {"n": 1}},
        "caught": "outer",
        "after": None,
    }
    assert results(handle.invoke(code=""))["passing"]["code"] == "INVALID_THROW_STEP"


def test_an_uncoded_error_in_a_catch_and_outside(sequence):
    handle = sequence("""
        steps:
          - name: guard
            try: [{name: read, value: !cel inputs.absent}]
            catch: [{name: again, throw: {code: !cel error.code, message: !cel error.message}}]
            when: !cel inputs.guarded
          - {name: bare, value: !cel inputs.absent}
    """)
    error = failure(handle, guarded=True)
    assert (error.code, error.message[:13]) == ("INTERNAL_ERROR", 'Step "read": ')
    error = failure(handle, guarded=False)
    assert error.code == "ERR_EXECUTION_FAILED"
    assert error._render_traceback_()[-1] == '  in step "bare" of S (Run.Sequence)'


@pytest.mark.parametrize(
    ("code", "tries"), [("BUSY", 3), ("FATAL", 1), ("ERR_INPUT_INVALID", 1), (None, 1)]
)
def test_retry(sequence, names, code, tries):
    seen = []

    def flaky(key: str):
        seen.append(key)
        raise InvokeError(code, "No.") if code else ValueError("No.")

    names["flaky"] = flaky
    handle = sequence("""
        steps:
          - name: call
            invoke: {kind: Python.Function, function: flaky}
            inputs: {key: !cel uuidv4()}
            retry: {attempts: 2, initialDelay: 0, nonRetryable: [FATAL, INTERNAL_ERROR]}
    """)
    assert failure(handle).message == "No."
    assert (len(seen), len(set(seen))) == (tries, 1)


def test_retry_delays_grow_to_their_limit(sequence, monkeypatch):
    waits, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: waits.append(seconds) or sleep(0))
    handle = sequence("""
        steps:
          - name: call
            invoke: !ref Assert.equals
            inputs: {actual: 1, expected: 2}
            retry: {attempts: 3, delay: 2s, factor: 3, maxDelay: 10000, jitter: none}
    """)
    failure(handle)
    assert list(filter(None, waits)) == [2, 6, 10]


def test_a_timeout_ends_an_endless_loop_and_finally_still_runs(telo, sequence, names):
    seen = []
    names["note"] = lambda code: seen.append(code)
    telo.declare("""
        kind: Run.Sequence
        metadata: {name: Endless}
        steps:
          - name: guard
            try: [{name: spin, while: true, do: []}]
            catch: []
            finally:
              - name: tell
                invoke: {kind: Python.Function, function: note}
                inputs: {code: "${{ error.code }}"}
              - {name: fail, throw: {code: HIDES}}
    """)
    handle = sequence("steps: [{name: call, invoke: !ref Endless, timeout: 300}]")
    assert failure(handle).code == "ERR_STEP_TIMEOUT"
    assert seen == ["ERR_INVOKE_CANCELLED"]


def test_stop_ends_an_endless_loop(kernel):
    kernel.ok("""%%telo
kind: Run.Sequence
metadata: {name: Endless}
steps:
  - {name: begin, invoke: {kind: Python.Function, function: begin}}
  - {name: spin, while: true, do: [{name: n, value: 1}]}
""")
    kernel.ok("def begin(): print('begun', flush=True)")
    cell = kernel.run("%telo run Endless", interrupt_when=lambda m: m["msg_type"] == "stream")
    assert cell.error == "Interrupted."
    kernel.ok("from telo_jupyter.runtime.execute.threads import loop")
    assert kernel.value("len(loop._tasks)") == 0


def test_with_resources_live_for_one_execution_and_shadow(telo, sequence, names):
    log = []

    class Job:
        def __init__(self, config):
            self.word = config["word"]

        def run(self):
            log.append(f"run {self.word}")

        def close(self):
            log.append(f"close {self.word}")

    names["Job"] = Job
    telo.declare("""
        kind: Telo.Definition
        metadata: {name: Job}
        capability: Telo.Runnable
        controllers: ["python:Job"]
        ---
        kind: Self.Job
        metadata: {name: Work}
        word: outer
    """)
    handle = sequence("""
        with: [{kind: Self.Job, metadata: {name: Work}, word: inner}]
        targets: [!ref Work]
        steps: [{name: again, invoke: !ref Work}, {name: stop, throw: {code: STOP}}]
    """)
    assert [failure(handle).code, failure(handle).code] == ["STOP", "STOP"]
    assert log == ["run inner", "run inner", "close inner"] * 2


def test_a_sequence_is_a_tool(telo, sequence):
    model = scripted(telo, calls(("S", {"n": 4})), "Eight.")
    sequence("""
        inputType: {type: object, description: Doubles., properties: {n: {type: number}}}
        steps: [{name: twice, value: !cel inputs.n * 2}]
        outputs: {twice: !cel steps.twice.result}
        ---
        kind: Ai.Agent
        metadata: {name: A}
        model: !ref M
        toolProviders: [{provider: {kind: Ai.Tools, tools: [{tool: !ref S}]}}]
    """)
    assert telo["A"].invoke(prompt="Double 4.").text == "Eight."
    assert model.requests[0]["tools"][0]["description"] == "Doubles."
    assert model.requests[1]["messages"][-1]["content"] == '{"twice":8}'
    assert failure(telo["S"], n="four").code == "ERR_INPUT_INVALID"


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("{name: b}", "A step needs one of: invoke, value"),
        ("{value: 1}", "needs the field 'name'"),
        ("{name: my-step, value: 1}", "A name has ASCII letters"),
        ("{name: b, valeu: 1}", "Did you mean 'value'?"),
        ("{name: b, invoke: !ref Assert.equals, input: !cel steps.first}", "mean 'inputs'?"),
        ("{name: b, invoke: Other}", "Write: !ref Other"),
        ("{name: b, value: 1, throw: {code: X}}", "A step with 'value' takes no 'throw'"),
        ("invoke:\n    name: b", "takes a reference"),
        ("{name: b, if: true}", "'if' needs 'then'"),
        ("{name: b, while: inputs.n > 3, do: []}", "'while' is a text here"),
        ('{name: b, if: "${{ inputs.n }} > 3", then: []}', "'if' is a text here"),
        ("{name: b, value: !cel steps.frist.result}", "Did you mean 'first'?"),
        ("{name: b, try: [{name: c, value: !cel error.code}]}", "'error' exists only inside"),
        ("{name: b, switch: 1, cases: {a: [{name: c, do: []}]}}", "A step needs one of"),
    ],
)
def test_a_mistake_is_reported_once_at_declaration(sequence, step, said):
    with pytest.raises(TeloError) as caught:
        sequence(f"steps:\n  - {{name: first, value: 1}}\n  - {step}")
    (mistake,) = caught.value.data["diagnostics"]
    assert mistake["line"] == 5
    assert said in mistake["message"]


def test_targets_give_their_results_and_read_earlier_ones(telo, sequence):
    sequence("steps: [{name: n, value: 1}]")
    header = """
        kind: Telo.Application
        metadata: {name: App}
        targets:
          - !ref S
          - {ref: !ref S, when: false}
          - {name: first, invoke: !ref S}
          - invoke: !ref Assert.equals
            inputs: {actual: !cel steps.%s.result.n.result, expected: 1}
    """
    telo.declare(header % "first")
    steps = {"n": {"result": 1}}
    assert results(telo.run()) == {"S": steps, "first": steps, "Target3": True}
    with pytest.raises(TeloError, match="line 9: No step named 'frist'"):
        telo.declare(header % "frist")
