import asyncio
import itertools
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from telo_jupyter import InvokeError, Telo, TeloError
from telo_jupyter.calls.recording.file import RecordingFile
from tests.support.chat_server import ChatServer
from tests.support.scripted import calls, scripted

FILE = Path("answers.jsonl")
KEY = "sk-test-0123456789abcdefghij"


def counting(telo):
    """A model that never gives the same answer twice."""
    numbers = itertools.count()
    return scripted(telo, *[lambda _: f"answer {next(numbers)}"] * 200)


def ask(telo, *prompts, name="M"):
    return [telo[name].invoke(prompt=prompt).text for prompt in prompts]


def test_auto_records_once_and_identical_requests_keep_their_own_answers(telo):
    model = counting(telo)
    telo.record(FILE)
    first = ask(telo, "a", "a", "b")
    telo.record(FILE)
    assert ask(telo, "b", "a", "a", "a") == [first[2], first[0], first[1], "answer 3"]
    assert len(model.requests) == 4
    telo.record(None)
    assert ask(telo, "a") == ["answer 4"]


def test_refresh_asks_again_once(telo):
    from telo_jupyter.api.application import start_a_cell

    counting(telo)
    telo.record(FILE)
    ask(telo, "a")
    telo.record(FILE, "refresh")
    assert ask(telo, "a") == ["answer 1"]
    start_a_cell()
    assert ask(telo, "a") == ["answer 1"]
    telo.record(FILE, "replay")
    assert ask(telo, "a") == ["answer 1"]


def test_replay_needs_no_key_and_gives_the_same_parts(telo, server, monkeypatch):
    manifest = f"""
        kind: Telo.Application
        metadata: {{name: app}}
        secrets: {{key: {{env: TEST_KEY, type: string}}}}
        ---
        kind: AiOpenai.OpenaiModel
        metadata: {{name: M}}
        model: m
        baseUrl: {server.url}
        apiKey: !cel secrets.key
        headers: {{X-Team: blue-team-pass}}
    """
    monkeypatch.setenv("TEST_KEY", KEY)
    telo.declare(manifest)
    telo.record(FILE)
    server.reply("Nine", " rows\u2028", KEY, reasoning="Count.", tool_calls=[("peek", {"row": 1})])
    recorded = list(telo["M"].stream(prompt="x"))
    assert len(FILE.read_text().splitlines()) == 1
    assert not any(secret in FILE.read_text() for secret in (KEY, "blue-team-pass"))
    monkeypatch.delenv("TEST_KEY")
    monkeypatch.setenv("TELO_RECORD_MODE", "replay")
    with Telo() as other:
        other.declare(manifest + "    timeout: 5")
        other.record(FILE, "refresh")
        stream = other["M"].stream(prompt="x")
        assert list(stream) == recorded
        assert (stream.result.replayed, stream.result.stable) == (True, True)
        assert not any(instance.is_running for instance in other.runtime.instances())
    assert len(server.requests) == 1


def test_a_miss_says_how_the_request_differs(telo):
    model = counting(telo)
    telo.record(FILE)
    ask(telo, "Name a river.", "Describe the city of Porto in one short sentence.")
    telo.record(FILE, "replay")
    with pytest.raises(InvokeError) as caught:
        telo["M"].invoke(
            prompt="Describe the city of Porto in two short sentences.", options={"n": 1}
        )
    assert str(caught.value).splitlines()[1:4] == [
        "The nearest recorded request differs in:",
        '  messages[0].content: was "…he city of Porto in one short sentence.", '
        'is now "…he city of Porto in two short sentences."',
        "  options.n: was absent, is now 1",
    ]
    with pytest.raises(InvokeError, match="recorded 1 time; this is one more"):
        ask(telo, "Name a river.", "Name a river.")
    assert len(model.requests) == 2


def test_only_finished_answers_are_stored_and_a_failure_leaves_no_gap(telo):
    scripted(
        telo,
        InvokeError("ERR_X", "x"),
        "left early",
        {"text": "a", "finishReason": "error"},
        "good",
    )
    telo.record(FILE)
    with pytest.raises(InvokeError):
        ask(telo, "a")
    next(telo["M"].stream(prompt="a"))
    assert ask(telo, "a", "a") == ["a", "good"]
    telo.record(FILE, "replay")
    assert ask(telo, "a") == ["good"]


def test_tools_really_run_under_replay(telo, names):
    ran = []
    names["note"] = lambda: ran.append(1)
    model = scripted(telo, calls(("note", {})), "Noted.")
    telo.declare(
        "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref M\n"
        "toolProviders: [{provider: {kind: Python.Tools, functions: [note]}}]"
    )
    results = []
    for mode in ("auto", "replay"):
        telo.record(FILE, mode)
        results.append(telo["A"].invoke(prompt="x"))
    assert results[0].to_dict() == results[1].to_dict()
    assert ([each.replayed for each in results], ran, len(model.requests)) == (
        [False, True],
        [1, 1],
        2,
    )
    [line] = telo.usage()
    assert (line.calls, line.replayed_calls, line.replayed_usage.total_tokens) == (2, 2, 12)


