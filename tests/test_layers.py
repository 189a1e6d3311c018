"""Imports point one way: down the table in docs/architecture.md."""

import ast
import re
from pathlib import Path

PROJECT = Path(__file__).parents[1]
PACKAGE = PROJECT / "patchkit"


def imports(file: Path) -> set[str]:
    found = set()
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            found |= {f"{node.module}.{alias.name}" for alias in node.names}
    return found


def test_imports_point_down() -> None:
    cells = re.findall(r"^\| (`[^|]*)\|", (PROJECT / "docs/architecture.md").read_text(), re.MULTILINE)
    layers = [name for cell in cells for name in re.findall(r"`(\w+)(?:/|\.py)`", cell)]
    upwards = [
        (file.name, name)
        for file in PACKAGE.rglob("*.py")
        for name in imports(file)
        if name.startswith("patchkit.") and "__" not in name + file.name
        if layers.index(name.split(".")[1]) < layers.index(file.relative_to(PACKAGE).parts[0].removesuffix(".py"))
    ]
    assert upwards == []


def test_only_the_command_line_knows_click_and_the_pure_parts_know_no_files() -> None:
    def users(*modules: str) -> set[str]:
        using = [file for file in PACKAGE.rglob("*.py") if {name.split(".")[0] for name in imports(file)} & {*modules}]
        return {file.parent.name for file in using}

    assert users("click") == {"cli"}
    assert not users("os", "pathlib", "subprocess", "socket", "shutil") & {"diffs", "reference"}
