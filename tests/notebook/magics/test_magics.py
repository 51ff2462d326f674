import threading

import pytest

from tests.support.chat_server import SEVER
from tests.support.kernel import Kernel

KEY = "sk-typed-0123456789abcdefghij"


def sent(server):
    return server.requests[-1].body["messages"][-1]["content"]


@pytest.mark.parametrize("magic", ["ai_text", "ai_stream"])
@pytest.mark.parametrize(
    ("code", "times"),
    [
        ("%MAGIC Bot hi", 1),
        ("%MAGIC M --into r hi;", 1),
        ("%%MAGIC Bot\nhi", 1),
        ("%MAGIC Bot hi\nx = 1", 1),
        ("for _ in range(2):\n    %MAGIC Bot hi", 2),
    ],
)
def test_a_result_is_shown_exactly_once(kernel, server, magic, code, times):
    for _ in range(times):
        server.reply("Nine rows.")
    cell = kernel.ok(code.replace("MAGIC", magic))
    assert cell.text.count("Nine rows.") == times
    assert sum("Nine rows." in bundle.get("text/html", "") for bundle in cell.shown) == times


def test_an_assignment_shows_nothing_and_a_last_magic_is_the_cells_value(kernel):
    assert kernel.ok("r = %ai_text Bot What is pandas?").messages[1:-1] == []
    assert kernel.value("r.text, r.usage.total_tokens") == ("What is pandas?", 9)
    kernel.ok("%ai_stream Bot again")
    assert kernel.value("Out[max(Out)].text") == "again"


@pytest.mark.parametrize(
    "prompt",
    [
        "why??",
        'it\'s "$5" or $x # {a} {{',
        '{"a": [1]}',
        r"\frac{x}{2} !ls %magic",
        "-5 plus -- 3?",
    ],
)
def test_a_line_reaches_the_model_as_typed(kernel, server, prompt):
    kernel.ok(f"x = {{}}\nx['r'] = %ai_text Bot {prompt}")
    assert sent(server) == prompt


def test_a_cell_body_keeps_prompts_blank_lines_and_indentation(kernel, server):
    body = "  ...: Explain\n>>> if x:\n...     y\n   \n    >>> z?"
    kernel.ok(f"\n%%ai_text Bot\n{body}\n")
    assert sent(server) == body
    kernel.ok("%%telo\nkind: Ai.Text\nmetadata: {name: D}\nmodel: !ref M\nsystem: |\n  >>> 1\n  1")
    kernel.ok("%ai_text D hi")
    assert server.requests[-1].body["messages"][0]["content"] == ">>> 1\n1\n"


def test_python_keeps_its_own_help_and_pasted_prompts(kernel):
    assert kernel.ok(">>> 1 + 1").text == "2"
    assert kernel.value("get_ipython().transform_cell('x?')").count("pinfo") == 1


def test_options_and_interpolation(kernel, server):
    kernel.ok(
        "def ask(who):\n"
        "    inner = '${{ who }}'\n"
        '    %ai_text Bot --system "Be ${{ who }}" -o temperature=.5 -o stop=["a", "b"] '
        "-o user=me --into got -- --raw ${{ [who for _ in 'ab'] }} ${{ inner }} "
        "${{ {1: {2: 3}} }}\n"
        "ask('brief')"
    )
    body = server.requests[-1].body
    assert body["messages"] == [
        {"role": "system", "content": "Be brief"},
        {"role": "user", "content": '--raw ["brief","brief"] ${{ who }} {"1":{"2":3}}'},
    ]
    assert (body["temperature"], body["stop"], body["user"]) == (0.5, ["a", "b"], "me")
    assert kernel.value("got.finish_reason") == "stop"
    kernel.ok("%ai_text Bot --raw ${{ nothing")
    assert sent(server) == "${{ nothing"


def test_a_frame_and_a_figure_in_a_prompt(kernel, server):
    kernel.ok("import pandas, PIL.Image\ndf = pandas.DataFrame({'n': range(99)})")
    server.reply("ok")
    kernel.ok("%ai_text Bot See ${{ df }} and ${{ PIL.Image.new('L', (2, 2)) }}")
    text, image = sent(server)
    assert "A table of 99 rows" in text["text"]
    assert "Left out: the last 49 rows." in text["text"]
    assert image["image_url"]["url"].startswith("data:image/png;base64,")


def test_after_and_schema(kernel, server):
    server.reply("One")
    server.reply('{"n": 2}')
    kernel.ok("rs = [None]\nrs[0] = %ai_text Bot Count\n")
    kernel.ok('r = %ai_text Bot --after rs[0] --schema {"type": "object"} Go on')
    rule, *conversation = (m["content"] for m in server.requests[-1].body["messages"])
    assert (rule.endswith('{"type":"object"}'), conversation) == (True, ["Count", "One", "Go on"])
    assert kernel.value("r.value") == {"n": 2}


def test_a_dry_run_shows_the_request_and_sends_nothing(kernel, server):
    cell = kernel.ok("%ai_stream Bot --dry-run --system Terse -o topP=1 Is ${{ 6 * 7 }} even?")
    assert all(words in cell.text for words in ("Terse", "Is 42 even?", "topP", "scripted"))
    assert server.requests == []


