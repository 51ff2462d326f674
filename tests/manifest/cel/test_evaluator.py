import json
from collections.abc import Mapping

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from telo_jupyter.manifest.cel.evaluator import evaluate
from telo_jupyter.manifest.cel.functions import FUNCTIONS
from telo_jupyter.manifest.cel.names import reads
from telo_jupyter.manifest.expressions import ExpressionError

SECRET = "hunter2"
STREAM = iter([1])
SCOPE = {
    "n": 7,
    "id": 9007199254740993,
    "rows": [7, 2.0],
    "user": {"name": "Ada", "nothing": None},
    "secret": SECRET,
    "stream": STREAM,
}


class Lazy(Mapping):
    def __init__(self, **makers):
        self.makers = makers
        self.asked = []

    def __getitem__(self, key):
        self.asked.append(key)
        return self.makers[key]()

    def __iter__(self):
        return iter(self.makers)

    def __len__(self):
        return len(self.makers)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("[n / 2, (n + 0) / 2, -n / 2, rows.map(x, x / 2)]", [3.5, 3.5, -3.5, [3.5, 1]]),
        ("[7 / 2, int(n) / 2, -7 / 2, size('abc') / 2, [7][0] / 2]", [3, 3, -3, 1, 3]),
        ("[7 / 2.0, n * 2, n * 2.0, n + 0.5, n-1, n -1, 1 - -1]", [3.5, 14, 14, 7.5, 6, 6, 2]),
        ("[n % 2, -7 % 2, -n % 2, 7.5 % 2]", [1, -1, -1, 1.5]),
        ("[id + 2, id / 1, id == id - 1]", [9007199254740995, 9007199254740993, False]),
        ("[1e3, 1e300, .5, 0x1F, 3u - 1u, 010]", [1000, 1e300, 0.5, 31, 2, 10]),
        ("-9223372036854775808", -(2**63)),
        ("1 + 2 * 3 - (4 - 1) - 1", 3),
        ("n == 7.0 && n < 7.5 && 'a' < 'b' && [1] == [1.0] && {'a': 1} == {'a': 1.0}", True),
        ("n == '7' || 1 == true || null == 0 || [1] == [true] || 'a' == b'a'", False),
        ("[2 in rows, true in [1], 'name' in user, [] in user]", [True, False, True, False]),
        ("{'z': 1, 'a': [2.0,], 3: {},}", {"z": 1, "a": [2], 3: {}}),
        ("rows + ['a' + 'b', b'a' + b'\\xff']", [7, 2, "ab", b"a\xff"]),
        ("'''a\n'b''' + r'\\d' + \"\\n\\u00e9\\101\\ud83d\\ude00\"", "a\n'b\\d\néA😀"),
        ("[r'\\', b'é', br'\\n']", ["\\", "é".encode(), b"\\n"]),
        ("n // a comment\n + 1", 8),
        ("cel.bind(trueish, 1, cel.bind(nullable, 2, trueish + nullable))", 3),
        ("n > 1 ? 'a' : user.absent", "a"),
        ("[user.absent || true, user.absent && false, !(true || 1 / 0)]", [True, False, False]),
        ("[has(user.name), has(user.nothing), has(user.age)]", [True, True, False]),
        ("[has(user.?a.b), has(user.nothing.a)]", [False, False]),
        ("[user.?name.orValue(1 / 0), user.?a.b.orValue(1), rows[?9].orValue(2)]", ["Ada", 1, 2]),
        ("[user.?a, user.?a.or(user.?name), user.nothing.?a]", [None, "Ada", None]),
        ("[user.?a.hasValue(), user.?name.value(), rows[1.0]]", [False, "Ada", 2]),
        ("[rows.filter(x, x > 2), rows.map(x, x > 2, -x)]", [[7], [-7]]),
        ("user.map(key, key)", ["name", "nothing"]),
        ("[rows.all(x, x > 2), rows.exists(x, x > 2), [].all(x, false)]", [False, True, True]),
        ("[rows.exists_one(x, x > 2), rows.exists_one(x, x > 0)]", [True, False]),
        ("[0, 1].exists(x, 1 / x == 1)", True),
        ("[1].map(n, [2].map(n, n) + [n]) + [n]", [[2, 1], 7]),
        ("[type(1), type(n), type(1u), type(null)]", ["int", "double", "uint", "null_type"]),
        ("type(user) == map && type(secret) == string", True),
    ],
)
def test_values(code, expected):
    # `repr` tells 1 from 1.0 and from True, and sees the order of keys.
    assert repr(evaluate(code, SCOPE)) == repr(expected)


def test_results_have_plain_types():
    [(key, [item])] = evaluate("{1: [2]}", {}).items()
    assert type(key) is type(item) is int


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("user['nmae']", "There is no key 'nmae'. Did you mean 'name'?"),
        ("usr", "There is no name 'usr'. Did you mean 'user'?"),
        ("user[secret]", "The map has no such key."),
        ("rows[-1]", "The index is outside a list of 2."),
        ("rows[0.5]", "A list's index must be a whole number."),
        ("secret.__class__", "'__class__' is read from a value that is not a map."),
        ("stream.close", "'close' is read from a value that is not a map."),
        ("has(user.a.b)", "There is no key 'a'."),
        ("has(user[1 / 0])", "Division by zero."),
        ("{'a': n / 0.0}", "Division by zero."),
        ("true && 1 % 0 == 0", "Division by zero."),
        ("{secret: 1, secret: 2}", "A map has the same key twice."),
        ("9223372036854775807 + 1", "The number does not fit a 64-bit int."),
        ("1u - 2u", "The number does not fit a 64-bit uint."),
        ("true + 1", "'+' does not apply to bool and number."),
        ("secret ? 1 : 2", "A condition must be true or false; this one is of type string."),
        ("n.map(x, x)", "map() applies to a list or a map, not to number."),
        ("n.orValue(1)", "orValue() follows an optional access, as in: inputs.?name"),
    ],
)
def test_failures(code, message):
    with pytest.raises(ExpressionError) as caught:
        evaluate(code, SCOPE)
    assert (str(caught.value), caught.value.code) == (message, "CEL_TYPE_ERROR")


