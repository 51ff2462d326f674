"""An application as one manifest, which loads back to the same application."""

import re
from dataclasses import dataclass
from pathlib import Path

from telo_jupyter.api.export.for_telo import Completion, missing_imports, update_imports
from telo_jupyter.api.export.paths import Relocation
from telo_jupyter.api.export.portability import portability_notes
from telo_jupyter.api.export.secrets import SecretRemover
from telo_jupyter.api.export.yaml_text import document_text
from telo_jupyter.errors import TeloError
from telo_jupyter.manifest.diagnostics import ManifestError, Mistakes
from telo_jupyter.manifest.identifiers import name_fault
from telo_jupyter.manifest.nodes import Map
from telo_jupyter.manifest.source import Position, Source
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.system.files import replacing
from telo_jupyter.runtime.compile.linking import Program, link
from telo_jupyter.runtime.compile.unit import APPLICATION, read_unit
from telo_jupyter.runtime.execute.runtime import Runtime
from telo_jupyter.secrets.excerpts import Excerpts

_HEADER_ORDER = ("kind", "metadata", "imports", "variables", "secrets", "targets")
_NOWHERE = Position(Source("", Path()), 0)


@dataclass(frozen=True)
class ExportedManifest:
    text: str
    #: What will not carry over, a sentence or two each.
    notes: list[str]


def manifest_text(runtime: Runtime, declared_in: Path | None = None) -> str:
    """The manifest with absolute paths, as `Relocation` says. It holds no secret's value."""
    return export_manifest(runtime, None, declared_in=declared_in).text


def write_manifest(runtime: Runtime, path: Path, overwrite: bool) -> list[str]:
    """Write the file whole or not at all, and give the notes."""
    path = path.expanduser()
    try:
        path = path / "telo.yaml" if path.is_dir() else path
        if path.suffix.lower() == ".ipynb":
            raise TeloError("ERR_FILE", f"{path} names a notebook. Name a .yaml file.")
        if path.exists() and not overwrite:
            message = f"{path} exists. To replace it, add --force (in Python, overwrite=True)."
            raise TeloError("ERR_FILE_EXISTS", message)
        manifest = export_manifest(runtime, path.absolute().parent, path.stem)
        with replacing(path) as draft:
            draft.write_bytes(manifest.text.encode())
    except OSError as error:
        raise TeloError("ERR_FILE", f"Cannot write {path}: {error.strerror}.") from None
    return manifest.notes


def export_manifest(
    runtime: Runtime, folder: Path | None, name: str = "", declared_in: Path | None = None
) -> ExportedManifest:
    """For a file in `folder`. `name` serves where no Telo.Application has given one."""
    if runtime.program.unit.is_empty:
        raise TeloError("ERR_NOTHING_TO_EXPORT", "Nothing is declared. Run a %%telo cell first.")
    program = runtime.program
    unit = program.unit
    documents = [each.fields for each in [*unit.definitions.values(), *unit.resources.values()]]
    relocation = Relocation(program, folder, declared_in)
    secrets = SecretRemover(runtime, documents)
    completion = Completion(program)

    def for_export(fields: Map) -> Map:
        return completion.apply_to(relocation.apply_to(secrets.remove_from(fields), fields))

    texts = [document_text(for_export(each), secrets.redact_comment) for each in documents]
    header = for_export(unit.header)
    update_imports(header, program.scope)
    _add(header, "kind", APPLICATION)
    _add(header, "metadata", {"name": _module_name(name)})
    _add(header, "imports", missing_imports(program.scope))
    _add(header, "secrets", secrets.added)
    for key in sorted(header, key=lambda k: _HEADER_ORDER.index(k) if k in _HEADER_ORDER else 99):
        header[key] = header.pop(key)
    text = "---\n".join([document_text(header, secrets.redact_comment, merged=True), *texts])
    secrets.refuse_if_in(text)
    notes = [*secrets.notes, *relocation.notes, *portability_notes(program)]
    notes += _loading_faults(Source(text, folder or Path.cwd()))
    return ExportedManifest(text, [secrets.redact(note) for note in dict.fromkeys(notes)])


def _add(header: Map, key: str, value: str | Json) -> None:
    """What the author wrote stays."""
    if value and key not in header:
        header.put(key, value if isinstance(value, str) else Map(_NOWHERE), _NOWHERE, _NOWHERE)
    for name, entry in value.items() if isinstance(value, dict) else ():
        if name not in header[key]:
            header[key].put(name, entry, _NOWHERE, _NOWHERE)


def _module_name(stem: str) -> str:
    name = "".join(word[0].upper() + word[1:] for word in re.findall("[A-Za-z0-9]+", stem))
    return "Notebook" if name_fault(name) or name == "Telo" else name


def _loading_faults(source: Source) -> list[str]:
    """Libraries and included files are read again, and may have changed or be out of reach."""
    mistakes = Mistakes()
    try:
        link(read_unit(source, mistakes), Program(), mistakes)
    except TeloError as error:
        reason = Excerpts(()).explain(error) if isinstance(error, ManifestError) else error
        return [f"The manifest does not load as it stands: {reason}"]
    return []
