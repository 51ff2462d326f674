"""Two rules that import-linter's own contracts cannot state. pyproject.toml applies them."""

from graphlib import CycleError, TopologicalSorter

from importlinter import Contract, ContractCheck, fields, output


class _Listing(Contract):
    def check(self, graph, verbose):
        faults = sorted(self.faults(graph))
        return ContractCheck(kept=not faults, metadata={"faults": faults})

    def render_broken_contract(self, check):
        for fault in check.metadata["faults"]:
            output.print_error(fault, bold=False)


class NoCircles(_Listing):
    """Unlike `acyclic_siblings`, it sees a file import the `__init__` that imports it."""

    def faults(self, graph):
        imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
        while True:
            try:
                TopologicalSorter(imports).prepare()
            except CycleError as error:
                circle = error.args[1][::-1]
                yield " -> ".join(circle)
                imports[circle[0]] = imports[circle[0]] - {circle[1]}
            else:
                return


class Extensions(_Listing):
    """A child of `container` imports only the siblings on its line of `extends`."""

    container = fields.StringField()
    extends = fields.ListField(subfield=fields.StringField())

    def faults(self, graph):
        allowed = dict(line.split(":") for line in self.extends)
        inside = graph.find_descendants(self.container)
        for importer in inside:
            own = self.child(importer)
            for imported in graph.find_modules_directly_imported_by(importer) & inside:
                if self.child(imported) not in (own, *allowed.get(own, "").split()):
                    yield f"{importer} -> {imported}"

    def child(self, name):
        return name.removeprefix(f"{self.container}.").partition(".")[0]
