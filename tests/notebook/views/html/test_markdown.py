import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from telo_jupyter.notebook.views.html.markdown import (
    LONGEST_MARKDOWN,
    GrowingMarkdown,
    code_html,
    rendered,
)

TAGS = {"p", "br", "hr", "em", "strong", "s", "a", "code", "pre", "div", "span", "blockquote"}
TAGS |= {"ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td"}
TAGS |= {f"h{level}" for level in range(1, 7)}
FRAGMENTS = [
    *["<script>go()</script>", "<img src=x onerror=go()>", "<style>", "&lt;", '"', "'", "&#36;"],
    *["![a](http://h/a.png)", "[a](javascript:go())", "[a](data:text/html,x)", "[a](/files/x)"],
    *['[a](http://h/"onclick="go())', "<http://h/>", "[a]: http://h/", "![a]", "](", "[", "!"],
    *["$", "$$", r"\(", r"\)", r"\[", r"\]", "\\", r"\begin{align}", r"\end{align}", "x"],
    *[r"\href{http://h/}{x}", r"\style{background:url(h)}{x}", r"\require{html}", r"\def\a{b}"],
    *["`", "```", '```py"><b ', "\n", "\n\n", " ", "| a |\n|-|\n", "- ", "> ", "*", "\x1b[2J"],
]


