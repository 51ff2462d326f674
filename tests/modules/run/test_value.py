import pytest

from telo_jupyter import InvokeError, TeloError

HEAD = "kind: Run.Value\nmetadata: {name: V}\n"


def test_bindings_come_in_any_order_once_a_call_and_only_when_used(telo):
    telo.declare(f"""{HEAD}
bindings:
  pair: !cel "[id, id]"
  id: !cel uuidv4()
  broken: !cel inputs.absent
value: !cel "inputs.safe ? pair + [id] : broken"
""")
    first, second = (telo["V"].invoke(safe=True) for _ in range(2))
    assert (len(first), len(set(first)), len({*first, *second})) == (3, 1, 2)
    with pytest.raises(InvokeError, match="There is no key 'absent'"):
        telo["V"].invoke(safe=False)


def test_types_are_checked_both_ways(telo):
    telo.declare(f"""{HEAD}
inputType: {{type: object, properties: {{n: {{type: number, default: 4}}}}}}
outputType: {{type: integer}}
value: !cel inputs.n / 2
""")
    assert telo["V"].invoke() == 2
    for n, code in [("x", "ERR_INPUT_INVALID"), (3, "ERR_OUTPUT_INVALID")]:
        with pytest.raises(InvokeError) as caught:
            telo["V"].invoke(n=n)
        assert caught.value.code == code


def test_unknown_fields_are_tolerated(telo):
    telo.declare(f"{HEAD}value: [1]\ninputs: {{a: {{type: string}}}}\nremark: none")
    assert telo["V"].invoke() == [1]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("bindings: {a: !cel b, b: !cel a}", "in a circle"),
        ("bindings: {inputs: 1}", "in scope already"),
        ("bindings: {a: !cel c}", "Unknown name 'c'"),
        ("inputTyp: {}", "Did you mean 'inputType'"),
    ],
)
def test_mistakes(telo, line, said):
    with pytest.raises(TeloError, match=f"line 4: .*{said}"):
        telo.declare(f"{HEAD}value: 1\n{line}")
