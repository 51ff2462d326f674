import numpy as np
import pytest

from telo_jupyter import InvokeError

MANIFEST = """
kind: VectorStoreMemory.Store
metadata: {{name: Store}}
{fields}
---
kind: VectorStore.Record
metadata: {{name: Write}}
store: !ref Store
---
kind: VectorStore.Match
metadata: {{name: Search}}
store: !ref Store
{match}
---
kind: VectorStore.Removal
metadata: {{name: Drop}}
store: !ref Store
"""
ITEMS = [
    {"id": "a", "vector": [1, 0], "metadata": {"lang": "en", "year": 2020, "open": True}},
    {"id": "b", "vector": [3, 4], "metadata": {"lang": "fr", "year": np.int64(2024), "open": 1}},
    {"id": "c", "vector": np.array([0, 1.0]), "metadata": {"lang": None, "year": "2030"}},
    {"id": "d", "vector": [0, 0]},
]


@pytest.fixture
def search(telo):
    def fill(fields="", match=""):
        telo.declare(MANIFEST.format(fields=fields, match=match))
        assert telo["Write"].invoke(items=ITEMS) == {"ids": list("abcd")}
        return lambda **more: telo["Search"].invoke(**{"vector": [2, 0], **more})["matches"]

    return fill


def ids(matches):
    return "".join(match["id"] for match in matches)


@pytest.mark.parametrize(
    ("metric", "scores"),
    [
        ("cosine", {"a": 1, "b": 0.6, "c": 0, "d": 0}),
        ("dot", {"b": 6, "a": 2, "c": 0, "d": 0}),
        ("euclidean", {"a": -1, "d": -2, "c": -(5**0.5), "b": -(17**0.5)}),
    ],
)
def test_the_best_comes_first(search, metric, scores):
    matches = search(f"metric: {metric}")()
    assert ids(matches) == "".join(scores)
    assert [match["score"] for match in matches] == pytest.approx([*scores.values()])


@pytest.mark.parametrize(
    ("written", "found"),
    [
        ({"lang": "en"}, "a"),
        ({"lang": None}, "c"),
        ({"open": True}, "a"),
        ({"lang": {"$ne": "en"}}, "bcd"),
        ({"lang": {"$in": ["fr", None]}}, "bc"),
        ({"lang": {"$nin": ["fr", None]}}, "ad"),
        ({"year": {"$gt": 2020}}, "b"),
        ({"year": {"$gte": 2020, "$lt": 2024}}, "a"),
        ({"year": {"$lte": 2024}, "lang": "fr"}, "b"),
        ({"$or": [{"lang": "en"}, {"year": "2030"}]}, "ac"),
        ({"$and": [{"open": 1}, {"$not": {"lang": "en"}}]}, "b"),
    ],
)
def test_filters(search, written, found):
    assert ids(search()(metadataFilter=written)) == found


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ({}, "one entry or more"),
        ({"$or": [{"lang": "en"}, {"year": {"$gtt": 1}}]}, r"Did you mean '\$gt'"),
        ({"year": {"$gt": "2020"}}, "takes a number"),
        ({"lang": ["en"]}, "is compared with a text"),
        ({"lang": {"$in": "en"}}, "takes a list"),
        ({"$nor": []}, "cannot stand in place of a field"),
    ],
)
def test_a_mistake_in_a_filter_is_named_and_removes_nothing(telo, search, written, said):
    find = search()
    with pytest.raises(InvokeError, match=said):
        telo["Drop"].invoke(ids=["a"], metadataFilter=written)
    assert len(find()) == 4


def test_the_filter_applies_before_top_k(search):
    find = search(match="topK: 1\nincludeVectors: true")
    [match] = find(metadataFilter={"year": "2030"})
    assert match == {"id": "c", "score": 0, "metadata": ITEMS[2]["metadata"], "vector": [0, 1]}
    match["metadata"].clear()
    assert ids(find(metadataFilter={"year": "2030"})) == "c"


@pytest.mark.parametrize("bad", [[1, 2, 3], [1, float("nan")], [], [[1, 2]], ["1", "2"]])
def test_a_batch_with_one_bad_vector_writes_nothing(telo, search, bad):
    find = search()
    with pytest.raises(InvokeError):
        telo["Write"].invoke(items=[{"id": "e", "vector": [1, 1]}, {"id": "f", "vector": bad}])
    with pytest.raises(InvokeError):
        find(vector=bad)
    assert ids(find()) == "abcd"


def test_the_entry_that_was_written_longest_ago_goes(telo, search):
    find = search("maxEntries: 4")
    assert ids(find()) == "abcd"
    telo["Write"].invoke(items=[{"id": "a", "vector": [-1, 0]}, {"id": "e", "vector": [1, 0]}])
    assert ids(find()) == "ecda"


def test_removal_takes_what_either_matches(telo, search):
    find = search()
    with pytest.raises(InvokeError, match="needs ids or metadataFilter"):
        telo["Drop"].invoke()
    assert telo["Drop"].invoke(ids=["a", "d", "z"], metadataFilter={"year": {"$gt": 0}}) == {
        "removed": 3
    }
    assert ids(find()) == "c"
