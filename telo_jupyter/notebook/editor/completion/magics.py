"""Completion on a magic's line, and in a prompt."""

import re
from collections.abc import Iterable
from typing import Any

from IPython.core.completer import provisionalcompleter, rectify_completions

from telo_jupyter.api.application import current
from telo_jupyter.calls.recording.layer import MODES
from telo_jupyter.errors import TeloError
from telo_jupyter.modules.ai.prompt.inputs import Inputs
from telo_jupyter.notebook.editor.completion.manifest import complete_manifest
from telo_jupyter.notebook.editor.completion.suggestions import COMMON_OPTIONS, Suggestions, paths
from telo_jupyter.notebook.editor.reference import catalog
from telo_jupyter.notebook.syntax import REPEATABLE, Line, Syntax, read_line
from telo_jupyter.runtime.compile import kinds
from telo_jupyter.runtime.compile.kinds import DefinedKind
from telo_jupyter.runtime.compile.scope import Scope


def complete_magic(
    shell: Any, syntax: Syntax, line: str, body: str | None, after: str
) -> Suggestions:
    """`line` follows the magic's name, and `body` is the cell below it. Both end at the cursor."""
    scope = current().runtime.program.scope
    if syntax.commands:
        if body is None:
            return _command(syntax, line.lstrip(), scope)
        names = {k: v for k, v in shell.user_ns.items() if k not in shell.user_ns_hidden}
        return complete_manifest(scope, names, body, after)
    text = line if body is None else body
    if text.rfind("${{") > text.rfind("}}"):
        code = text.rpartition("${{")[2].lstrip()
        return (syntax.positional > 1 and _columns(shell, line, code)) or _python(shell, code)
    return _arguments(shell, syntax, line, scope) if body is None else Suggestions()


def _command(syntax: Syntax, line: str, scope: Scope) -> Suggestions:
    command, space, rest = line.partition(" ")
    rest = rest.lstrip()
    if not space:
        return Suggestions(command, dict.fromkeys(syntax.commands, "keyword"))
    *earlier, typed = rest.split(" ")
    if command == "record" and (mode := re.search(r"--mode[= ]+(\w*)$", rest)):
        return Suggestions(mode[1], dict.fromkeys(MODES, "keyword"))
    if command in ("record", "export") and (typed.startswith("-") or (earlier and not typed)):
        option = "--mode" if command == "record" else "--force"
        return Suggestions(typed, {} if option in earlier else {option: "keyword"})
    if command in ("load", "export", "record"):
        files = paths(rest.lstrip("\"'"))
        return Suggestions(
            files.typed, ({"off": "keyword"} if command == "record" else {}) | files.choices
        )
    declared = dict.fromkeys([*scope.unit.resources, *scope.unit.definitions], "instance")
    if command == "show":
        return Suggestions(rest, declared | dict.fromkeys(catalog.all_kinds(scope), "class"))
    if command == "run":
        return _resources(rest, scope, "Telo.Runnable")
    return Suggestions(rest, declared if command == "remove" else {})


def _arguments(shell: Any, syntax: Syntax, line: str, scope: Scope) -> Suggestions:
    *earlier, typed = re.split(r"\s", line)
    known, count = syntax.options, syntax.positional
    option = next(filter(None, reversed(earlier)), "")
    done = line.removesuffix(typed)
    if given := re.fullmatch(r"(--[\w-]+)=(.*)", typed):
        option, typed = given.groups()
    elif known.get(option, "flag") != "flag":
        done = done.rstrip().removesuffix(option)
    else:
        option = ""
    try:
        read = read_line(done, syntax)
    except TeloError:
        return Suggestions()
    if read.prompt or read.ended or (option and option not in known):
        return Suggestions()
    if known.get(option) == "code" and option != "-o":
        return _python(shell, typed)
    if option == "-i":
        return _inputs(read, typed)
    if option == "--expected":
        return Suggestions(typed, dict.fromkeys(_column_names(shell, line), "property"))
    if option:
        return _option_value(option, typed, scope)
    if typed.startswith("-") or len(read.positional) == count:
        unused = [name for name in known if name in REPEATABLE or name not in read.options]
        unused = [name for name in unused if name != "-i" or _inputs(read, "").choices]
        return Suggestions(typed, dict.fromkeys(unused, "keyword"))
    if read.positional:
        return _python(shell, typed)
    found, typed = catalog.all_resources(scope).items(), typed.rpartition(",")[2]
    return Suggestions(typed, {name: "instance" for name, kind in found if syntax.accepts(kind)})


def _option_value(option: str, typed: str, scope: Scope) -> Suggestions:
    if option == "--encode":
        return _resources(typed, scope, "codec#Encoder")
    if option == "--models":
        return _resources(typed.rpartition(",")[2], scope, "ai#Model")
    if option == "--approve":
        return Suggestions(typed, {"all": "keyword"})
    if option == "-o":
        return Suggestions(typed, {f"{name}=": "property" for name in COMMON_OPTIONS})
    return Suggestions()


def _inputs(line: Line, typed: str) -> Suggestions:
    """Those that the declaration shows. Nothing is started to find out."""
    declarations = current().runtime.program.declarations
    declaration = (
        declarations.get(line.positional[0].partition(",")[0]) if line.positional else None
    )
    names: Iterable[str] = ()
    if declaration and declaration.input_type:
        names = declaration.input_type.schema.get("properties", ())
    elif declaration and kinds.is_a(declaration.kind, "ai#Prompt"):
        bases = [k.base for k in kinds.lineage(declaration.kind) if isinstance(k, DefinedKind)]
        fields = [declaration, *filter(None, bases)][-1].fields
        names = Inputs.read_by(
            declaration.label, fields.get("system"), fields.get("template")
        ).names
    given = {pair.partition("=")[0] for pair in line.options.get("-i", ())}
    return Suggestions(typed, {f"{name}=": "property" for name in names if name not in given})


def _resources(typed: str, scope: Scope, wanted: str) -> Suggestions:
    found = catalog.all_resources(scope, ready_made=False).items()
    return Suggestions(
        typed, {name: "instance" for name, kind in found if kinds.is_a(kind, wanted)}
    )


def _columns(shell: Any, line: str, code: str) -> Suggestions | None:
    """For `row.`, where the rows are those of a DataFrame in a variable."""
    member = re.search(r"""(?<![\w.])row(\.|\[["'])([\w ]*)$""", code)
    if member is None or not (names := _column_names(shell, line)):
        return None
    usable = [name for name in names if name.isidentifier() or member[1] != "."]
    return Suggestions(member[2], dict.fromkeys(usable, "property"))


def _column_names(shell: Any, line: str) -> list[str]:
    source = re.match(r"\s*\S+\s+(\w+)(\s|$)", line)
    table = shell.user_ns.get(source[1]) if source else None
    columns = getattr(table, "columns", ()) if type(table).__name__ == "DataFrame" else ()
    return [name for name in columns if isinstance(name, str)]


def _python(shell: Any, code: str) -> Suggestions:
    """The code is completed alone, since an apostrophe in the prose before it would derail that."""
    with provisionalcompleter():
        found = list(rectify_completions(code, shell.Completer.completions(code, len(code))))
    choices = {each.text: each.type or "" for each in found if each.type not in ("magic", "path")}
    return Suggestions(code[found[0].start :], choices) if found else Suggestions()