def test_hints_at_what_was_probably_meant(kernel):
    cell = kernel.ok("table = 1\nr = %ai_text Bot Describe {table} and {nothing}")
    assert cell.stderr == "{table} is sent as it is. For the variable's value, write ${{ table }}\n"
    assert "Options go before" in kernel.ok("r = %ai_text Bot hi --into x").stderr
    assert kernel.ok(r"r = %ai_text Bot \frac{table}{2}").stderr == ""


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("%ai_text", "Name what to ask"),
        ("%ai_text Bot", "There is no prompt"),
        ("%ai_text Bott hi", "Did you mean 'Bot'"),
        ("%ai_text Bot --sytem x hi", "Did you mean '--system'"),
        ("%ai_text Bot —into r hi", "two hyphens"),
        ("%ai_text Bot --into 1x hi", "name of a variable"),
        ('%ai_text Bot --system "open hi', "not closed"),
        ("%ai_text Bot -o temperature=0,5 hi", "decimal point"),
        ("%ai_text Bot -o temperature 1 hi", "KEY=VALUE"),
        ("price = 1\n%ai_text Bot ${{ prize }}", "Did you mean 'price'"),
        ("%ai_text Bot ${{ 1 / 0 }}", "ZeroDivisionError"),
        ("%ai_text Bot ${{ x", "never closed"),
        ("%ai_agent Bot hi", "is not an agent"),
        ("%telo lst", "Did you mean 'list'"),
        ("%telo load gone.yaml", "Cannot read"),
        ("%%telo\nkind: Ai.Text\n\tmodel: x", "line 3: This line is indented with a tab"),
    ],
)
def test_a_mistake_fails_the_cell_briefly_and_sends_nothing(kernel, server, code, words):
    error = kernel.run(code).error
    assert words in error
    assert len(error.splitlines()) <= 4
    assert server.requests == []


@pytest.mark.parametrize(
    ("status", "message", "words"),
    [
        (401, "Incorrect API key", "key"),
        (404, "The model does not exist", "model"),
        (400, "This model's maximum context length is 8 tokens", "too long"),
    ],
)
def test_a_refusal_names_the_resource_and_the_cause_in_few_lines(
    kernel, server, status, message, words
):
    kernel.ok("kept = 'earlier'")
    server.raw(status, {"error": {"message": message}})
    error = kernel.run("%ai_stream Bot --into kept hi").error
    assert all(each in error for each in ("M (AiOpenai.OpenaiModel)", message, words))
    assert len(error.splitlines()) < 12
    assert kernel.value("kept") == "earlier"


def test_a_cut_stream_is_an_error_and_its_text_stays(kernel, server):
    server.reply("So far", SEVER)
    cell = kernel.run("%ai_stream Bot --into r hi")
    assert cell.error.startswith("ERR_STREAM_CUT")
    assert cell.text.count("So far") == 1
    assert kernel.value("r.text, r.state") == ("So far", "failed")


def test_an_interrupt_closes_the_request_and_keeps_the_partial_answer(kernel, server):
    server.reply("So far", threading.Event(), " never")
    cell = kernel.run("%ai_stream Bot --into r hi", interrupt_when=lambda m: "So far" in repr(m))
    assert (cell.error, cell.text.count("So far")) == ("Interrupted.", 1)
    assert server.hung_up.wait(30)
    assert kernel.value("r.text, r.state") == ("So far", "interrupted")


def test_a_secret_is_asked_for_hidden_once_and_again_when_it_is_wrong(kernel, server):
    kernel.ok(
        "%%telo\nkind: Telo.Application\nmetadata: {name: app}\n"
        "secrets: {key: {env: TYPED_KEY, type: string}}\n---\n"
        "kind: AiOpenai.OpenaiModel\nmetadata: {name: Keyed}\nmodel: m\n"
        f"baseUrl: {server.url}\napiKey: ${{{{ secrets.key }}}}"
    )
    assert "needs the secret TYPED_KEY" in kernel.run("%ai_text Keyed hi").error
    server.raw(401, {"error": {"message": f"{KEY}x is wrong"}})
    wrong = kernel.run("%ai_text Keyed hi", answers=[f"{KEY}x"])
    right = kernel.ok("%ai_stream Keyed hi\n%ai_text Keyed hi", answers=[KEY])
    assert [hidden for _, hidden in wrong.questions + right.questions] == [True, True]
    assert server.requests[-1].headers["Authorization"] == f"Bearer {KEY}"
    assert KEY not in wrong.everything + right.everything


