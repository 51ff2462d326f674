"""Rewriting the statements of a cell that call one of our magics."""

import ast
import keyword
import re
import sys
from collections.abc import Collection
from typing import Any

from IPython.display import display

_SHOW_ONCE = "get_ipython().meta.telo_show_once"
#: The parts of a magic's text that may be Python: `${{ }}`, and an option's value.
_CODE = re.compile(r"\$\{\{.*?\}\}|--[\w-]+[ =]+(?!--)\S+", re.DOTALL)


def _magic_call(node: ast.AST) -> tuple[str, str]:
    """The name and the text of the magic that `node` calls, if it calls one."""
    match node:
        case ast.Call(
            func=ast.Attribute(attr="run_line_magic" | "run_cell_magic"),
            args=[ast.Constant(value=str(name)), *rest],
        ):
            return name, "\n".join(str(a.value) for a in rest if isinstance(a, ast.Constant))
    return "", ""


def _wrapped(method: str, value: ast.expr, *more: ast.expr) -> ast.expr:
    function = ast.parse(f"{_SHOW_ONCE}.{method}", mode="eval").body
    call = ast.Call(function, [value, *more], [])
    for new in [call, *ast.walk(function), *more]:
        ast.copy_location(new, value)
    return call


class ShowOnce(ast.NodeTransformer):
    """Shows a magic's result exactly once, wherever in a cell the magic stands.

    IPython shows only a cell's last value. A magic higher up or in a loop would show nothing, and
    a last one that has streamed its answer would show it twice.
    """

    def __init__(self, shell: Any, magics: Collection[str]) -> None:
        self._shell = shell
        self._magics = magics
        self._last: ast.AST | None = None
        self._shown: int | None = None
        # The cell that loads the extension was compiled before this transformer was there.
        self._has_seen_a_cell = False

    def mark_shown(self, value: Any) -> None:
        self._shown = id(value)
        if not self._has_seen_a_cell and hasattr(value, "__dict__"):
            self._hide_from_this_cell(value)

    def forget_shown(self) -> None:
        self._shown = None

    def finish(self, value: Any, is_last: bool) -> Any:
        """What a statement that is one of our magics evaluates to."""
        shown, self._shown = self._shown == id(value), None
        if value is None or (is_last and not shown):
            return value
        if not shown:
            display(value)
        if is_last:
            self._shell.displayhook.update_user_ns(value)
            self._shell.displayhook.fill_exec_result(value)
        return None

    def assigned(self, result: Any) -> Any:
        """An assignment shows no answer, and so not the notice below one that is not whole."""
        from telo_jupyter.modules.ai.result import Result
        from telo_jupyter.notebook.views.captions import notice

        if isinstance(result, Result) and self._shown != id(result) and (why := notice(result)):
            print(why, file=sys.stderr)
        return result

    def visit_Module(self, node: ast.Module) -> ast.AST:
        self._has_seen_a_cell = True
        shows_last = self._shell.ast_node_interactivity != "none"
        self._last = node.body[-1] if node.body and shows_last else None
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        if _magic_call(node.value)[0] in self._magics:
            node.value = _wrapped("finish", node.value, ast.Constant(node is self._last))
        return node

    def visit_Assign(self, node: ast.Assign | ast.AnnAssign) -> ast.AST:
        if node.value and _magic_call(node.value)[0] in self._magics:
            node.value = _wrapped("assigned", node.value)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        return self.visit_Assign(node)

    def _hide_from_this_cell(self, value: Any) -> None:
        def restore(*_: Any) -> None:
            del value._ipython_display_
            self._shell.events.unregister("post_run_cell", restore)

        value._ipython_display_ = lambda: None
        self._shell.events.register("post_run_cell", restore)


class CaptureEnclosingVariables(ast.NodeTransformer):
    """Ends a function with `if False: NAMES`, for the names that its magics read.

    A function sees only those variables of an enclosing one that its own code names. Without this,
    `${{ city }}` in a nested function would quietly send the global `city` instead.
    """

    def __init__(self, magics: Collection[str]) -> None:
        self._magics = magics

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        texts = [text for name, text in map(_magic_call, ast.walk(node)) if name in self._magics]
        code = " ".join(_CODE.findall("\n".join(texts)))
        words = sorted(set(re.findall(r"\w+", code)))
        if names := [word for word in words if word.isidentifier() and not keyword.iskeyword(word)]:
            mention = ast.parse(f"if False: {', '.join(names)}").body[0]
            for new in ast.walk(mention):
                ast.copy_location(new, node.body[-1])
            node.body.append(mention)
        return self.generic_visit(node)

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> ast.AST:
        return self.visit_FunctionDef(node)
