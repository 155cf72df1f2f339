"""A name that a reader searches for leads to one class."""

import ast
from collections import defaultdict

from support import ROOT


def test_no_name_stands_for_two_classes():
    homes = defaultdict(list)
    for file in (ROOT / "src").rglob("*.py"):
        for node in ast.parse(file.read_text()).body:
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(str(file.relative_to(ROOT)))
    assert len(homes) > 100
    assert not {name: files for name, files in homes.items() if files[1:]}