class Page(HTMLParser):
    """What a browser finds in some HTML."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.texts, self.scanned, self._in_code = [], [], [], 0
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        self._in_code += tag in ("pre", "code")

    def handle_endtag(self, tag):
        self._in_code -= tag in ("pre", "code")

    def handle_data(self, data):
        self.texts.append(data)
        if not self._in_code:
            self.scanned.append(data)

    @property
    def formulas(self):
        """The texts in which MathJax would look for a formula."""
        return [text for text in self.scanned if len(text) > 1 and re.search(r"[$\\]", text)]

    @property
    def words(self):
        return " ".join(self.texts).split()

    def count(self, tag):
        return sum(name == tag for name, _ in self.elements)


@settings(max_examples=400)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join))
def test_no_text_gives_a_script_a_request_or_an_unknown_macro(text):
    page = Page(rendered(text))
    for tag, attributes in page.elements:
        assert tag in TAGS
        assert set(attributes) <= {"class", "href", "target", "rel", "start", "dir"}
        assert attributes.get("href", "http://").startswith("http://")
    for formula in page.formulas:
        macros = re.findall(r"\\([a-z]+|.)", formula, re.DOTALL)
        assert not {"href", "style", "require", "def"} & set(macros)
    assert "\x1b" not in "".join(page.texts)


@pytest.mark.parametrize(
    ("text", "formulas"),
    [
        ("It costs $5 and $6.", []),
        ("From $5-$6, or US$7 to 8$.", []),
        ("Set $HOME/$USER first.", []),
        ("It is $5 a month, billed in US$.", []),
        ("That is $8, or 8$.", []),
        ("Between $5 … US$", []),
        ("价格是$5，单位是$。", []),
        ("Cheap ($$) or dear ($$), $$ to $$$, and $$ or $$.", []),
        ("Run echo $$ and then kill $$.", []),
        ("$$ means cheap\nand so does $$", []),
        ("Use df$a and df$b, df$a+df$b or x[[1]]$a*f(y)$b.", []),
        ('Try $foo$bar, ${a}${b}, "$x"."$y" and $(pwd)/$(date).', []),
        ("It is 5 m$^2$, or $2x + 1$.", [r"\(^2\)", r"\(2x + 1\)"]),
        ("In $O(n log n)$ for $a, b$ and $5$.", [r"\(O(n log n)\)", r"\(a, b\)", r"\(5\)"]),
        ("设$x$为 $$ y = mx + b $$", [r"\(x\)", r"\[ y = mx + b \]"]),
        ("`$a$` and \\$b\\$", []),
        (r"As in \[1\].", []),
        ("Pay $5 if $x_1 < y_1$.", [r"\(x_1 < y_1\)"]),
        ("The $n$th of $2^n$.", [r"\(n\)", r"\(2^n\)"]),
        (r"So \( a*b*c \) holds.", [r"\( a*b*c \)"]),
        (r"$$\frac{1}{2}$$", [r"\[\frac{1}{2}\]"]),
        ("So:\n\\[\na\n- b\n=\nc\n\\]", ["\\[\na\n- b\n=\nc\n\\]"]),
        ("\\begin{align}\na \\\\[2pt] b\n\\end{align}", None),
    ],
)
def test_what_counts_as_maths(text, formulas):
    assert Page(rendered(text)).formulas == ([f"\\[{text}\\]"] if formulas is None else formulas)


def test_a_formula_that_could_link_is_shown_as_code():
    assert r'<code class="telo-literal" dir="ltr">\href{http://h/}{x}</code>' in rendered(
        r"$\href{http://h/}{x}$"
    )


def test_an_image_becomes_a_link_that_names_it():
    page = Page(rendered("![a plot](https://h/a.png)"))
    assert page.words == ["[image:", "a", "plot]"]
    assert page.elements[1][1]["href"] == "https://h/a.png"


def test_code_is_highlighted_and_keeps_its_text():
    code = '\nif a < 1:\n    say("$x$")'
    html = code_html(code, "python")
    assert '<span class="k">if</span>' in html
    # A browser drops the line break that follows <pre>.
    assert "".join(Page(html).texts) == "\n" + code
    assert "<span" not in code_html(code, "no-such-language")


LONG = {
    "paragraphs": "".join(f"Paragraph w{n} is **here**.\r\n\r\n" for n in range(900)),
    "one paragraph": "".join(f"w{n} " for n in range(5000)),
    "list": "".join(f"{n}. item w{n}\n" for n in range(1, 1500)),
    "code": "Intro\n```python\n" + "".join(f"# w{n}\n\n" for n in range(2500)) + "```\nAfter",
    "table": "| a | b |\n|---|---|\n" + "".join(f"| w{n} | x |\n" for n in range(1500)),
}


@pytest.mark.parametrize("kind", LONG)
def test_a_long_text_loses_nothing_and_keeps_its_structure(kind):
    text, growing, before = LONG[kind], GrowingMarkdown(), [""]
    for end in range(0, len(text) + 211, 211):
        blocks = growing.blocks(text[:end])
        assert blocks[: len(before) - 1] == before[:-1]
        assert len(blocks[-1]) < 10_000
        before = blocks
    for page in Page("".join(before)), Page(rendered(text)):
        assert re.findall(r"w\d+", " ".join(page.words)) == re.findall(r"w\d+", text)
        assert not {"|", "```", "**here**.", "\ufffd"} & set(page.words)
        assert page.count("h1") == 0
        assert page.count("li") == (1499 if kind == "list" else 0)
        assert page.count("td") == (3000 if kind == "table" else 0)
    assert kind != "code" or "After" in Page("".join(before)).scanned


def test_a_text_that_starts_again_replaces_the_old_one():
    growing = GrowingMarkdown()
    growing.blocks(LONG["paragraphs"])
    assert Page("".join(growing.blocks("Anew"))).words == ["Anew"]


@pytest.mark.parametrize(
    "unit",
    ["[", "![a](", "*a _", "> ", "- ", "`a``", "$a ", "\\(", "$$\n", "\n", "|-", "<", "# a\n"],
)
def test_odd_markdown_gives_output_in_proportion(unit):
    text = unit * (13_000 // len(unit))
    assert len(rendered(text)) < 40 * len(text)


def test_a_table_is_not_padded_to_thousands_of_cells():
    assert "<td" not in rendered("|a" * 500 + "\n" + "|-" * 500 + "\n" + "x\n" * 500)


def test_a_huge_answer_is_saved_whole_and_shown_live_in_part():
    text = "word " * 2_000_000 + "<END>"
    saved = rendered(text)
    assert saved.count("word") == 2_000_000
    assert "&lt;END&gt;" in saved
    live = "".join(GrowingMarkdown().blocks(text))
    assert len(live) < 2 * LONGEST_MARKDOWN
    assert "&lt;END&gt;" in live


def test_deep_nesting_loses_no_text():
    assert "bottom" in rendered("> " * 100 + "bottom")


def table_cells(row):
    html = rendered(f"| a | b |\n|---|---|\n{row}")
    return ["".join(Page(cell).texts) for cell in re.findall(r"<td.*?</td>", html)]


@pytest.mark.parametrize(
    ("row", "cells"),
    [
        ("| `a || b` | or |", ["a || b", "or"]),
        (r"| `a \| b` | or |", ["a | b", "or"]),
        (r"| $P(A|B)$ | $\|x\|$ |", [r"\(P(A|B)\)", r"\(\|x\|\)"]),
        (r"| \(|x|\) | size |", [r"\(|x|\)", "size"]),
        ("| ` | ` |", ["`", "`"]),
        ("|$5|6$|", ["$5", "6$"]),
        ("| pipe | ls | wc |", ["pipe", "ls | wc"]),
    ],
)
def test_a_cell_loses_nothing_to_a_pipe(row, cells):
    assert table_cells(row) == cells


def test_a_line_break_is_the_only_html_and_only_in_a_cell():
    assert table_cells("| a<br>b<BR />c | `<br>` <b>d</b> |") == ["abc", "<br> <b>d</b>"]
    assert Page(rendered("|a<br>b|\n|-|")).count("br") == 1
    assert Page(rendered("a<br>b")).words == ["a<br>b"]


def test_a_block_runs_the_way_that_most_of_its_words_do():
    text = "Python היא שפה `a b c d`\n\nSay שלום to them\n\n- אחת\n\n> שתיים\n\n|שם|\n|-|"
    elements = Page(rendered(text)).elements
    turned = [tag for tag, attributes in elements if attributes.get("dir") == "rtl"]
    assert turned == ["p", "ul", "blockquote", "p", "div"]
    assert dict(elements)["code"]["dir"] == "ltr"


@pytest.mark.parametrize(
    "code",
    [
        "# keep a total\nclass Till:\n    def __init__(self):\n\n        self.n = a*b*c",
        "import os\n\n# list them\nnames = os.listdir()\nprint(names)",
        "# the mean\nm <- mean(df$a)",
        "function twice(x) {\n  return 2*x;\n}",
    ],
)
def test_code_without_a_fence_is_a_block_of_code(code):
    page = Page(rendered(f"Like this:\n{code}\nThat is all.\n\n# Next"))
    assert code in "".join(page.texts)
    assert " ".join(page.scanned).split() == ["Like", "this:", "That", "is", "all.", "Next"]
    assert (page.count("pre"), page.count("h1")) == (1, 1)


@pytest.mark.parametrize(
    "text",
    [
        "# Title\nSome words.",
        "# Title\n\nx = 5\ny = 6",
        "f(x) = 2 (a line)\ng(x) = 3 (another)",
        "import duties rose\nfor people in towns and cities:",
        "- one\n  print(a)\n  print(b)",
    ],
)
def test_prose_is_not_taken_for_code(text):
    assert Page(rendered(text)).count("pre") == 0


def test_code_amid_prose_keeps_its_marks_and_its_indentation():
    code = "Use __init__, a*b*c, a * b * c, x**2 + y**2, f(*args, **kwargs), *.py or src/**/*.js"
    assert "".join(Page(rendered(code)).texts).strip() == code
    assert "\n    port: 80" in "".join(Page(rendered("server:\n    port: 80")).texts)
    page = Page(rendered("**N**ational, *so* **a*b** and __two words__"))
    assert (page.count("strong"), page.count("em")) == (3, 1)


@pytest.mark.parametrize("frame", ["{}", "See:\n{}\nDone", "```\na\n{}\n```", "- a\n  ```\n  {}"])
@pytest.mark.parametrize("length", [30_000, 300_000])
def test_a_very_long_line_stays_whole(frame, length):
    line = "x" * length
    assert any(line in text for text in Page(rendered(frame.format(line))).texts)
