import pytest

from telo_jupyter.manifest.cel.names import reads
from telo_jupyter.manifest.expressions import ExpressionError


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("1 + size('inputs.n')", []),
        ("secrets.key + secrets['other'].x + secrets.key", ["secrets.key", "secrets.other"]),
        ("secrets[variables.name]", ["secrets", "variables.name"]),
        ("json(secrets) + rows[0]", ["secrets", "rows"]),
        ("inputs.size() + inputs.text.size()", ["inputs", "inputs.text"]),
        ("has(variables.x) || variables.?y.orValue(secrets[?'z'])", ["variables", "secrets"]),
        ("has(resources.model.x) ? steps.a.?b : 0", ["resources.model", "steps.a"]),
        ("x.items.map(x, x.a + y.b) + [x.c]", ["x.items", "y.b", "x.c"]),
        ("cel.bind(v, v.a, v.b + w)", ["v.a", "w"]),
        ("type(a) == string && optional.of(list.b).hasValue()", ["a", "list.b"]),
        ("{a.b: c.d}", ["a.b", "c.d"]),
    ],
)
def test_reads(code, expected):
    assert reads(code) == [(*path.split("."), None)[:2] for path in expected]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("", "is empty"),
        ("1 +", "ends too early"),
        ("a b", "at character 3"),
        ("a index", "at character 3"),
        ("a and b", "Write &&"),
        ("a = 1", "Write =="),
        ("a if b else c", "condition ? this : that"),
        ("“a”", "straight quotes"),
        ("'a", "never closed"),
        (r"'a\'", "never closed"),
        pytest.param("'" + "\\\\" * 5000, "never closed", id="unclosed backslashes"),
        (r"a.matches('\d')", r"r'\d'"),
        (r"'\U00110000'", "no character"),
        ("a.startswith('b')", "Did you mean 'startsWith'?"),
        ("len(a)", "Did you mean 'size'?"),
        ("false && uuid()", "no function 'uuid'"),
        ("a.split()", "split(string, string, whole?)"),
        ("has(a)", "one member"),
        ("a.map(1, 2)", "items.map(x"),
        ("filter(a, b)", "items.filter(x"),
        ("cel.bind(a, 1)", "cel.bind(x"),
        ("A{b: 1}", "operator is missing"),
        (".a", "name is missing"),
        ("99999999999999999999", "64 bits"),
        pytest.param("9" * 5000, "64 bits", id="long number"),
        pytest.param("[" * 5000 + "]" * 5000, "limit of 100 levels", id="deep list"),
        pytest.param("!" * 5000 + "a", "limit of 100 levels", id="deep operator"),
        pytest.param("1" + " " * 50_000, "limit of 50,000 characters", id="long"),
    ],
)
def test_a_syntax_error_names_its_cause(code, words):
    with pytest.raises(ExpressionError) as caught:
        reads(code)
    assert words in str(caught.value)
    assert caught.value.code == "CEL_SYNTAX_ERROR"
