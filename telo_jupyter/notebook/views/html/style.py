"""The look of every output, in one table.

Markup names a style by its class, `telo-NAME`. A live view sends the table once, as a stylesheet.
A saved output carries it inline, since an untrusted notebook drops stylesheets and CSS variables.
For the same reason colours are translucent or mid-toned, so that they suit any theme.
"""

import re

_LINE = "1px solid rgba(128,128,128,.3)"
_TINT = "rgba(128,128,128,.09)"
_NOTE = "margin:6px 0;padding:4px 10px;border-left:3px solid"
_BLUE, _GREEN, _AMBER, _RED, _VIOLET = "#2b88e0", "#2e9b4f", "#c27c0e", "#e5534b", "#b877db"
_ACTIVE = f"1px solid {_BLUE}"
_SIDES = f"border-left:{_ACTIVE};border-right:{_ACTIVE}"
_CARD = "margin:0 0 4px;border-radius:4px"
_BAR = "display:flex;width:56px;height:6px"

STYLES = {
    "root": "line-height:1.5;overflow-wrap:break-word",
    "quiet": "opacity:.7;font-size:.9em",
    "footer": "opacity:.7;font-size:.85em;margin-top:6px",
    "fold": "cursor:pointer;opacity:.7;font-size:.9em",
    "aside": f"margin:4px 0 8px 4px;padding-left:12px;border-left:{_LINE};opacity:.8",
    "warning": f"{_NOTE} {_AMBER};background:rgba(230,150,20,.12)",
    "error": f"{_NOTE} {_RED};background:rgba(229,83,75,.1);white-space:pre-wrap",
    "sources": "margin:8px 0 4px",
    "inline": "display:inline",
    "citation": f"display:inline;cursor:pointer;color:{_BLUE}",
    "passage": f"{_NOTE} rgba(128,128,128,.4);background:{_TINT};white-space:pre-wrap;"
    "font-size:.92em;font-weight:normal;font-style:normal",
    "paragraph": "margin:0 0 8px",
    "paragraph-rtl": "margin:0 0 8px;text-align:right",
    "list-rtl": "text-align:right;padding-left:0;padding-right:2em",
    "quote-rtl": "border-left:0;border-right:5px solid rgba(128,128,128,.3)",
    "spaces": "white-space:pre",
    "listing": f"margin:4px 0 8px;padding:6px 10px;border-radius:4px;background:{_TINT}",
    # nbconvert's page gives <pre> the font of its parent, and JupyterLab breaks it in mid-word.
    "code": "margin:0;white-space:pre-wrap;background:transparent;font-family:Menlo,monospace;"
    "word-break:normal;overflow-wrap:break-word",
    "literal": f"padding:1px 4px;border-radius:3px;background:{_TINT}",
    "scroll": "overflow:auto;max-height:30em",
    "wide": "overflow-x:auto",
    "table": "margin:4px 0 8px;table-layout:auto",
    "left": "text-align:left",
    "right": "text-align:right",
    "track": "display:flex;width:240px;height:6px;background:rgba(128,128,128,.25)",
    "row": "display:flex;align-items:center;gap:10px",
    "blue": f"color:{_BLUE}",
    "green": f"color:{_GREEN}",
    "amber": f"color:{_AMBER}",
    "red": f"color:{_RED}",
    "violet": f"color:{_VIOLET}",
    "model": f"background:{_BLUE}",
    "used": "background:#8b8b8b",
    "bar": f"{_BAR};background:rgba(128,128,128,.25)",
    "split": f"{_BAR};background:{_VIOLET}",
    "header": "display:flex;flex-wrap:wrap;align-items:baseline;column-gap:10px;margin:2px 0 6px",
    "card": f"{_CARD};border:{_LINE}",
    "card-failed": f"{_CARD};border:1px solid rgba(229,83,75,.6)",
    "card-held": f"{_CARD};border:1px solid rgba(214,140,16,.6)",
    "summary": "padding:4px 10px;cursor:pointer;white-space:nowrap",
    "line": "display:inline-flex;align-items:baseline;gap:8px;width:97%",
    "number": "opacity:.7;font-size:.85em",
    "grow": "flex:1;overflow:hidden;text-overflow:ellipsis",
    "flowing": "flex:1;min-width:0;white-space:normal",
    "facts": "flex:auto;opacity:.75;font-size:.85em",
    "meta": "opacity:.75;font-size:.85em;white-space:nowrap",
    "body": "padding:2px 12px 6px 28px",
    "indent": "margin:0 0 4px 20px",
    "call": "background:transparent;padding:0;white-space:inherit",
    "call-line": "display:flex;align-items:baseline;gap:8px",
    "wrapped": "flex:1;min-width:0;white-space:pre-wrap",
    "state": "font-size:.85em;white-space:nowrap",
    "faint": "opacity:.7",
    "printed": f"margin:4px 0;padding-left:10px;border-left:{_LINE}",
    "nested": f"margin:6px 0;padding:0 0 2px 12px;border-left:3px solid {_VIOLET}",
    "gallery": "display:flex;flex-wrap:wrap;column-gap:8px",
    "image": "display:block;max-width:100%;max-height:28em;margin:6px 0;background:#fff",
    "answer": f"margin:8px 0 4px;padding:8px 10px 4px 12px;border-radius:4px;"
    f"border-left:3px solid {_BLUE};background:rgba(43,136,224,.09)",
    "meter": "display:flex;height:6px;border-radius:3px;overflow:hidden;"
    "background:rgba(128,128,128,.2)",
    "lost": f"background:{_RED}",
    "chart": "display:inline-block;vertical-align:top;width:280px;margin:8px 24px 2px 0",
    "estimate": f"margin:2px 0 10px;padding:6px 12px;border-radius:4px;border:{_LINE}",
    "figure": "display:inline-block;vertical-align:top;min-width:130px;margin:0 24px 4px 0",
    "title": "margin:2px 0 6px",
    "label": "width:92px;font-size:.92em;overflow:hidden;text-overflow:ellipsis;white-space:nowrap",
    "gauge": "display:flex;flex:1;height:10px",
    "fill": f"background:{_BLUE};border-radius:2px;opacity:.75",
    "count": "min-width:68px;opacity:.75;font-size:.85em;white-space:nowrap;text-align:right",
    "sample": "margin:8px 0;table-layout:auto;width:100%",
    "cell": "text-align:left;vertical-align:top;padding:4px 8px",
    "clipped": "text-align:left;padding:4px 8px;max-width:0;white-space:nowrap;overflow:hidden;"
    "text-overflow:ellipsis",
    "index": "text-align:right;vertical-align:top;padding:4px 8px;width:1%;white-space:nowrap;"
    "opacity:.7",
    "panels": "display:flex;flex-wrap:wrap;column-gap:28px;margin-top:10px",
    "panel": "max-width:100%",
    "panel-rest": "flex:1;min-width:300px",
    "range": "display:flex;width:160px;height:10px;background:rgba(128,128,128,.2)",
    "band": "background:rgba(43,136,224,.45)",
    "notch": f"min-width:3px;background:{_BLUE}",
    "key": "display:inline-block;width:20px;margin-right:5px;vertical-align:middle",
    "active": f"{_CARD};border:{_ACTIVE};padding:4px 10px",
    "active-top": f"{_SIDES};border-top:{_ACTIVE};border-radius:4px 4px 0 0;padding:4px 10px 1px",
    "active-middle": f"{_SIDES};padding:1px 10px",
    "active-end": f"{_SIDES};border-bottom:{_ACTIVE};border-radius:0 0 4px 4px;padding:0 10px 4px",
}