def test_list_show_load_and_remove(kernel):
    manifest = (
        f"# Mine\nkind: AiOpenai.OpenaiModel\nmetadata: {{name: Own}}\nmodel: m\napiKey: {KEY}"
    )
    (kernel.directory / "my app.yaml").write_text(manifest)
    loaded = kernel.ok("%telo load my app.yaml")
    assert "my app.yaml:5:9: apiKey holds a key" in loaded.stderr
    shown = kernel.ok("%telo show Own")
    assert shown.text.startswith("# Mine\nkind: AiOpenai.OpenaiModel")
    assert KEY not in loaded.everything + shown.everything
    assert ["Bot", "Ai.Text", "M"] in [
        line.split() for line in kernel.ok("%telo list").text.splitlines()
    ]
    kernel.ok("%telo remove Own")
    assert "Own" not in kernel.ok("%telo").text
    assert kernel.value("'Bot' in __import__('telo_jupyter').current()")


def test_an_agents_tools_use_the_notebooks_objects_and_ask_for_approval(kernel, server):
    kernel.ok(
        "%%telo\nkind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref M\n"
        "toolProviders: [{provider: {kind: Python.Tools, functions: [query]}, approve: all}]"
    )
    kernel.ok(
        "import sqlite3\ndb = sqlite3.connect(':memory:')\n"
        "def query(sql: str):\n    print('Asked', len(sql))\n    return db.execute(sql).fetchone()"
    )
    for code, answers, expected in [
        ("%ai_agent A go", ["y"], "[42]"),
        ("%ai_agent A go", None, "nobody is there"),
        ("%ai_agent A --approve all go", None, "[42]"),
    ]:
        server.reply(tool_calls=[("query", {"sql": "select 6 * 7"})])
        server.reply("Done.")
        cell = kernel.ok(code, answers=answers)
        assert expected in sent(server)
        assert expected in cell.text
        assert (cell.text + cell.stdout).count("Asked 12") == (expected == "[42]")


def test_encode_shows_the_wire_bytes_and_a_failure_still_fails_the_cell(kernel, server):
    kernel.ok(
        "%%telo\nkind: Sse.Encoder\nmetadata: {name: Events}\n---\n"
        "kind: PlainText.Encoder\nmetadata: {name: Plain}"
    )
    server.reply("Olá\x1b[2J", "!")
    cell = kernel.ok("%ai_stream Bot --encode Plain --into r hi")
    assert (cell.stdout, cell.shown) == ("Olá\\x1b[2J!\n", [])
    assert kernel.value("r.finish_reason") == "stop"
    server.reply("So far", SEVER)
    cell = kernel.run("%ai_stream Bot --encode Events hi")
    assert cell.stdout.startswith('event: text-delta\ndata: {"delta":"So far"}\n\nevent: error\n')
    assert cell.error.startswith("ERR_STREAM_CUT")
    assert "takes an encoder" in kernel.run("%ai_stream Bot --encode M hi").error


def test_run_and_export(kernel):
    kernel.ok(
        "%%telo\nkind: Run.Sequence\nmetadata: {name: Job}\n"
        "steps: [{name: ask, invoke: !ref Bot, inputs: {prompt: Hello there}}]"
    )
    assert "Hello there" in kernel.ok("%telo run Job").text
    assert kernel.ok("%telo export out.yaml").text.startswith("Wrote out.yaml.")
    assert "--force" in kernel.run("%telo export out.yaml").error
    kernel.ok("%telo export out.yaml --force")
    assert "name: Job" in (kernel.directory / "out.yaml").read_text()


def test_a_new_magic_is_one_file_and_its_name(tmp_path):
    (tmp_path / "shout.py").write_text(
        '"""Shouts."""\n'
        "from telo_jupyter.notebook.syntax import Syntax\n"
        "SYNTAX = Syntax('shout', {'--loud': 'flag'})\n"
        "def run(text, cell, context): return text.upper()"
    )
    with Kernel(tmp_path) as kernel:
        kernel.ok(
            "from telo_jupyter.notebook import extension, magics\n"
            "magics.__path__.append('.')\n"
            "extension.MAGICS += ('shout',)\n"
            "%load_ext telo_jupyter"
        )
        assert kernel.ok("%shout why $x?\npass").text == "'WHY $X?'"
        assert kernel.value("get_ipython().object_inspect('%shout')['docstring']") == "Shouts."
        offered = kernel.value("get_ipython().kernel.do_complete('%shout M --l', 12)['matches']")
        assert offered == ["--loud"]


def test_unloading_restores_the_shell_and_reloading_keeps_the_declarations(tmp_path, server):
    manifest = f"kind: AiOpenai.OpenaiModel\nmetadata: {{name: M}}\nmodel: m\nbaseUrl: {server.url}"
    (tmp_path / "telo.yaml").write_text(manifest)
    state = (
        "repr([(m := get_ipython().input_transformer_manager).cleanup_transforms, "
        "m.token_transformers, get_ipython().ast_transformers, get_ipython().find_magic('telo')])"
    )
    with Kernel(tmp_path) as kernel:
        before = kernel.value(state)
        first = kernel.ok("%load_ext telo_jupyter\n%telo load telo.yaml\n%ai_stream M echo")
        assert first.text.count("echo") == 1
        kernel.ok("%reload_ext telo_jupyter")
        assert kernel.ok("%ai_text M still there?").text.count("still there?") == 1
        kernel.ok("%unload_ext telo_jupyter")
        assert kernel.value(state) == before
