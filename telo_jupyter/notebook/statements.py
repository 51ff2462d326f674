"""Showing a magic's result exactly once, wherever in a cell the magic stands.

IPython shows only a cell's last value. A magic higher up or in a loop would show nothing, and a
last one that has streamed its answer would show it twice.
"""

from __future__ import annotations

import ast
from typing import Any

from IPython.display import display

_WRAPPER = "get_ipython().magics_manager.registry['TeloMagics'].statements.finish"


class Statements(ast.NodeTransformer):
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._last: ast.AST | None = None
        self._shown: int | None = None
        # The cell that loads the extension was compiled before this transformer was there.
        self._has_seen_a_cell = False

    def mark_shown(self, value: Any) -> None:
        self._shown = id(value)
        if not self._has_seen_a_cell:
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

    def visit_Module(self, node: ast.Module) -> ast.AST:
        self._has_seen_a_cell = True
        shows_last = self._shell.ast_node_interactivity != "none"
        self._last = node.body[-1] if node.body and shows_last else None
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        match node.value:
            case ast.Call(
                func=ast.Attribute(attr="run_line_magic" | "run_cell_magic"),
                args=[ast.Constant(value=str(name)), *_],
            ) if name == "telo" or name in ("ai_text", "ai_stream", "ai_agent", "ai_map"):
                finish = ast.parse(_WRAPPER, mode="eval").body
                call = ast.Call(finish, [node.value, ast.Constant(node is self._last)], [])
                for new in [call, *ast.walk(finish)]:
                    ast.copy_location(new, node)
                node.value = call
        return node

    def _hide_from_this_cell(self, value: Any) -> None:
        def restore(*_: Any) -> None:
            del value._ipython_display_
            self._shell.events.unregister("post_run_cell", restore)

        value._ipython_display_ = lambda: None
        self._shell.events.register("post_run_cell", restore)
