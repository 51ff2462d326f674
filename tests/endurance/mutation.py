"""Seeded damage to trees of dicts and lists, and a tally of what that raises."""

import copy
import random
import re
import sys
import traceback
from contextlib import contextmanager

from telo_jupyter.errors import TeloError, UncodedError


def slots(tree):
    """Each place in `tree`, as its container and its key."""
    if isinstance(tree, dict | list):
        for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
            yield tree, key
            yield from slots(tree[key])


def mutated(tree, chance, values, keys):
    """A copy with one to three changes, made of these values and keys and of its own parts."""
    tree = copy.deepcopy(tree)
    for _ in range(chance.choice([1, 1, 1, 2, 3])):
        if not (places := list(slots(tree))):
            break
        (parent, key), (other, other_key) = chance.choice(places), chance.choice(places)
        value = copy.deepcopy(chance.choice([chance.choice(values)] * 3 + [other[other_key]]))
        match chance.randrange(10):
            case 0:
                del parent[key]
            case 1:
                parent[key] = chance.choice([[parent[key]], {chance.choice(keys): parent[key]}])
            case 2 | 3 if isinstance(parent, dict):
                parent[chance.choice(keys)] = value
            case 2 | 3:
                parent.insert(key, value)
            case _:
                parent[key] = value
    return tree


class Findings(dict):
    """One example for each line that raised something other than a proper `TeloError`."""

    def __init__(self):
        self.passed = self.refused = 0

    def seeds(self, count):
        yield from map(random.Random, range(count))
        print(
            f"\n{count:,} inputs: {self.passed:,} attempts passed, {self.refused:,} were refused."
        )
        assert list(self) == []
        assert self.passed and self.refused

    @contextmanager
    def of(self, example):
        try:
            yield
            self.passed += 1
        except UncodedError as error:
            # The runtime wraps a controller's exception. The tests' controllers raise none.
            if wrapped := re.match(r"(\w+) in ", error.origin):
                self._note(f"{wrapped[1]}: {error.message[:30]}", error, example)
        except TeloError as error:
            assert error._render_traceback_()
            self.refused += 1
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [frame for frame in frames if "telo_jupyter" in frame.filename][-1:] or frames
            where = f"{type(error).__name__} at {last[-1].filename}:{last[-1].lineno}"
            self._note(where, error, example)

    def _note(self, where, error, example):
        if where not in self:
            self[where] = error
            print(f"\nFOUND {where}\n{error!s:.300}\n{example}", file=sys.stderr, flush=True)
