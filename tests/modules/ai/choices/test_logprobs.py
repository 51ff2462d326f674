import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from telo_jupyter.modules.ai.choices.logprobs import WrittenAnswer

MOODS = ["good", "bad"]
GOOD = {"good": 0.6, "bad": 0.2, "The": 0.2}


def confidence(tokens, choices, chosen, field=None):
    """A token is a text that was certain, or chances by text, of which the first was written."""

    def shaped(token):
        chances = token if isinstance(token, dict) else {token: 1.0}
        top = [{"token": text, "logprob": math.log(chance)} for text, chance in chances.items()]
        return {**top[0], "top": top}

    index = [json.dumps(each) for each in choices].index(json.dumps(chosen))
    return WrittenAnswer(list(map(shaped, tokens))).confidence(field, choices, index)


@pytest.mark.parametrize(
    "tokens",
    [
        ['"', GOOD, '"'],
        [GOOD],
        ["**", {"Good": 0.6, "Bad": 0.2, "The": 0.2}, "**."],
        ['{"value":"', GOOD, '"}'],
        ["<think>", {"good": 0.5, "bad": 0.5}, "?</think>\n", '"', GOOD, '"'],
        ["```json\n", '"', GOOD, '"\n```'],
        ['"', {"good": 0.4, "Good": 0.1, "go": 0.1, "b": 0.2, "gold": 0.2}, '"'],
    ],
)
def test_a_bare_choice_is_compared_with_the_other_choices_only(tokens):
    assert confidence(tokens, MOODS, "good") == pytest.approx(0.75)


@pytest.mark.parametrize(
    "tokens",
    [
        ['{"', "mood", '":"', GOOD, '"}'],
        ['{"mood', {'":"good': 0.6, '":"bad': 0.2, 'y":"bad': 0.2}, '"}'],
        ["{mood: ", {"'good": 0.6, "'bad": 0.2, "1": 0.2}, "'}"],
        ['Perhaps {"mood": "', {"good": 0.5, "bad": 0.5}, '"}. So {"mood": "', GOOD, '"}'],
        ['{"mood": "', GOOD, '", "parts": [{"mood": "', {"good": 0.5, "bad": 0.5}, '"}]}'],
        ['{"mood": "', GOOD, '", "why": "a } and \\"mood\\": \\"good\\""}'],
        ['{"mood": "', GOOD, '", "old_mood": "good"}'],
    ],
)
def test_a_field_is_found_wherever_the_tokens_split(tokens):
    assert confidence(tokens, MOODS, "good", "mood") == pytest.approx(0.75)


def test_labels_that_share_a_first_token_are_followed_until_they_part():
    choices = ["very good", "very bad", "so-so"]
    tokens = ['"', {"very": 0.8, "so": 0.2}, {" good": 0.5, " bad": 0.5}, '"']
    assert confidence(tokens, choices, "very good") == pytest.approx(0.4)


def test_a_label_that_starts_another_counts_with_its_end():
    tokens = ['"', "good", {'"': 0.7, " enough": 0.3}]
    assert confidence(tokens, ["good", "good enough"], "good") == pytest.approx(0.7)
    tokens = ['{"n":', " ", {"1": 0.5, "2": 0.5}, {"}": 0.8, "0": 0.2}]
    assert confidence(tokens, [1, 2, 10], 1, "n") == pytest.approx(0.4)


def test_booleans_and_null():
    tokens = ['{"spam":', {" false": 0.5, "false": 0.1, " true": 0.4}, "}"]
    assert confidence(tokens, [True, False], False, "spam") == pytest.approx(0.6)
    tokens = ['{"mood":', {" null": 0.7, ' "': 0.3}, "}"]
    assert confidence(tokens, [*MOODS, None], None, "mood") == pytest.approx(0.7)
    tokens = ['{"mood":', {' "': 0.8, " null": 0.2}, GOOD, '"}']
    assert confidence(tokens, [*MOODS, None], "good", "mood") == pytest.approx(0.6)


def test_case_counts_where_it_tells_choices_apart():
    assert confidence(['"', {"a": 0.7, "A": 0.3}, '"'], ["a", "A"], "a") == pytest.approx(0.7)


def test_a_character_may_be_split_between_tokens_or_escaped():
    tokens = ['"', {"\\xe6\\xad": 0.9, "bytes:\\xe8\\xb4": 0.1}, "\\xa3", '"']
    assert confidence(tokens, ["正", "负"], "正") == pytest.approx(0.9)
    tokens = ['"', {"s": 0.9, "no": 0.1}, "\\u00ed", '"']
    assert confidence(tokens, ["sí", "no"], "sí") == pytest.approx(0.9)


def test_a_rival_that_is_not_listed_may_be_as_likely_as_the_last_that_is():
    assert confidence(['"', {"good": 0.6, "The": 0.2}, '"'], MOODS, "good") == pytest.approx(0.75)
    # A grammar forced a token that the model thought little of.
    tokens = ['"', {"good": 0.01, "The": 0.5, "I": 0.3}, '"']
    assert confidence(tokens, MOODS, "good") == pytest.approx(0.5)
    alone = [{"token": "good", "logprob": math.log(0.7), "top": []}]
    assert WrittenAnswer(alone).confidence(None, MOODS, 0) == pytest.approx(0.7)


def test_tokens_that_do_not_spell_the_choice_give_none():
    assert confidence(['"', "goo\ufffd", '"'], MOODS, "good") is None
    joined = [{"token": "正", "logprob": 0.0, "top": [{"token": "\ufffd", "logprob": 0.0}]}]
    assert WrittenAnswer(joined).confidence(None, ["正", "负"], 0) is None


@given(st.lists(st.text('ab "\\é', min_size=1, max_size=4), min_size=2, max_size=5, unique=True))
def test_the_confidences_of_all_labels_add_up_to_one(labels):
    """The model writes a character at a time, and each label is as likely as any other."""
    texts = [json.dumps({"f": label}, ensure_ascii=False) for label in labels]

    def tokens(text):
        for end in range(len(text)):
            onward = [each[end] for each in texts if each.startswith(text[:end])]
            yield {each: onward.count(each) / len(onward) for each in [text[end], *onward]}

    for label, text in zip(labels, texts, strict=True):
        assert confidence(tokens(text), labels, label, "f") == pytest.approx(1 / len(labels))
