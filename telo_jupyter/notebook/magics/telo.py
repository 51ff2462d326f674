"""Declare resources in Telo's YAML, and look after them.

%%telo              declare the cell's documents; a name that exists is replaced
%telo list          what is declared, and what refers to what
%telo show NAME     a resource as it was declared, or the fields of a kind
%telo remove NAME   forget a resource, and stop it
%telo load FILE     declare what a manifest file holds
%telo run [NAME]    run a sequence, or the application's targets
%telo export FILE [--force]
                    write the application as one manifest, with no secret in it
%telo record FILE [--mode auto|replay|refresh]
                    keep answers in a file and answer from it; `%telo record off` ends it
%telo last          the latest answer, run or batch, also one that was cut short
%telo usage         calls, tokens and estimated cost so far, by model
%telo cache [clear] show or empty the cache of batches' answers
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from IPython.display import display

from telo_jupyter.api.application import read_manifest
from telo_jupyter.calls import cache_store
from telo_jupyter.errors import TeloError, counted, did_you_mean, printable
from telo_jupyter.manifest.source import Source
from telo_jupyter.notebook import latest
from telo_jupyter.notebook.magics.context import MagicContext, Output, warn
from telo_jupyter.notebook.syntax import Syntax, usage_error
from telo_jupyter.notebook.views import live
from telo_jupyter.notebook.views.html import markdown, tables
from telo_jupyter.notebook.views.usage import usage_table
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.system import indexes
from telo_jupyter.plugin.system.folders import is_cache_on
from telo_jupyter.runtime.compile import kinds
from telo_jupyter.runtime.compile.application import TARGETS_KEY
from telo_jupyter.runtime.execute.threads.progress import run_with_view
from telo_jupyter.secrets.excerpts import document_text

_FILE_NAME = re.compile(r"""(?![-—–])[^\s"'$={}]+\.\w+""")


def run(text: str, cell: str | None, context: MagicContext) -> Any:
    if cell is None:
        return _command(text, context)
    if text.strip() and not text.lstrip().startswith("#"):
        raise usage_error(
            "%%telo takes nothing on its line. For a command, write one %: %telo list"
        )
    return _declare(Source(cell, Path.cwd(), first_line=2), context)


def _command(line: str, context: MagicContext) -> Any:
    name, _, rest = re.sub(r"(^|\s)#\s.*", "", line).strip().partition(" ")
    if name.startswith("["):
        # IPython takes telo["Name"] for this magic while there is no such variable.
        raise usage_error(
            "The variable telo is not defined. First run:\n"
            "from telo_jupyter import current\ntelo = current()"
        )
    if name and name not in COMMANDS:
        hint = did_you_mean(name, COMMANDS) or f" Its commands are {', '.join(COMMANDS)}."
        raise usage_error(
            f"%telo has no command '{name}'.{hint}\nTo declare, start a cell with %%telo."
        )
    return COMMANDS[name or "list"](rest.strip(), context)


def _table(headers: list[str], rows: list[list[str]]) -> Output:
    return Output(tables.table_html(headers, rows), tables.table_plain(headers, rows))


def _message(text: str) -> Output:
    return Output(None, printable(text))


def _path(text: str, usage: str) -> Path:
    """A path in quotes, one that exists, or one word with an extension. The rest are mistakes."""
    if quoted := re.fullmatch(r"""(["'])((?:(?!\1).)+)\1""", text):
        return Path(quoted[2]).expanduser()
    if not text:
        raise usage_error(f"Write %telo {usage}")
    path = Path(text).expanduser()
    if _FILE_NAME.fullmatch(text) or path.is_file():
        return path
    known = re.findall(r"--\w+|off$", usage)
    hint = next(filter(None, (did_you_mean(word, known) for word in text.split())), "")
    raise usage_error(
        f"'{text}' is not taken for a file's name.{hint}\nWrite %telo {usage}\n"
        "Put a name that has spaces or no extension in quotes."
    )


def _declare(source: Source, context: MagicContext) -> Output:
    report = context.telo.runtime.declare(source)
    for warning in report.warnings:
        warn(f"Warning: {warning}")
    if not report.declared:
        raise usage_error(
            "There is no document here. One starts with a line such as 'kind: Ai.Text'."
        )
    # Whether a name was new is left out: it would differ between a rerun cell and a fresh kernel.
    return _overview([(each.name, each.kind) for each in report.declared], context)


def _overview(declared: list[tuple[str, str]], context: MagicContext) -> Output:
    uses = context.telo.runtime.uses
    rows = [[name, kind, ", ".join(uses(name))] for name, kind in declared]
    if any(row[2] for row in rows):
        return _table(["Name", "Kind", "Uses"], rows)
    return _table(["Name", "Kind"], [row[:2] for row in rows])


def _list(rest: str, context: MagicContext) -> Output:
    if rest:
        raise usage_error("%telo list takes nothing more. For one resource: %telo show NAME")
    unit = context.telo.runtime.program.unit
    documents = [*unit.definitions.items(), *unit.resources.items()]
    if not documents:
        return _message("Nothing is declared yet. Run a %%telo cell.")
    uses = {name: _uses(name, document.fields, context) for name, document in documents}
    users: dict[str, list[str]] = {}
    for name, document in documents:
        for used in [*uses[name], document.fields["kind"]]:
            users.setdefault(used, []).append(name)
    for target in context.telo.runtime.uses(TARGETS_KEY):
        users.setdefault(target, []).append("targets")
    rows = []
    for name, document in documents:
        used_by = users.get(name if name in unit.resources else f"Self.{name}", [])
        rows.append([name, document.fields["kind"], ", ".join(uses[name]), ", ".join(used_by)])
    return _table(["Name", "Kind", "Uses", "Used by"], rows)


