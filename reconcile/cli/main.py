"""The command's arguments, and how it ends."""

import argparse
import gc
import os
import pkgutil
import sys
from collections.abc import Sequence
from datetime import datetime
from functools import partial

from reconcile.cli import commands
from reconcile.cli.terminal import complain
from reconcile.cli.verdicts import FORMATS
from reconcile.model.errors import InvalidInput
from reconcile.model.kinds import Kind
from reconcile.simulation import Environment
from reconcile.simulation.checks.findings import FINDINGS
from reconcile.wire.scalars import read_count
from reconcile.wire.times import read_time

VERSION = "0.4.0"


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    status = 0
    gc.disable()  # Objects have no cycles, and searching a large dump for them takes longer than parsing it.
    try:
        status = arguments.run(arguments) or 0
        sys.stdout.flush()
    except InvalidInput as error:
        complain(error)
        return 2
    except BrokenPipeError:  # The reader has seen enough. Python would flush again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    finally:
        gc.enable()
    return status


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="reconcile", description="Plan rollouts from files. No cluster is contacted."
    )
    parser.add_argument("--version", action="version", version=f"reconcile {VERSION}")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")

    plan = subcommands.add_parser("plan", help="say what each workload needs next, and why")
    _add_shared(plan)
    plan.add_argument("--unsettled", action="store_true", help="leave out what is settled")
    plan.set_defaults(run=commands.plan)

    simulate = subcommands.add_parser("simulate", help="draw a rollout before it happens")
    _add_shared(simulate)
    add = simulate.add_argument
    add(
        "--set-image",
        action="append",
        default=[],
        type=_assignment,
        metavar="C=IMAGE",
        help="give container C a new image",
    )
    add("--replicas", type=_count, metavar="N", help="scale to N")
    _add_environment(simulate)
    simulate.set_defaults(run=commands.simulate)

    check = subcommands.add_parser("check", help="judge what applying manifests to a cluster would do")
    _add_shared(check, tuple(FORMATS))
    _add_environment(check)
    check.add_argument(
        "--fail-on",
        type=_findings,
        metavar="LIST",
        help=f"findings among {', '.join(FINDINGS)}, or none (all, but for an outage that is expected)",
    )
    check.add_argument("--prune", action="store_true", help="delete what an apply made and no manifest has")
    check.set_defaults(run=commands.check)

    convert = subcommands.add_parser("convert", help="turn DeploymentConfigs into Deployments")
    _add_files(convert)
    convert.add_argument("-o", "--output", choices=("json", "yaml"), default="json")
    convert.set_defaults(run=commands.convert)
    return parser


def _add_environment(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    usual = Environment()
    add_seconds = partial(add, type=_count, metavar="SECONDS")
    add_many = partial(add, action="append", default=[])
    add_many("--broken", metavar="IMAGE", help="an image that never becomes ready")
    add_seconds(
        "--startup", default=usual.startup_seconds, help="time for a pod to become ready (%(default)s)"
    )
    add_seconds("--termination", default=usual.termination_seconds, help="time for a pod to go (%(default)s)")
    add("--quota", type=_count, metavar="N", help="the most pods that may exist at once")
    add_seconds("--gate-seconds", default=usual.gate_seconds, help="time for a gate's answer (%(default)s)")
    add_many("--fail-gate", type=_count, metavar="STEP", help="a step, from 0, whose gate fails")


def _add_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="JSON, YAML or a directory; - is standard input"
    )


def _add_shared(parser: argparse.ArgumentParser, formats: Sequence[str] = ("text", "json")) -> None:
    _add_files(parser)
    add = parser.add_argument
    add("--now", type=_time, metavar="TIME", help="the time, such as 2026-01-02T15:04:05Z")
    add("--upstream", action="store_true", help="decide exactly as the upstream controllers do")
    add("-o", "--output", choices=formats, default="text")
    add("-n", "--namespace", help="only its workloads; also that of manifests that have none")
    add("--name", help="only the workload NAME, or NAMESPACE/NAME")
    add(
        "--kind",
        action="append",
        default=[],
        type=_kind,
        metavar="MODULE:NAME",
        help="a reconcile.Kind to import",
    )
    add("--policy", metavar="FILE", help="a policy, with the keys of the policy annotation")
    add("--hold-at", type=_size, metavar="SIZE", help="hold rollouts at a count or a percentage")
    add("--auto-rollback", action="store_true", default=None, help="roll back after the deadline")
    add("--count-terminating", action="store_true", default=None, help="terminating pods keep their slot")


def _kind(text: str) -> Kind:
    sys.path.insert(0, os.getcwd())  # As `python -m` would have it.
    try:
        kind = pkgutil.resolve_name(text)
    except Exception as error:  # The user's own module may raise anything.
        raise argparse.ArgumentTypeError(f"cannot import {text[:80]!r}: {error!r}") from None
    finally:
        sys.path.remove(os.getcwd())
    if not isinstance(kind, Kind):
        raise argparse.ArgumentTypeError(f"expected MODULE:NAME of a reconcile.Kind, got {text[:80]!r}")
    return kind


def _size(text: str) -> int | str:
    return text if text.endswith("%") else _count(text)


def _findings(text: str) -> frozenset[str]:
    named = frozenset(text.replace(",", " ").split()) - {"none"}
    if unknown := sorted(named - set(FINDINGS)):
        raise argparse.ArgumentTypeError(f"expected {', '.join(FINDINGS)} or none, got {unknown[0][:40]!r}")
    return named


def _time(text: str) -> datetime:
    try:
        return read_time(text)
    except InvalidInput as error:
        raise argparse.ArgumentTypeError(error.problem) from None


def _count(text: str) -> int:
    try:
        return read_count(int(text))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a whole number, 0 or more, got {text[:40]!r}") from None


def _assignment(text: str) -> tuple[str, str]:
    container, _, image = text.partition("=")
    if not (container and image):
        raise argparse.ArgumentTypeError(f"expected CONTAINER=IMAGE, got {text!r}")
    return container, image
