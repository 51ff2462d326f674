import pytest

from tests.support.kernel import Kernel

KEY = "sk-" + "b2" * 12


def sent(kernel, failing):
    assert (cell := kernel.run(failing)).error or cell.stderr
    return kernel.ok("%ai_fix Bot --dry-run").text


def test_it_sends_the_cell_the_error_and_the_variables_and_adds_the_correction(kernel, server):
    kernel.ok("import pandas as pd\nsales, n, other = pd.DataFrame({'units': [712]}), 2, 'x'")
    kernel.ok("def total(table, by=1):\n    return table['unit'].sum()")
    kernel.run("# other\ntotal(sales) * n")
    kernel.ok("'a cell that works'")
    server.reply("```python\nunit\n```\nis wrong.\n```python\nsales['units'].sum() * n\n```")
    cell = kernel.ok("%ai_fix Bot --into fix Be brief.")
    assert server.requests[0].body["messages"][-1]["content"] == (
        "This cell failed:\n```python\n# other\ntotal(sales) * n\n```\n\n"
        "The error:\n```text\nInside pandas\nKeyError: 'unit'\n\nThat led to:\n"
        "In the notebook:\n    total(sales) * n\n"
        "In total(), in the notebook:\n    return table['unit'].sum()\n"
        "Inside pandas\nKeyError: 'unit'\n```\n\n"
        "Its variables now:\n- total is function(table, by)\n"
        "- sales is pandas DataFrame of 1 rows, with the columns {'units': int64}\n"
        "- n is int, 2\n\nBe brief.\n\nWhy did it fail, and what is the corrected code?"
    )
    assert cell.text.count("is wrong.") == 1
    assert cell.payload == [
        {"source": "set_next_input", "text": "sales['units'].sum() * n", "replace": False}
    ]


def test_no_failure_yet_and_one_before_loading(tmp_path):
    declare = "%%telo\nkind: Local.Model\nmetadata: {name: Bot}"
    with Kernel(tmp_path) as kernel:
        kernel.ok("%load_ext telo_jupyter")
        kernel.ok(declare)
        assert "No cell has failed yet" in kernel.run("%ai_fix Bot").error
        kernel.ok("%unload_ext telo_jupyter")
        kernel.run("1 / 0")
        kernel.ok("%load_ext telo_jupyter")
        assert "ZeroDivisionError" in kernel.ok("%ai_fix Bot --dry-run").text


def test_its_own_failure_and_an_interrupt_are_not_what_it_asks_about(kernel, server):
    kernel.run("1 / 0")
    server.raw(404, {"error": {"message": "No such model."}})
    assert kernel.run("%ai_fix Bot").error
    assert "Nothing was sent" in kernel.run("%ai_fix Bot Why? --dry-run").error
    assert "ZeroDivisionError" in sent(kernel, "raise KeyboardInterrupt")
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("failing", "words"),
    [
        ("x = 1\nif x print(x)", "SyntaxError: invalid syntax\nIn line 2:\nif x print(x)"),
        ("%ai_text Bto Hi", "Did you mean 'Bot'?"),
        ("%nonesuch", "UsageError: Line magic function `%nonesuch` not found."),
        ("def f():\n    f()\nf()", "RecursionError"),
        ("raise ValueError('long ' * 10**6)", "ValueError: long long"),
        ("raise ExceptionGroup('some', [KeyError('inner')])", "KeyError: 'inner'"),
    ],
)
def test_each_kind_of_failure_is_sent_in_short(kernel, failing, words):
    text = sent(kernel, failing)
    assert words in text
    assert len(text) < 1500
    assert ".py" not in text


def test_a_manifest_is_corrected_as_a_cell(kernel, server):
    text = sent(kernel, "%%telo\nkind: Ai.Txet\nmetadata: {name: T}\napiKey: opensesame")
    assert "Ai.Text" in text
    assert "opensesame" not in text
    server.reply("```yaml\nkind: Ai.Text\napiKey: [secret]\n```")
    cell = kernel.ok("%ai_fix Bot")
    assert cell.payload[0]["text"] == "%%telo\nkind: Ai.Text\napiKey: [secret]"
    assert "Put yours back" in cell.stderr


@pytest.mark.parametrize(
    ("before", "failing", "secret"),
    [
        ("", f"int('{KEY}')", KEY),
        ("", "db_password = 'opensesame'\nint(db_password)", "opensesame"),
        ("my_secret = 'sesameopen'\ndef f(): int(my_secret)", "f()", "sesameopen"),
        ("p = 'letmein'", "dict(password=p) + 1", "letmein"),
        ("config = {'password': 'letmeout'}", "int(config['password'])", "letmeout"),
        ("url = 'postgres://ann:inthedoor@db/x'", "int(url)", "inthedoor"),
        ("blob = 'f3a9c1d07be44c21'", "blob + 1", "f3a9c1d07be44c21"),
        ("%env SHOP_PASSWORD=shopword", "import os\nint(os.getenv('SHOP_PASSWORD'))", "shopword"),
        ("", "password = 'unclosed", "unclosed"),
    ],
)
def test_secrets_are_masked(kernel, before, failing, secret):
    kernel.ok(before)
    text = sent(kernel, failing)
    assert secret not in text
    assert "[secret]" in text


def test_describing_a_variable_runs_none_of_its_code(kernel):
    kernel.ok(
        "touched = []\n"
        "class Lazy(list):\n"
        "    def __getattribute__(self, name): touched.append(name)\n"
        "    def __repr__(self): touched.append('repr')\n"
        "    def __len__(self): touched.append('len')\n"
        "lazy, numbers = Lazy(), iter([1])\nboth = {'a': lazy}"
    )
    kernel.run("1 / 0, lazy, numbers, both")
    kernel.ok("touched.clear()")
    text = kernel.ok("%ai_fix Bot --dry-run").text
    assert "- lazy is Lazy\n- numbers is list_iterator\n- both is dict of 1: {'a': Lazy}" in text
    assert kernel.value("touched, list(numbers)") == ([], [1])


def test_the_same_failure_is_replayed(kernel, server):
    failing = (
        "import tempfile\nwith tempfile.TemporaryDirectory() as folder:\n"
        "    raise OSError(folder + '/a.csv', object())"
    )
    for mode in ("auto", "replay"):
        kernel.ok(f"%telo record fix.jsonl --mode {mode}")
        kernel.run(failing)
        kernel.ok("%ai_fix Bot")
    kernel.ok("%telo record off")
    assert len(server.requests) == 1


def test_the_same_code_again_is_no_correction(kernel, server):
    kernel.run("int('x')")
    server.reply("```python\nint('x')\n```")
    cell = kernel.ok("%ai_fix Bot")
    assert (cell.payload, "the cell as it was" in cell.stderr) == ([], True)