def test_a_batchs_duplicates_are_numbered_by_position_not_arrival(telo):
    last_has_come = asyncio.Event()

    async def late(_):
        await last_has_come.wait()
        return "first"

    scripted(telo, late, "second", lambda _: last_has_come.set() or "third")
    telo.record(FILE)
    recorded = telo["M"].map(["same"] * 3, prompt=str)
    telo.record(FILE, "replay")
    assert list(recorded.text) == ["first", "second", "third"]
    assert telo["M"].map(["same"] * 3, prompt=str, concurrency=1).equals(recorded)
    telo.record(FILE, "replay")
    partly = recorded.assign(error=[None, "ERR_X: x", None])
    assert telo["M"].map(["same"] * 3, prompt=str, resume=partly).equals(recorded)


def test_what_a_rows_tools_ask_is_replayed_to_that_row(telo, names):
    numbers = itertools.count()

    def reply(request):
        last = request["messages"][-1]
        if last["content"] == "Roll":
            return f"rolled {next(numbers)}"
        return calls(("roll", {})) if last["role"] == "user" else last["content"]

    names["roll"] = lambda: ask(telo, "Roll")[0]
    scripted(telo, *[reply] * 9)
    telo.declare(
        "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref M\n"
        "toolProviders: [{provider: {kind: Python.Tools, functions: [roll]}}]"
    )
    telo.record(FILE)
    recorded = list(telo["A"].map(["a", "b", "c"], prompt=str).text)
    telo.record(FILE, "replay")
    assert list(telo["A"].map(["c", "b", "a"], prompt=str).text) == recorded[::-1]
    assert len(set(recorded)) == 3


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n"),
        lambda data: data.rstrip(),
        lambda data: b"\n".join(
            json.dumps(json.loads(x), sort_keys=True).encode() for x in data.splitlines()
        ),
        lambda data: data + data[:9],
        lambda data: data + data[:120],
        lambda data: data[:120] + data,
    ],
    ids=["windows", "no last newline", "reformatted", "torn head", "torn body", "glued"],
)
def test_a_resaved_or_torn_file_loses_no_entry_and_takes_more(telo, resave):
    counting(telo)
    telo.record(FILE)
    ask(telo, "a", "b")
    FILE.write_bytes(resave(FILE.read_bytes()))
    assert ask(telo, "c") == ["answer 2"]
    telo.record(FILE, "replay")
    assert ask(telo, "a", "b", "c") == ["answer 0", "answer 1", "answer 2"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("city,people\n", "line 1 is not an entry"),
        ('{"prompt": "my data"}\n', "line 1 is not an entry"),
        ("\n<<<<<<< HEAD\n", "line 2 is a merge conflict"),
        ('{"teloRecording":2,"key":"a","n":0,"x":1}\n', "needs a newer"),
    ],
)
def test_a_file_that_is_no_recording_is_refused_and_left_alone(telo, content, words):
    FILE.write_text(content)
    with pytest.raises(TeloError, match=words):
        telo.record(FILE)
    assert FILE.read_text() == content


def test_a_wrong_mode_and_a_missing_file_are_refused(telo):
    with pytest.raises(TeloError, match="Did you mean 'replay'"):
        telo.record(FILE, "reply")
    with pytest.raises(TeloError, match="There is no recording"):
        telo.record(FILE, "replay")


WRITER = """
import itertools, pathlib, sys
from telo_jupyter.calls.recording.file import RecordingFile
file = RecordingFile(pathlib.Path(sys.argv[1]))
for n in itertools.count():
    file.append(sys.argv[2], n, {"reply": "x" * 20000})
    print(n, flush=True)
"""


def test_two_writers_killed_in_mid_write_lose_no_finished_entry(tmp_path):
    path = tmp_path / "shared.jsonl"
    writers = {
        key: subprocess.Popen([sys.executable, "-c", WRITER, path, key], stdout=subprocess.PIPE)
        for key in "ab"
    }
    for writer in writers.values():
        for _ in range(100):
            writer.stdout.readline()
    for writer in writers.values():
        writer.send_signal(signal.SIGKILL)
    file = RecordingFile(path)
    for key, writer in writers.items():
        finished = 100 + len(writer.stdout.read().split())
        writer.communicate()
        assert all(file.find(key, n)["reply"] == "x" * 20000 for n in range(finished))


