"""The index on disk: one SQLite database, with FTS5 for keywords and sqlite-vec for vectors."""

import json
import math
from array import array
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import apsw
import sqlite_vec

from telo_jupyter.modules.docs import ranking
from telo_jupyter.modules.docs.reading.documents import Document, Section, digest_of
from telo_jupyter.modules.docs.reading.splitting import searched_text
from telo_jupyter.plugin import Json, compact_json

#: It is part of each file's name, so releases that differ in it never share a file.
VERSION = 1

# Passages that say the same share a row of `texts`, whose id is that of their words and vector.
_TABLES = """
CREATE TABLE complete (documents TEXT);
CREATE TABLE documents (key TEXT PRIMARY KEY, source TEXT, fault TEXT);
CREATE TABLE passages (document TEXT, position INT, text_id INT, passage TEXT);
CREATE INDEX passages_by_document ON passages (document);
CREATE INDEX passages_by_text ON passages (text_id);
CREATE TABLE texts (id INTEGER PRIMARY KEY, digest TEXT UNIQUE, text TEXT, has_vector INT);
CREATE INDEX texts_to_embed ON texts (id) WHERE NOT has_vector;
CREATE VIRTUAL TABLE words USING fts5 (
    text, content = '', tokenize = 'porter unicode61 remove_diacritics 2'
);
CREATE VIRTUAL TABLE vectors USING vec0 (vector float[{dimensions}], chunk_size = 256);
PRAGMA user_version = {version};
"""


