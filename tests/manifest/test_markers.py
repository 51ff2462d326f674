import pytest

from telo_jupyter.manifest.markers import Code, UnclosedMarkerError, split_markers


def test_text_and_code_alternate():
    assert split_markers("a ${{ x }}${{y}} }} b") == ["a ", Code("x"), Code("y"), " }} b"]
    assert split_markers("it's $5 {{ x }} ${ y }") == ["it's $5 {{ x }} ${ y }"]
    assert split_markers("") == []


@pytest.mark.parametrize(
    "code",
    [
        "{'a': {'b': 1}}",
        "'}}'",
        '"}}"',
        r"'\'}}'",
        r'"\\" + "}}"',
        "'''it's\n}}'''",
        '"""a "b"\n}}"""',
        "'' + '{'",
        "'${{'",
        "a +\n b",
        "it's",
    ],
)
def test_code_may_hold_braces_and_quotes(code):
    assert split_markers("<${{" + code + "}}>") == ["<", Code(code), ">"]


@pytest.mark.parametrize("rest", ["${{ x", "${{ x }", "${{ {x }}", "${{ '}}'"])
def test_an_unclosed_marker_is_refused_at_its_start(rest):
    with pytest.raises(UnclosedMarkerError) as caught:
        split_markers("${{ a }} " + rest)
    assert caught.value.index == 9


# A quadratic search would not finish these within the suite's timeout.
@pytest.mark.parametrize("unit", ['\\"', "\\'", '\\"""', "${{", "{"])
def test_a_megabyte_that_never_closes(unit):
    with pytest.raises(UnclosedMarkerError):
        split_markers("${{ " + unit * (1_000_000 // len(unit)))


def test_a_megabyte_of_stray_quotes():
    assert split_markers("${{ \\' }}" * 110_000) == [Code("\\'")] * 110_000
