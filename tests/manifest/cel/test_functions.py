import re
import uuid
from datetime import UTC, datetime
from pathlib import Path

import pytest

from telo_jupyter.manifest.cel.evaluator import evaluate
from telo_jupyter.manifest.cel.functions import FUNCTIONS
from telo_jupyter.manifest.expressions import ExpressionError

SCOPE = {"secret": "hunter2(", "dns": str(uuid.NAMESPACE_DNS)}
EVE = "timestamp('2023-12-31T23:30:15.250Z')"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("[size('é😀'), size(b'é'), [1].size(), size({})]", [2, 2, 1, 0]),
        ("[keys({'b': 1, 'a': 2}), values({'b': 1, 'a': 2})]", [["b", "a"], [1, 2]]),
        ("distinct([1, true, 1.0, [1], [1], {'a': 1}, {'a': 1}])", [1, True, [1], {"a": 1}]),
        ("[reverse([1, 2]), flatten([1, [2, [3]], 'ab'])]", [[2, 1], [1, 2, [3], "ab"]]),
        ("[sort([10, 9, 1.5]), sort(['b', 'a']), sort([])]", [[1.5, 9, 10], ["a", "b"], []]),
        ("[range(2.0), range(-1), enumerate(['a'])]", [[0, 1], [], [{"index": 0, "value": "a"}]]),
        ("[slice([1, 2, 3], 1, 9), slice('abc', -2)]", [[2, 3], "bc"]),
        ("[abs(-2), floor(-1.5), ceil(1.2), floor(7) / 2]", [2, -2, 2, 3.5]),
        ("[round(2.5), round(-2.5), round(0.49999999999999994)]", [3, -2, 0]),
        ("[sum([1, 2]) / 2, avg([1, 2]), min([2, 1.5]), max([1, 3]) / 2]", [1.5] * 4),
        ("[sum([]), avg([]), min([]), max([])]", [0, None, None, None]),
        (
            "[default(null, 1), default(0, 1), default({}.?a, 2), coalesce([null, ''])]",
            [1, 0, 2, ""],
        ),
        ("[optional.of(1).value(), orValue(optional.none(), 2)]", [1, 2]),
        ("[int(-2.9), int(' 12 '), uint('3'), double('1e-1'), dyn(1)]", [-2, 12, 3, 0.1, 1]),
        ("[string(3.0), string(true), string(b'é'), bytes('a')]", ["3", "true", "é", b"a"]),
        ("[bool('true'), bool('False'), bool(true)]", [True, False, True]),
        ("'abc'.contains('b') && 'abc'.startsWith('a') && !'abc'.endsWith('b')", True),
        ("['aba'.indexOf('a', 1), 'aba'.lastIndexOf('a'), 'a'.indexOf('b')]", [2, 2, -1]),
        ("['abc'.substring(1), 'abc'.substring(1, 2), ' a\\n'.trim()]", ["bc", "b", "a"]),
        (
            "[lower('ÉA'), upper('éa'), 'ÉA'.lowerAscii(), 'éa'.upperAscii()]",
            ["éa", "ÉA", "Éa", "éA"],
        ),
        (
            "[trimPrefix('aab', 'a'), trimSuffix('abb', 'b'), replace('a.a', '.', '')]",
            ["ab", "ab", "aa"],
        ),
        (
            "[split('a,b,c', ',', 2), 'ab'.split(''), 'a'.split(',')]",
            [["a", "b,c"], ["a", "b"], ["a"]],
        ),
        ("[['a', 'b'].join(), join([1.0, null, true], '-')]", ["ab", "1--true"]),
        (r"'a1'.matches(r'\d') && !'a1'.matches('^1')", True),
        ("regexReplace('éa-éb', 'é(?P<x>.)', '$1$<x>$&$$')", "aaéa$-bbéb$"),
        (r"[regexReplace('aA', 'a', r'\1', 'i'), regexReplace('ab', '$', '!')]", [r"\1\1", "ab!"]),
        ("[regexReplace('éé', '', '-'), regexReplace('a b', r'\\b', '|')]", ["-é-é-", "|a| |b|"]),
        ("[regexExtract('a12', '[0-9]+'), regexExtract('a', 'b')]", ["12", ""]),
        ("regexExtractAll('1 22', '([0-9])+')", ["1", "22"]),
        ("[regexGroups('a', '(a)(b)?'), regexGroups('a', '(b)')]", [["a", ""], []]),
        ("json({'b': 1.0, 'a': ['é', duration('1m')]})", '{"b":1,"a":["é","60s"]}'),
        ("parseJson('[7, 9007199254740993]').map(x, x / 7)[0] / 2", 0.5),
        ("[base64Encode('é'), base64Decode('w6k='), base64Decode('w6\\nk')]", ["w6k=", "é", "é"]),
        ("[bytesToBase64(b'\\xff'), bytesFromBase64('_w')]", ["/w==", b"\xff"]),
        ("[urlEncode('a b/é!'), urlDecode('a%20b+%C3%A9')]", ["a%20b%2F%C3%A9!", "a b+é"]),
        ("[md5('abc'), sha1('abc')].map(h, slice(h, 0, 8))", ["90015098", "a9993e36"]),
        ("[sha256('abc'), sha512(b'abc')].map(h, slice(h, 0, 8))", ["ba7816bf", "ddaf35a1"]),
        ("hmac('sha256', 'Jefe', 'what do ya want for nothing?').slice(0, 8)", "5bdcc146"),
        ("uuidv3('www.example.com', dns)", "5df41881-3aed-3515-88a7-2f4a814cf09e"),
        ("uuidv5('www.example.com', dns)", "2ed6657d-e927-568b-95e1-2665a8aea6a2"),
        ("[uuidv1(), uuidv4(), uuidv6(), uuidv7()].map(u, uuidVersion(u))", [1, 4, 6, 7]),
        ("[uuidValidate(dns), uuidValidate('a'), uuidv4() == uuidv4()]", [True, False, False]),
        (f"{EVE} + duration('1h0.75s')", "2024-01-01T00:30:16Z"),
        (f"string({EVE} - duration('-1us'))", "2023-12-31T23:30:15.250001Z"),
        ("timestamp('2024-01-01T01:00:00+01:00') == timestamp(1704067200)", True),
        (f"[timestamp('2024-01-01') - {EVE}, duration('-1.5s')]", ["1784.75s", "-1.5s"]),
        (f"[int({EVE}), {EVE} > timestamp(0), duration('0')]", [1704065415, True, "0s"]),
        (
            f"cel.bind(t, {EVE}, [t.getFullYear(), t.getMonth(), t.getDate(), t.getDayOfMonth(), "
            "t.getDayOfWeek(), t.getDayOfYear(), t.getHours(), t.getMinutes(), t.getSeconds(), "
            "t.getMilliseconds(), t.getFullYear('Europe/Paris'), t.getHours('-05:30')])",
            [2023, 11, 31, 30, 0, 364, 23, 30, 15, 250, 2024, 18],
        ),
        ("[duration('90m').getHours(), duration('90m').getMinutes()]", [1, 90]),
    ],
)
def test_values(code, expected):
    assert repr(evaluate(code, SCOPE)) == repr(expected)


