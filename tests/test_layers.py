"""Imports point one way, lazy ones too. docs/architecture.md shows the same layers."""

import ast
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
# A part may import from the lines below its own only.
LAYERS = [
    ["cli"],
    ["lito_icl", "files"],
    ["evaluation"],
    ["multilabel"],
    ["classifier"],
    ["sampler", "classifying"],
    ["sampling", "incontext", "local_backend"],
    ["storage"],
    ["backend"],
    ["table"],
    ["errors", "extras", "progress"],
]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("lito_icl", "local_backend")
    for path in (ROOT / package).rglob("*.py")
}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in inner)


IMPORTS = {name: set(imported_by(path)) & set(MODULES) for name, path in MODULES.items()}


def part_of(module):
    return module.removeprefix("lito_icl.").partition(".")[0]


def test_no_import_runs_in_a_circle():
    assert set(TopologicalSorter(IMPORTS).static_order()) == set(MODULES)


def test_each_part_imports_from_lower_layers_only():
    depth = {part: i for i, parts in enumerate(LAYERS) for part in parts}
    upwards = [
        (module, other)
        for module, others in IMPORTS.items()
        for other in others
        if part_of(other) != part_of(module) and depth[part_of(other)] <= depth[part_of(module)]
    ]
    assert upwards == []


def test_few_modules_lie_at_the_root():
    assert len(list(ROOT.glob("lito_icl/*.py"))) <= 6


def test_the_wheel_lists_every_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    packages = {name for name, path in MODULES.items() if path.name == "__init__.py"}
    assert packages - set(project["tool"]["setuptools"]["packages"]) == set()