def test_an_opaque_object_passes_through_unread():
    assert evaluate("{'s': [stream].filter(s, s != null)[0]}", SCOPE)["s"] is STREAM
    assert list(STREAM) == [1]


def test_only_what_is_needed_is_looked_up():
    inner = Lazy(a=lambda: 1, b=lambda: 2)
    scope = Lazy(used=lambda: inner, unused=lambda: 3)
    assert evaluate("used != null || unused ? used.a + size(keys(used)) : unused", scope) == 3
    assert (scope.asked, inner.asked) == (["used"], ["a"])
    assert repr(evaluate("[used]", scope)) == "[{'a': 1, 'b': 2}]"


@pytest.mark.parametrize("cls", [ValueError, TypeError, ExpressionError])
@pytest.mark.parametrize(
    "code",
    ["a || true", "has(m.a)", "m.?a", "m", "values(m)", "json(m)", "join([m])", "m == m"],
)
def test_what_a_scope_raises_passes_through(code, cls):
    error = cls("from the scope")

    def fail():
        raise error

    with pytest.raises(cls) as caught:
        evaluate(code, Lazy(a=fail, m=lambda: Lazy(a=fail)))
    assert caught.value is error


def repeated(first, step):
    return f"cel.bind(x, {first}, " + f"cel.bind(x, {step}, " * 60 + "x" + ")" * 61


@pytest.mark.parametrize(
    "code",
    [
        "range(1e15) == [] || true",
        "range(1000).map(a, range(1000).map(b, range(1000)))",
        "text.replace('', text)",
        "join(range(9999), text)",
        "regexReplace(text, '.+', '" + "$&" * 999 + "')",
        "flatten(range(9999).map(x, many))",
        repeated("text", "x + x"),
        repeated("many", "x + x"),
        repeated("text", "[x, x]"),
        repeated("text", "[x, x]") + " in [[1, 2]]",
    ],
    ids=lambda code: code[:45],
)
def test_runaway_work_is_refused(code):
    with pytest.raises(ExpressionError, match="limit of 1,000,000 steps"):
        evaluate(code, {"text": "x" * 1_000_000, "many": [0] * 100_000})


def test_runaway_numbers_are_refused():
    with pytest.raises(ExpressionError, match="out of range"):
        evaluate(repeated("n", "x * x"), SCOPE)


@pytest.mark.parametrize("code", ["loop", "loop == loop", "json(loop)", "parseJson(brackets)"])
def test_endless_nesting_is_refused(code):
    loop = []
    loop.append(loop)
    with pytest.raises(ExpressionError, match="limit of 100 levels"):
        evaluate(code, {"loop": loop, "brackets": "[" * 100_000})


def test_work_within_the_limits_is_done():
    assert evaluate("sum(range(20000).map(x, x * 2))", {}) == 399_980_000
    assert evaluate("[1].map(x, " * 98 + "x" + ")" * 98, {}) == json.loads(
        "[" * 98 + "1" + "]" * 98
    )
    assert evaluate("(" * 2000 + "1" + ")" * 2000, {}) == 1


ATOMS = st.sampled_from(
    [
        *["n", "id", "rows", "user", "secret", "stream", "null", "true", "0", "-1", "1e308", "1u"],
        *["''", "'('", r"'\ud800'", r"b'\xff'", "[]", "[secret, 1]", "user.?a", "double('nan')"],
        *["timestamp('9999-12-31T23:59:59Z')", "duration('-1h')", "int", "'[' + secret"],
    ]
)
OPERATORS = st.sampled_from(["+", "-", "*", "/", "%", "<", "==", " in ", "&&", "||"])


def combinations(inner):
    def calls(name):
        function = FUNCTIONS[name]
        arguments = st.lists(inner, min_size=function.required, max_size=len(function.parameters))
        return arguments.map(lambda each: f"{name}({', '.join(each)})")

    return (
        st.sampled_from(sorted(FUNCTIONS)).flatmap(calls)
        | st.builds("({}{}{})".format, inner, OPERATORS, inner)
        | st.builds(
            str.format, st.sampled_from(["{}[{}]", "{{{}: {}}}", "{}.map(n, {})"]), inner, inner
        )
    )


@settings(derandomize=True, max_examples=600, deadline=None, database=None)
@given(combinations(ATOMS | combinations(ATOMS)) | st.text("ab1.?'\"\\()[]{},:+-! r", max_size=12))
def test_any_expression_gives_a_value_or_an_error_without_the_secret(code):
    try:
        reads(code)
        evaluate(code, {**SCOPE, "stream": object()})
    except ExpressionError as error:
        assert SECRET not in str(error)