def test_a_look_up_parses_one_line_of_a_large_file(tmp_path, monkeypatch):
    path = tmp_path / "large.jsonl"
    path.write_text(
        "".join(f'{{"teloRecording":1,"key":"k{n}","n":0,"at":{n}}}\n' for n in range(100_000))
    )
    parsed, loads = [], json.loads
    monkeypatch.setattr(json, "loads", lambda line: parsed.append(line) or loads(line))
    assert RecordingFile(path).find("k77777", 0)["at"] == 77777
    assert len(parsed) == 1


def test_a_secret_in_a_prompt_is_not_stored_and_does_not_decide_the_key(telo, server, monkeypatch):
    manifest = "kind: AiOpenai.OpenaiModel\nmetadata: {name: M}\nmodel: m"
    prompts = [f"Why does {KEY} fail?", f"Is {KEY} too short?"]
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    telo.declare(manifest)
    telo.record(FILE)
    recorded = ask(telo, *prompts)
    assert KEY not in FILE.read_text()
    telo.record(FILE, "replay")
    with pytest.raises(InvokeError, match="no answer") as caught:
        telo["M"].invoke(prompt=KEY)
    assert KEY[:12] not in str(caught.value)
    monkeypatch.delenv("OPENAI_API_KEY")
    with Telo() as other:
        other.declare(manifest)
        other.record(FILE, "replay")
        assert ask(other, *prompts) == recorded


@pytest.mark.filterwarnings("ignore:.*rows failed")
def test_a_batchs_failed_rows_replay_as_they_were_and_are_otherwise_asked_again(telo):
    cut = [{"type": "text-delta", "delta": "Half"}, InvokeError("ERR_STREAM_CUT", "Cut.")]
    reported = [{"type": "error", "error": {"message": "Odd."}}]
    endings = [
        {"text": "a", "finishReason": why} for why in ("error", "tool-calls", "content-filter")
    ]
    model = scripted(telo, "fine", cut, InvokeError("ERR_X", "No."), reported, " ", *endings)

    def run(mode, **more):
        telo.record(FILE, mode)
        return telo["M"].map(list("abcdefghi"), prompt=str, concurrency=1, **more)

    recorded = run("auto")
    assert (recorded.error.count(), len(model.requests)) == (7, 9)
    assert run("replay").equals(recorded)
    assert list(run("auto", resume=recorded).text) == ["fine", *"bcdefghi"]
    assert list(run("auto").text) == list(run("replay").text) == ["fine", *"bcdefghi"]
    assert len(model.requests) == 16


@pytest.mark.filterwarnings("ignore:.*rows failed")
def test_a_row_that_its_token_limit_cut_is_not_paid_for_again(telo):
    model = scripted(telo, {"text": "Half", "finishReason": "length"})
    for _ in range(3):
        telo.record(FILE)
        assert telo["M"].map(["a"], prompt=str).error[0].startswith("ERR_TRUNCATED")
    assert len(model.requests) == 1


@pytest.mark.parametrize("replies", [[""], ["one", "two", "three"]], ids=["empty", "ill-fitting"])
def test_a_useless_answer_to_a_single_call_is_replayed_only_in_replay(telo, replies):
    model = scripted(telo, *replies, "7")
    schema = {"type": "integer"} if replies[0] else None

    def run(mode):
        telo.record(FILE, mode)
        try:
            return telo["M"].invoke(prompt="x", schema=schema).text
        except InvokeError as error:
            return error.partial.text

    assert [run(mode) for mode in ("auto", "replay", "auto", "auto")] == [
        *replies[-1:] * 2,
        "7",
        "7",
    ]
    assert len(model.requests[-1]["messages"]) == 1


def test_an_answer_that_was_corrected_is_replayed_with_its_correction(telo):
    model = scripted(telo, "seven", "7")
    for _ in range(2):
        telo.record(FILE)
        assert telo["M"].invoke(prompt="x", schema={"type": "integer"}).value == 7
    assert len(model.requests) == 2


@pytest.mark.filterwarnings("ignore:.*rows failed")
def test_a_failed_refresh_does_not_cost_the_recorded_answer(telo):
    scripted(telo, "good", InvokeError("ERR_X", "No."))
    for mode in ("auto", "refresh", "replay"):
        telo.record(FILE, mode)
        table = telo["M"].map(["a"], prompt=str)
    assert list(table.text) == ["good"]


def test_rows_that_resume_supplies_are_recorded(telo):
    counting(telo)
    first = telo["M"].map(["a", "a", "b"], prompt=str, concurrency=1)
    telo.record(FILE)
    resumed = telo["M"].map(["a", "a", "b", "c"], prompt=str, resume=first)
    telo.record(FILE, "replay")
    assert telo["M"].map(["a", "a", "b", "c"], prompt=str).equals(resumed)