def _uses(name: str, fields: Json, context: MagicContext) -> list[str]:
    """The resources that it refers to, the kind that it extends, and the functions it calls."""
    runtime = context.telo.runtime
    if name not in runtime.program.unit.resources:
        return [fields["extends"]] if isinstance(fields.get("extends"), str) else []
    functions = []
    for each in runtime.program.declarations[name].with_inline():
        if kinds.is_a(each.kind, "python#Tools") or kinds.is_a(each.kind, "python#Function"):
            targets = each.fields.get("functions", [each.fields.get("function")])
            listed = targets if isinstance(targets, list) else []
            functions += [f"{target}()" for target in listed if isinstance(target, str)]
    return [*runtime.uses(name), *functions]


def _show(name: str, context: MagicContext) -> Output:
    if not name:
        raise usage_error("Name a resource or a kind, as in: %telo show Ai.Agent")
    runtime = context.telo.runtime
    unit = runtime.program.unit
    if name not in unit.resources and name not in unit.definitions:
        return _show_kind(name, context)
    text = printable(document_text(runtime.document(name), runtime.environment.protected))
    return Output(markdown.code_html(text, "yaml"), text)


def _show_kind(name: str, context: MagicContext) -> Output:
    # The catalog loads every installed module, which declaring must not wait for.
    from telo_jupyter.notebook.editor.reference import catalog, help_view, kind_help

    runtime = context.telo.runtime
    scope = runtime.program.scope
    known = catalog.all_kinds(scope)
    if name in known:
        about = kind_help.describe(name, known).redacted(runtime.environment.redact)
        return Output(help_view.help_html(about), help_view.help_plain(about))
    if rows := [[each, known[each].description] for each in known if each.startswith(f"{name}.")]:
        return _table(["Kind", "Description"], rows)
    if kind := catalog.all_resources(scope).get(name):
        return _message(f"{name} is imported. Its kind is {kinds.usual_name(kind)}.")
    same_end = [each for each in known if each.casefold().endswith(f".{name.casefold()}")]
    hint = did_you_mean(name, [*scope.unit.resources, *scope.unit.definitions, *known])
    if same_end:
        hint = f" Did you mean {' or '.join(map(repr, same_end))}?"
    hint = hint or " Press Tab after '%telo show ' for the names."
    raise TeloError("ERR_RESOURCE_NOT_FOUND", f"No resource or kind is named '{name}'.{hint}")


def _remove(name: str, context: MagicContext) -> Output:
    if not name:
        raise usage_error("Name a resource: %telo remove NAME")
    context.telo.remove(name)
    return _message(f"Removed {name}.")


def _load(rest: str, context: MagicContext) -> Output:
    return _declare(read_manifest(_path(rest, "load FILE")), context)


def _run(name: str, context: MagicContext) -> Any:
    return run_with_view(live.progress_view, lambda: context.telo.run(name or None))


def _export(rest: str, context: MagicContext) -> Output:
    rest, force = _without_option(rest, r"(--force|-f|--overwrite)")
    path = _path(rest, "export FILE [--force]")
    notes = context.telo.export(path, overwrite=force is not None)
    return _message("\n".join([f"Wrote {path}.", *notes]))


def _record(rest: str, context: MagicContext) -> None:
    rest, mode = _without_option(rest, r"--mode(?:=|\s+)(\S+)")
    usage = "record FILE [--mode auto|replay|refresh], or %telo record off"
    path = None if rest.lower() == "off" else _path(rest, usage)
    context.telo.record(path, mode or "auto")
    # No mode, count or full path: a replay on another machine must print the same.
    name = printable(rest.strip("\"'"))
    print(f"Recording is on, with {name}." if path else "Recording is off.")


def _last(rest: str, context: MagicContext) -> Any:
    if rest:
        raise usage_error("%telo last takes nothing more. To keep the result: r = %telo last")
    if (last := latest.last()) is None:
        raise usage_error("No magic has asked a model since this kernel started.")
    result, shown_as = last
    if shown_as:
        display(shown_as, raw=True)
        context.show_once.mark_shown(result)
    return result


def _usage(rest: str, context: MagicContext) -> Output:
    if rest:
        raise usage_error("%telo usage takes nothing more.")
    lines = context.telo.usage()
    return _table(*usage_table(lines)) if lines else _message("No model has been called yet.")


def _cache(rest: str, context: MagicContext) -> Output:
    if rest not in ("", "clear"):
        raise usage_error("Write %telo cache, or %telo cache clear. TELO_CACHE=off turns it off.")
    if rest:
        cache_store.clear()
        return _message("Emptied the cache. Downloaded models are kept.")
    cache = cache_store.summarise()
    off = "" if is_cache_on() else " It is off, by TELO_CACHE."
    held = f"{counted(cache.answers, 'answer')} in {cache.size / 1e6:,.1f} MB"
    text = f"The cache holds {held}, at {cache.path}."
    if sizes := indexes.sizes():
        count = "1 index" if len(sizes) == 1 else f"{len(sizes):,} indexes"
        text += f" It holds {count} in {sum(sizes) / 1e6:,.1f} MB, at {indexes.index_folder()}."
    return _message(text + off)


def _without_option(text: str, pattern: str) -> tuple[str, str | None]:
    match = re.search(rf"(?:^|\s){pattern}(?=\s|$)", text)
    return (text.replace(match[0], "", 1).strip(), match[1]) if match else (text, None)


COMMANDS: dict[str, Callable[[str, MagicContext], Any]] = {
    "list": _list,
    "show": _show,
    "remove": _remove,
    "load": _load,
    "run": _run,
    "export": _export,
    "record": _record,
    "last": _last,
    "usage": _usage,
    "cache": _cache,
}
SYNTAX = Syntax("telo", commands=tuple(COMMANDS))
