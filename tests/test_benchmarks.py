"""The benchmarks are too slow to run here, but must keep up with the code that they measure."""

import ast
import importlib
import re
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "benchmarks"
NEEDS_TORCH = FOLDER / "fine_tuning_peers.py"
SCRIPTS = sorted(set(FOLDER.glob("[!_]*.py")) - {NEEDS_TORCH})


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.stem)
def test_a_benchmark_imports_and_patches_only_what_exists(path):
    check_names(path)


def check_names(path):
    names = vars(importlib.import_module(f"benchmarks.{path.stem}"))
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        # Imports inside functions too, which importing the script does not reach.
        if isinstance(node, ast.ImportFrom) and node.module.startswith("labelworth"):
            exec(ast.unparse(node), {})
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "mock.patch.object":
            assert hasattr(names[ast.unparse(node.args[0])], node.args[1].value)
        if isinstance(node, ast.ClassDef):
            for overridden in re.findall(r"super\(\)\.(\w+)", ast.unparse(node)):
                assert any(hasattr(base, overridden) for base in names[node.name].__bases__)
