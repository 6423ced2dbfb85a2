"""Three habits that keep the source easy to read, and that no linter holds."""

import ast
from collections import Counter

import pytest

from tests.helpers import ROOT

NODES = [
    (path.relative_to(ROOT), node)
    for path in sorted((ROOT / "reconcile").rglob("*.py"))
    for node in ast.walk(ast.parse(path.read_text()))
]


def terms_in(node):
    if isinstance(node, ast.UnaryOp):
        return terms_in(node.operand)
    return sum(map(terms_in, node.values)) if isinstance(node, ast.BoolOp) else 1


def is_long_condition(node):
    return terms_in(node) >= 5


def is_nested_conditional(node):
    return isinstance(node, ast.IfExp) and sum(isinstance(each, ast.IfExp) for each in ast.walk(node)) > 1


def test_no_class_name_is_used_twice():
    names = Counter(node.name for _, node in NODES if isinstance(node, ast.ClassDef))

    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize(
    ("is_hard", "sample"),
    [
        (is_long_condition, "a or b and not (c or d) or e"),
        (is_nested_conditional, "a if b else c if d else e"),
    ],
)
def test_a_line_holds_one_decision(is_hard, sample):
    assert is_hard(ast.parse(sample, mode="eval").body)
    assert [f"{path}:{node.lineno}" for path, node in NODES if is_hard(node)] == []