def test_the_clock():
    code = "[nowIso(), nowIso('Asia/Tokyo'), today(), nowMillis(), nowSeconds()]"
    before = datetime.now(UTC).replace(microsecond=0)
    utc, tokyo, today, millis, seconds = evaluate(code, {})
    after = datetime.now(UTC)
    moments = [datetime.fromisoformat(text) for text in (utc, tokyo)]
    moments += [datetime.fromtimestamp(number, UTC) for number in (millis / 1000, seconds)]
    assert all(before <= moment <= after for moment in moments)
    assert (utc[-1], tokyo[-6:]) == ("Z", "+09:00")
    assert today in {str(before.date()), str(after.date())}


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("lower(1)", "lower(string) does not take (number)."),
        ("range(1.5)", "range(whole) does not take"),
        ("sort([secret, 1])", "number and string has no order"),
        ("sum([secret])", "the list holds string"),
        ("int(secret)", "not a whole number"),
        ("int(1e19)", "64-bit"),
        ("double('1,5')", "not a number"),
        ("bool(secret)", "neither true nor false"),
        ("string(b'\\xff')", "cannot read"),
        ("secret.substring(0, 99)", "outside the text"),
        ("secret.matches(secret)", "not RE2"),
        ("regexReplace('a', 'a', '$5')", "group that the pattern lacks"),
        ("regexExtract('a', 'a', secret)", "flags"),
        ("parseJson(secret)", "not JSON at line 1:1"),
        ("parseJson('NaN')", "not JSON"),
        ("base64Decode(secret)", "cannot read"),
        ("hmac(secret, 'a', 'b')", "one of md5"),
        ("uuidVersion(secret)", "not a UUID"),
        ("timestamp(secret)", "A timestamp is written"),
        ("duration(secret)", "A duration is written"),
        ("today(secret)", "A time zone is written"),
        ("today('Europe')", "A time zone is written"),
        ("today('+25:00')", "A time zone is written"),
        ("timestamp('9999-12-31') + duration('48h')", "out of range"),
        ("optional.none().value()", "no value"),
    ],
)
def test_a_failure_names_its_cause_and_no_value(code, words, capfd):
    with pytest.raises(ExpressionError) as caught:
        evaluate(code, SCOPE)
    assert words in str(caught.value)
    assert "hunter2" not in str(caught.value)
    assert capfd.readouterr() == ("", "")


def test_the_manual_lists_every_function():
    manual = (Path(__file__).parents[3] / "docs" / "expressions.md").read_text(encoding="utf-8")
    assert [name for name in FUNCTIONS if not re.search(rf"[`.]{name}[`(]", manual)] == []
