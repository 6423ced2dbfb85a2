"""What users rely on. The files in data/ may gain lines, but none that is there may change."""

import ast
import importlib
import inspect
import json

import attrs
import pytest

import reconcile
from reconcile.cli.main import build_parser
from reconcile.testing import NOON
from tests.helpers import DOCS, ROOT

DATA = ROOT / "tests" / "data"
MODULES = [
    "",
    ".controller",
    ".fleet",
    ".openshift",
    ".pools",
    ".releases",
    ".rollout",
    ".simulation",
    ".testing",
    ".waits",
]
# What `reconcile.controller` asks of a fleet. No page tells of these.
FOR_THE_CONTROLLER = {"objects", "unlisted", "has_changes", "planned"}
FOR_THE_CONTROLLER |= {"take_due", "take_event", "take_list", "take_absence"}


def public():
    for module in (importlib.import_module(f"reconcile{suffix}") for suffix in MODULES):
        for name in module.__all__:
            yield f"{module.__name__}.{name}", getattr(module, name)


def parameters(function):
    def shown(parameter):
        default = parameter.default
        is_plain = default is parameter.empty or isinstance(default, int | str | tuple | None)
        return parameter.replace(annotation=parameter.empty, default=default if is_plain else ...)

    return str(inspect.Signature([shown(each) for each in inspect.signature(function).parameters.values()]))


def surface():
    for name, value in public():
        yield name + (parameters(value) if callable(value) else "")
        if inspect.isclass(value):
            fields = attrs.fields_dict(value) if attrs.has(value) else {}
            hidden = FOR_THE_CONTROLLER if name == "reconcile.fleet.Fleet" else ()
            for member, held in inspect.getmembers(value):
                if (
                    not member.startswith("_")
                    and member not in (*fields, *hidden)
                    and (inspect.isfunction(held) or isinstance(held, property))
                ):
                    yield f"{name}.{member}{parameters(held) if callable(held) else ''}"
    (commands,) = build_parser()._subparsers._group_actions
    for command, parser in commands.choices.items():
        for action in parser._actions:
            yield " ".join(
                ["reconcile", command, *(action.option_strings or [action.metavar]), *(action.choices or ())]
            )


def is_kept_by(released, present):
    """A signature may gain optional parameters: at the end, or among those that need their keyword."""
    if "(" not in released:
        return present == released
    old, new = (
        ast.parse(f"def f({line.partition('(')[2].replace('Ellipsis', '...')}: ...").body[0].args
        for line in (released, present)
    )

    def described(names, defaults):
        padded = [None] * (len(names) - len(defaults)) + defaults
        return [
            (name.arg, default and ast.dump(default)) for name, default in zip(names, padded, strict=True)
        ]

    positional, more_positional = (described(each.args, each.defaults) for each in (old, new))
    keywords, more_keywords = (set(described(each.kwonlyargs, each.kw_defaults)) for each in (old, new))
    added = [*more_positional[len(positional) :], *(more_keywords - keywords)]
    return (
        more_positional[: len(positional)] == positional
        and keywords <= more_keywords
        and all(default for _, default in added)
    )


def test_names_signatures_and_flags_are_pinned():
    present = {line.partition("(")[0]: line for line in surface()}
    pinned = (DATA / "public_api.txt").read_text().splitlines()

    assert {line.partition("(")[0] for line in pinned} == present.keys()
    assert [line for line in pinned if not is_kept_by(line, present[line.partition("(")[0]])] == []
    assert not is_kept_by("f(a, *, b=1)", "f(a, *, b=2)")
    assert not is_kept_by("f(a)", "f(a, *, b)")


def test_the_reference_has_every_public_name():
    reference = (DOCS / "reference.md").read_text()
    names = {name.rpartition(".")[2] for name, _ in public()} | set(attrs.fields_dict(reconcile.Policy))

    assert [name for name in names if not any(f"`{name}{end}" in reference for end in "`(")] == []


def test_format_1_opens_whole_and_is_still_what_is_written():
    stored = json.loads((DATA / "format-1.json").read_text())

    snapshot = reconcile.load(stored["snapshot"])

    assert reconcile.dump(snapshot) == stored["snapshot"]
    assert [reconcile.dump(reconcile.load_plan(each)) for each in stored["plans"]] == stored["plans"]
    kinds = {action["type"] for plan in stored["plans"] for action in plan["actions"]}
    assert kinds == {
        cls.__name__ for cls in reconcile.Action.__subclasses__() if cls.__name__ in reconcile.__all__
    }


def test_every_wait_can_be_stored_and_worded():
    samples = {int: 1, str: "a", tuple[str, ...]: ("a",), int | str: "5%", type(NOON): NOON}
    causes = [getattr(reconcile.waits, name) for name in reconcile.waits.__all__ if name != "Wait"]
    waiting = tuple(cls(*(samples[field.type] for field in attrs.fields(cls))) for cls in causes)
    plan = reconcile.Plan(reconcile.load(reconcile.testing.deployment()).workloads[0].ref, waiting=waiting)

    assert reconcile.load_plan(json.dumps(reconcile.dump(plan))) == plan
    assert len({wait.message for wait in waiting}) == len(causes)


def test_a_newer_format_is_refused():
    for read in (reconcile.load, reconcile.load_plan):
        with pytest.raises(reconcile.InvalidInput, match="formatVersion"):
            read({"kind": "List", "formatVersion": 2, "items": []})
