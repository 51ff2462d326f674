"""Finds formulas in Markdown, and hands the harmless ones to the notebook's MathJax."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from telo_jupyter.notebook.views.html.markup import code, literal

if TYPE_CHECKING:
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_inline import StateInline

# Other macros can link, load a script, set CSS or redefine the page's maths.
_MACROS = frozenset(
    """alpha beta gamma delta epsilon varepsilon zeta eta theta vartheta iota kappa varkappa lambda
    mu nu xi omicron pi varpi rho varrho sigma varsigma tau upsilon phi varphi chi psi omega Gamma
    Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega aleph beth ell hbar imath jmath Re Im wp
    partial nabla infty emptyset varnothing forall exists nexists neg lnot top bot angle triangle
    square blacksquare Box prime dagger ddagger checkmark degree S
    frac dfrac tfrac cfrac binom dbinom tbinom choose over atop sqrt sum prod coprod int iint iiint
    oint bigcup bigcap bigoplus bigotimes bigodot bigsqcup bigvee bigwedge limits nolimits
    lim limsup liminf sup inf max min arg det dim exp gcd hom ker lg ln log deg Pr sin cos tan cot
    sec csc arcsin arccos arctan sinh cosh tanh coth mod bmod pmod operatorname
    pm mp times div cdot ast star circ bullet oplus ominus otimes oslash odot cap cup sqcap sqcup
    uplus vee wedge lor land setminus smallsetminus backslash diamond ltimes rtimes intercal
    le leq ge geq leqslant geqslant ne neq lt gt ll gg lesssim gtrsim nleq ngeq equiv sim nsim
    simeq approx cong asymp doteq triangleq coloneqq propto prec succ preceq succeq subset supset
    subseteq supseteq subsetneq supsetneq nsubseteq sqsubseteq in ni notin not mid nmid parallel
    perp models vdash dashv vDash therefore because colon
    to gets mapsto longmapsto implies impliedby iff leftarrow rightarrow leftrightarrow Leftarrow
    Rightarrow Leftrightarrow longleftarrow longrightarrow longleftrightarrow Longleftarrow
    Longrightarrow Longleftrightarrow uparrow downarrow Uparrow Downarrow updownarrow nearrow
    searrow nwarrow swarrow hookrightarrow rightleftharpoons leadsto xrightarrow xleftarrow
    left right middle big Big bigg Bigg bigl bigr Bigl Bigr biggl biggr Biggl Biggr langle rangle
    lfloor rfloor lceil rceil lbrace rbrace lbrack rbrack vert Vert lvert rvert lVert rVert
    dots ldots cdots vdots ddots dotsc dotsb hat widehat tilde widetilde bar vec dot ddot check
    breve acute grave overline underline overbrace underbrace overrightarrow overleftarrow overset
    underset stackrel substack boxed cancel phantom vphantom
    text textbf textit textrm textsf texttt mbox mathrm mathbf mathit mathsf mathtt mathbb mathcal
    mathfrak mathscr mathop mathbin mathrel boldsymbol pmb rm bf it cal displaystyle textstyle
    scriptstyle small large Large quad qquad enspace space hspace begin end hline cr tag notag
    nonumber ce LaTeX TeX""".split()  # noqa: SIM905
)
_MACRO = re.compile(r"\\([a-zA-Z]+|.)", re.DOTALL)
_LONGEST = 4000

_INLINE = re.compile(
    r"""(?<!\$)\$\$(?P<dollars>(?:\\.|[^$\\`]){1,4000})\$\$(?!\$)
    # As in Pandoc, no space inside the dollars and no digit after them, which leaves prices alone.
    # A dollar that ends a name, as in `US$7` or `df$a`, opens only the likes of `m$^2$`.
    | (?:(?<![A-Za-z0-9_)\]$])|(?=\$[_^\\]))\$(?P<dollar>(?!\s)(?:\\.|[^$\\`]){1,1000})
    # One that starts a name, as in `$HOME/$USER`, closes nothing.
      (?<![\s(\[])\$(?![\d{])(?!(?<=[/:;,.="'-]\$)[\w(?@\#])
    | \\\((?P<round>(?:\\[^()]|[^\\]){1,1000})\\\)
    # `\[1\]` is an escaped citation.
    | \\\[(?![\w,-]*\\\])(?P<square>(?:\\[^\[\]]|[^\\]){1,4000})\\\]""",
    re.VERBOSE | re.DOTALL,
)
_SURELY_TEX = re.compile(r"\\[A-Za-z|{]|\^|_\{|^_")
_PROSE = re.compile(
    # A word with no operator before it, a script that formulas do not use, or a currency.
    r"""[\w.;:!?…)"]\s+\(?(?!(?:d[a-z]|ln|log|exp|sin|cos|tan|mod|min|max)\b)[^\W\d_]{2}
    | ,\s+[a-z]{2,}\s | [\u0400-\u1cff\u3000-\ud7ff\uff00-\uffef]
    | ^\d.*\b(?:US|CA|AU|NZ|HK|NT|MX|SG)$""",
    re.VERBOSE,
)
# What follows the second dollar of `$foo$bar`, but not of `$n$th`.
_NAME = re.compile(r"(?!(?:th|st|nd|rd|s)\b)[A-Za-z_]")
_OPERATOR = re.compile(r"[=+<>*/_]")
_OPENER = re.compile(r"\$\$|\\\[|\\begin\{((?:equation|align|gather|multline)\*?)\}")


def formula_at(source: str, start: int, end: int) -> re.Match[str] | None:
    """Dollars also stand for money, and for variables in a shell, R or PHP."""
    match = _INLINE.match(source, start, end)
    if match and match["dollars"] and not _is_displayed_formula(match["dollars"]):
        return None
    tex = match["dollar"] if match else None
    if match and tex and not _SURELY_TEX.search(tex):
        return None if _PROSE.search(tex) or _NAME.match(source, match.end(), end) else match
    return match


def _is_displayed_formula(tex: str) -> bool:
    """Not what stands between two price ratings, as in `$$ or $$`."""
    if _SURELY_TEX.search(tex):
        return True
    has_no_words = re.search(r"\w", tex) and not re.search(r"[^\W\d]{2}", tex)
    return bool(has_no_words or _OPERATOR.search(tex)) and not _PROSE.search(tex)


def inline_rule(state: StateInline, silent: bool) -> bool:
    match = formula_at(state.src, state.pos, state.posMax)
    if not match or not match.lastgroup:
        return False
    if not silent:
        token = state.push("maths", "", 0)
        token.content = match[match.lastgroup]
        token.block = match.lastgroup in ("dollars", "square")
    state.pos = match.end()
    return True


def block_rule(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """A formula on lines of its own, where `-` or `=` must not start a list or a heading."""

    def line(number: int) -> str:
        return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].strip()

    opener = _OPENER.match(line(first))
    if not opener or state.is_code_block(first):
        return False
    closer = {"$$": "$$", "\\[": "\\]"}.get(opener[0], f"\\end{{{opener[1]}}}")
    lines: list[str] = []
    for number in range(first, min(end, first + 60)):
        lines.append(line(number)[opener.end() if number == first else 0 :])
        if closer in lines[-1] or (number > first and not lines[-1]):
            break
    body, closed, after = "\n".join(lines).partition(closer)
    if not closed or after or (len(lines) == 1 and not opener[1]):
        return False
    if opener[0] == "$$" and lines[0] and not _is_displayed_formula(body):
        return False
    if not silent:
        token = state.push("maths", "", 0)
        token.content = f"{opener[0]}{body}{closer}" if opener[1] else body
        token.block = True
        token.map = [first, first + len(lines)]
        state.line = first + len(lines)
    return True


def formula(tex: str, *, display: bool) -> str:
    """`tex` for MathJax to typeset, or as code if it could do more than that."""
    if not _is_harmless(tex):
        return code(tex)
    opener, closer = ("\\[", "\\]") if display else ("\\(", "\\)")
    return f'<span dir="ltr">{opener}{literal(tex)}{closer}</span>'


def _is_harmless(tex: str) -> bool:
    names = _MACRO.findall(tex)
    known = all(name in _MACROS if name.isalpha() else name not in "()[]" for name in names)
    return known and len(tex) <= _LONGEST
