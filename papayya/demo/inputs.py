"""The demo's input: docstrings of the running Python's standard library, with modules as tenants."""

from __future__ import annotations

import ast
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def docstrings() -> Iterator[dict[str, Any]]:
    """Rows for `papayya run`. The modules are read, not imported: some do things when they load."""
    library = Path(sysconfig.get_path("stdlib"))
    for module in sorted(sys.stdlib_module_names):
        path = library / f"{module}.py"
        if not module.startswith("_") and path.is_file():
            for name, text in _documented(ast.parse(path.read_bytes()), module):
                yield {"id": name, "tenant": module, "input": {"text": text}}


def _documented(node: ast.Module | ast.ClassDef | ast.FunctionDef, name: str) -> Iterator[tuple[str, str]]:
    if text := (ast.get_docstring(node) or "").strip():
        yield name, text
    for child in node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef):
            yield from _documented(child, f"{name}.{child.name}")