_LIVE_ONLY = (
    ".telo-live,.telo-live .widget-vbox,.telo-live .widget-htmlmath"
    "{display:block;margin:0;overflow:visible;font-size:inherit;color:inherit}"
    ".telo-live .widget-htmlmath>.widget-htmlmath-content{line-height:1.5}"
    ".telo-live.telo-live{overflow-wrap:break-word;font-size:var(--jp-content-font-size1)}"
    ".telo-pulse{animation:telo-pulse 1.2s ease-in-out infinite}"
    "@keyframes telo-pulse{50%{opacity:.3}}"
    "@media(prefers-reduced-motion){.telo-pulse{animation:none}}"
)
# Text is escaped, quotes included, so only our own markup can match.
_CLASS = re.compile(r'class="telo-([a-z-]+)(?: ([^"]+))?"(?: style="([^"]*)")?')


def stylesheet() -> str:
    # The doubled class outranks the notebook's own rules for tables and code.
    rules = "".join(f".telo-live.telo-live .telo-{name}{{{css}}}" for name, css in STYLES.items())
    return f"<style>{rules}{_LIVE_ONLY}</style>"


def inlined(markup: str) -> str:
    """`markup` with each of our classes replaced by its style."""

    def attributes(match: re.Match[str]) -> str:
        name, others, own = match.groups()
        style = ";".join(filter(None, [STYLES.get(name), own]))
        return (f'class="{others}" ' if others else "") + f'style="{style}"'

    return _CLASS.sub(attributes, markup)


def standalone(markup: str) -> str:
    """`markup` as a whole saved output."""
    return inlined(f'<div class="telo-root telo-output">{markup}</div>')