def test_a_line_that_is_finished_while_it_is_read_is_no_fault(tmp_path, monkeypatch):
    path, line = tmp_path / "shared.jsonl", b'{"teloRecording":1,"key":"a","n":0,"reply":"x"}\n'
    path.write_bytes(line[:-8])
    file, index_line = RecordingFile(path), RecordingFile._index_line

    def finish_it_meanwhile(self, read):
        monkeypatch.undo()
        with path.open("ab") as writer:
            writer.write(line[-8:])
        index_line(self, read)

    monkeypatch.setattr(RecordingFile, "_index_line", finish_it_meanwhile)
    file.refresh()
    assert file.find("a", 0)["reply"] == "x"


HOSTED = "kind: AiOpenai.OpenaiModel\nmetadata: {name: M}\nmodel: m"


def test_each_server_has_its_own_answers_and_someone_with_no_key_gets_the_latest(
    telo, server, monkeypatch
):
    def answer(address, mode="auto"):
        monkeypatch.setenv("OPENAI_BASE_URL", address)
        telo.record(FILE, mode)
        return ask(telo, "x")[0]

    telo.declare(HOSTED)
    with ChatServer() as other:
        server.reply("first")
        other.reply("second")
        assert [answer(each.url) for each in (server, other) * 2] == ["first", "second"] * 2
        assert len(server.requests) == len(other.requests) == 1
    assert answer("") == answer(server.url, "replay") == "second"
    assert "127.0.0.1" not in FILE.read_text()


@pytest.mark.parametrize("mode", ["auto", "replay"])
def test_an_address_from_a_variable_that_is_not_set_still_replays(telo, server, monkeypatch, mode):
    telo.declare(
        "kind: Telo.Application\nmetadata: {name: app}\n"
        "variables: {url: {env: TEST_URL, type: string}}\n---\n"
        f"{HOSTED}\nbaseUrl: !cel variables.url"
    )
    monkeypatch.setenv("TEST_URL", server.url)
    telo.record(FILE)
    recorded = ask(telo, "a"), list(telo["M"].map(["b"], prompt=str).text)
    monkeypatch.delenv("TEST_URL")
    telo.record(FILE, mode)
    assert (ask(telo, "a"), list(telo["M"].map(["b"], prompt=str).text)) == recorded
    telo.record(None)
    with pytest.raises(TeloError, match="TEST_URL is not set"):
        ask(telo, "a")


def test_a_miss_with_no_key_says_how_the_request_differs(kernel, server):
    kernel.ok(f"%%telo\n{HOSTED.replace('M}', 'Gpt}')}")
    kernel.ok(f"%env OPENAI_BASE_URL={server.url}\n%telo record miss.jsonl\n%ai_text Gpt A river.")
    kernel.ok("%env OPENAI_BASE_URL=")
    unattended = kernel.run("%ai_text Gpt A lake.")
    ((question, is_hidden),) = kernel.run("%ai_text Gpt A lake.", answers=[""]).questions
    for text in (unattended.error, question):
        assert text.index('was "A river.", is now "A lake."') < text.index("OPENAI_API_KEY")
    assert is_hidden


@pytest.mark.filterwarnings("ignore:.*rows failed")
@pytest.mark.parametrize("mode", ["auto", "replay"])
def test_a_batch_with_a_token_limit_reruns_the_rows_that_it_paid_for(telo, mode):
    together = asyncio.Barrier(8)

    async def reply(_):
        await together.wait()
        return "paid for"

    model = scripted(telo, *[reply] * 8)
    telo.record(FILE)
    recorded = telo["M"].map(range(20), prompt=str, maxTotalTokens=6)
    telo.record(FILE, mode)
    assert telo["M"].map(range(20), prompt=str, maxTotalTokens=6).equals(recorded)
    assert (recorded.text.count(), len(model.requests)) == (8, 8)


def test_a_provider_that_samples_another_gets_varied_answers_in_a_batch(telo, names):
    class Vote:
        def __init__(self, config):
            self.model = config["llm"]

        async def invoke(self, request):
            texts = [(await self.model.invoke(request))["text"] for _ in range(3)]
            return {"text": ", ".join(texts), "finishReason": "stop"}

    names["Vote"] = Vote
    counting(telo)
    telo.declare("""
        kind: Telo.Definition
        metadata: {name: Vote}
        extends: Ai.Model
        controllers: ["python:Vote"]
        schema: {properties: {llm: {x-telo-ref: Ai.Model}}}
        ---
        kind: Self.Vote
        metadata: {name: V}
        llm: !ref M
    """)
    telo.record(FILE)
    assert telo["V"].map(["a"], prompt=str).text[0] == "answer 0, answer 1, answer 2"


def test_a_replayed_answer_costs_nothing(telo):
    counting(telo)
    costs = []
    for mode in ("auto", "replay"):
        telo.record(FILE, mode)
        costs.append(telo["M"].invoke(prompt="a").cost)
    assert costs == [None, 0]
