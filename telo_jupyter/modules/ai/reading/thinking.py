"""Reasoning that a server left in the text, between tags such as `<think>` and `</think>`."""

import re

from telo_jupyter.plugin import Json

_TAGS = {
    **{
        f"<{name}>": f"</{name}>"
        for name in ("think", "thinking", "thought", "reasoning", "seed:think", "mm:think")
    },
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|><|start|>assistant<|channel|>final<|message|>",
}
_ANY_TAG = re.compile("|".join(map(re.escape, [*_TAGS, *_TAGS.values()])))


def ends_in_code(text: str) -> bool:
    """Whether what follows `text` is inside a Markdown fence, or code that began on its line."""
    return text.count("```") % 2 == 1 or text.rpartition("\n")[2].count("`") % 2 == 1


def split_unopened(text: str) -> tuple[str, str] | None:
    """The reasoning and the answer, where a chat template put the opening tag in the prompt."""
    tag = _ANY_TAG.search(text)
    if not tag or tag[0] in _TAGS:
        return None
    before, after = text[: tag.start()], text[tag.end() :]
    line = before.rpartition("\n")[2]
    is_quoted = ends_in_code(before) or line.count('"') % 2 == 1
    is_a_word = line.endswith((" ", "'", "(")) and not after.startswith("\n")
    return None if is_quoted or is_a_word else (before.strip(), after.lstrip())


class ThinkTags:
    """Turns the tagged start of an answer into reasoning. Other deltas pass on as they were cut."""

    def __init__(self) -> None:
        self._held: list[str] = []
        self._closing_tag = ""
        self._has_reasoned = False
        self._skips_space = False
        self._is_answering = False

    def feed(self, part: Json) -> list[Json]:
        if part["type"] == "reasoning-delta":
            self._has_reasoned = True
            return [part]
        if part["type"] != "text-delta":
            return [*self.flush(), part]
        return [part] if self._is_answering else self._read(part["delta"])

    def flush(self) -> list[Json]:
        held, self._held = self._held, []
        if self._closing_tag:
            return _reasoning("".join(held).rstrip())
        return [{"type": "text-delta", "delta": delta} for delta in held]

    def _read(self, delta: str) -> list[Json]:
        if self._skips_space:
            if not (delta := delta.lstrip()):
                return []
            self._skips_space = False
        self._held.append(delta)
        text = "".join(self._held)
        return self._think(text) if self._closing_tag else self._begin(text)

    def _begin(self, text: str) -> list[Json]:
        start = text.lstrip()
        for opening, closing in _TAGS.items():
            if start.startswith(opening):
                return self._go_on(start.removeprefix(opening), closing)
        if not self._has_reasoned and (split := split_unopened(text)):
            return _reasoning(split[0]) + self._go_on(split[1])
        tags = [*_TAGS, *_TAGS.values()]
        if len(self._held) < 100 and any(tag.startswith(start) for tag in tags):
            return []
        self._is_answering = True
        return self.flush()

    def _think(self, text: str) -> list[Json]:
        thought, tag, rest = text.partition(self._closing_tag)
        if tag:
            return _reasoning(thought.rstrip()) + self._go_on(rest)
        ready = without_half_a_tag(text, [self._closing_tag]).rstrip()
        self._held = [text[len(ready) :]]
        return _reasoning(ready)

    def _go_on(self, rest: str, closing_tag: str = "") -> list[Json]:
        """After a tag."""
        self._held, self._closing_tag = [], closing_tag
        self._has_reasoned = self._skips_space = True
        return self._read(rest)


def without_half_a_tag(text: str, tags: list[str]) -> str:
    """`text`, less an end that the next delta may make into one of the tags."""
    end = len(text)
    for tag in tags:
        at = max(0, len(text) - len(tag))
        while (at := text.find(tag[0], at)) >= 0:
            if tag.startswith(text[at:]):
                end = min(end, at)
            at += 1
    return text[:end]


def _reasoning(text: str) -> list[Json]:
    return [{"type": "reasoning-delta", "delta": text}] if text else []