class Store:
    """Each method that writes is one transaction, so a kill loses none that has returned."""

    def __init__(self, path: Path | None, dimensions: int) -> None:
        """With no path it is temporary."""
        self._database = _connect(str(path or ""), apsw.SQLITE_OPEN_READWRITE)
        try:
            self._database.pragma("secure_delete", True)
            if not self._database.pragma("user_version"):
                with self._database:
                    self._rows(_TABLES.format(dimensions=dimensions, version=VERSION))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._database.close()

    def is_complete(self, digest: str) -> bool:
        """Whether it holds the documents with this digest, and no others."""
        return self._rows("SELECT documents FROM complete") == [(digest,)]

    def keep_only(self, keys: set[str]) -> set[str]:
        """Drops the other documents, and gives the keys that it has. Vectors stay for now."""
        stored = {key for (key,) in self._rows("SELECT key FROM documents")}
        with self._database:
            self._rows("DELETE FROM complete")
            for key in stored - keys:
                self._rows("DELETE FROM passages WHERE document = ?", key)
                self._rows("DELETE FROM documents WHERE key = ?", key)
        return stored & keys

    def add(self, documents: Iterable[tuple[Document, list[Section], str | None]]) -> None:
        """Each with its passages, and what could not be read of it."""
        with self._database:
            for document, passages, fault in documents:
                key, source = document.key, document.source
                self._rows("INSERT INTO documents VALUES (?, ?, ?)", key, source, fault)
                for position, passage in enumerate(passages):
                    text_id = self._id_of(searched_text(passage))
                    values = key, position, text_id, compact_json(_shown(passage, source))
                    self._rows("INSERT INTO passages VALUES (?, ?, ?, ?)", *values)

    def borrow_vectors(self, path: Path) -> None:
        """From another index of the same model. One that is damaged or busy lends none."""
        with suppress(apsw.Error):
            other = _connect(str(path), apsw.SQLITE_OPEN_READONLY)
            lookup = """
                SELECT vector FROM texts JOIN vectors ON vectors.rowid = id
                WHERE digest = ? AND has_vector
            """
            try:
                with self._database, other:
                    for text_id, digest in self._rows(
                        "SELECT id, digest FROM texts WHERE NOT has_vector"
                    ):
                        if vector := other.execute(lookup, (digest,)).get:
                            self._put_vector(text_id, vector)
            finally:
                other.close()

    def drop_unused_texts(self) -> None:
        unused = "SELECT id, text FROM texts WHERE id NOT IN (SELECT text_id FROM passages)"
        with self._database:
            for text_id, text in self._rows(unused):
                forget = "INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)"
                self._rows(forget, text_id, ranking.as_words(text))
                self._rows("DELETE FROM vectors WHERE rowid = ?", text_id)
                self._rows("DELETE FROM texts WHERE id = ?", text_id)

    def count_to_embed(self) -> int:
        return int(self._rows("SELECT count(*) FROM texts WHERE NOT has_vector")[0][0])

    def to_embed(self, most: int) -> dict[int, str]:
        return dict(self._rows("SELECT id, text FROM texts WHERE NOT has_vector LIMIT ?", most))

    def put_vectors(self, text_ids: Iterable[int], vectors: Iterable[Sequence[float]]) -> None:
        with self._database:
            for text_id, vector in zip(text_ids, vectors, strict=True):
                self._put_vector(text_id, _unit(vector))

    def mark_complete(self, digest: str) -> None:
        self._rows("INSERT INTO complete VALUES (?)", digest)

    def faults(self) -> list[str]:
        rows = self._rows("SELECT fault FROM documents WHERE fault NOT NULL ORDER BY source")
        return [fault for (fault,) in rows]

    def search(self, query: str, vector: Sequence[float], most: int) -> list[Json]:
        count, point = max(most, ranking.CANDIDATES), _unit(vector)
        nearest = "SELECT rowid, distance FROM vectors WHERE vector MATCH ? AND k = ?"
        distances = dict(self._rows(nearest, point, count))
        if not distances:
            return []
        by_keywords = {}
        if keywords := ranking.keyword_query(query):
            best = "SELECT rowid, -bm25(words) AS score FROM words (?) ORDER BY score DESC LIMIT ?"
            by_keywords = dict(self._rows(best, keywords, count))
        for text_id in by_keywords.keys() - distances.keys():
            one = "SELECT vec_distance_l2(vector, ?) FROM vectors WHERE rowid = ?"
            [(distances[text_id],)] = self._rows(one, point, text_id)
        cosines = {text_id: 1 - distance**2 / 2 for text_id, distance in distances.items()}
        return self._passages(ranking.fused(by_keywords, cosines), most)

    def _passages(self, scores: dict[int, float], most: int) -> list[Json]:
        """Ties go by name and place, so that the order of indexing has no say."""
        best = """
            SELECT passage, value FROM json_each(?) AS scores
            JOIN passages ON text_id = CAST(scores.key AS INT)
            JOIN documents ON documents.key = document
            ORDER BY value DESC, source, position LIMIT ?
        """
        rounded = json.dumps({text_id: round(score, 4) for text_id, score in scores.items()})
        return [
            json.loads(each) | {"score": score} for each, score in self._rows(best, rounded, most)
        ]

    def _id_of(self, text: str) -> int:
        digest = digest_of(text)
        if known := self._rows("SELECT id FROM texts WHERE digest = ?", digest):
            return int(known[0][0])
        self._rows("INSERT INTO texts VALUES (NULL, ?, ?, 0)", digest, text)
        text_id = self._database.last_insert_rowid()
        self._rows("INSERT INTO words (rowid, text) VALUES (?, ?)", text_id, ranking.as_words(text))
        return text_id

    def _put_vector(self, text_id: int, vector: bytes) -> None:
        self._rows("INSERT INTO vectors (rowid, vector) VALUES (?, ?)", text_id, vector)
        self._rows("UPDATE texts SET has_vector = 1 WHERE id = ?", text_id)

    def _rows(self, statement: str, *values: Any) -> list[Any]:
        return self._database.execute(statement, values).fetchall()


def _connect(path: str, flags: int) -> apsw.Connection:
    database = apsw.Connection(path, flags)
    database.set_busy_timeout(60_000)
    database.enable_load_extension(True)
    database.load_extension(sqlite_vec.loadable_path())
    return database


def _unit(vector: Sequence[float]) -> bytes:
    """At a length of 1, the nearest vector is that with the highest cosine."""
    length = math.hypot(*vector) or 1
    return array("f", [number / length for number in vector]).tobytes()


def _shown(passage: Section, source: str) -> Json:
    details = {"page": passage.page, "metadata": passage.metadata}
    return {"text": passage.text, "source": source} | {k: v for k, v in details.items() if v}
