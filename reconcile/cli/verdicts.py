"""The report of `check`, as text, JSON or Markdown."""

import json
import re
import sys
from collections.abc import Collection, Iterator, Sequence

from reconcile.cli.terminal import GREEN, RED, YELLOW, say, visible
from reconcile.model.frozen import Json
from reconcile.model.templates import Difference
from reconcile.simulation import Verdict
from reconcile.wire.converter import unstructure
from reconcile.wire.dumping import write_ref

_MOST_CHANGES = 20


def fails(verdict: Verdict, fail_on: Collection[str]) -> bool:
    return any(finding.kind in fail_on for finding in verdict.findings)


def as_text(verdicts: Sequence[Verdict], unchanged: int, fail_on: Collection[str]) -> None:
    for each in verdicts:
        colour = YELLOW if each.findings else GREEN
        say(f"{each.workload}: {_word(each)}", RED if fails(each, fail_on) else colour)
        for line in (*_details(each), _figures(each)):
            say(f"  {visible(line, sys.stdout)}")
        say("")
    say(_totals(verdicts, unchanged, fail_on))


def as_markdown(verdicts: Sequence[Verdict], unchanged: int, fail_on: Collection[str]) -> None:
    for each in verdicts:
        print(f"### {_code(str(each.workload))}: {_word(each)}\n")
        print(*(f"- {_code(line)}" for line in _details(each)), f"- {_figures(each)}\n", sep="\n")
    print(_totals(verdicts, unchanged, fail_on))


def as_json(verdicts: Sequence[Verdict], unchanged: int, fail_on: Collection[str]) -> None:
    dumped = [_dumped(each, fail_on) for each in verdicts]
    print(json.dumps({"verdicts": dumped, "unchanged": unchanged}, indent=2))


FORMATS = {"text": as_text, "json": as_json, "markdown": as_markdown}


def _dumped(verdict: Verdict, fail_on: Collection[str]) -> Json:
    return {
        "workload": write_ref(verdict.workload),
        "fails": fails(verdict, fail_on),
        "findings": [unstructure(each) for each in verdict.findings],
        "changes": [
            {"path": each.path, "before": each.before, "after": each.after} for each in verdict.changes
        ],
        "replicasBefore": verdict.replicas_before,
        "replicasAfter": verdict.replicas_after,
        "outcome": verdict.timeline.outcome,
        "lowestAvailable": verdict.timeline.lowest_available,
        "peakPods": verdict.timeline.peak_pods,
    }


def _word(verdict: Verdict) -> str:
    return ", ".join(dict.fromkeys(each.kind for each in verdict.findings)) or "ok"


def _details(verdict: Verdict) -> Iterator[str]:
    yield from (f"{each.kind}: {each.message}" for each in verdict.findings)
    yield from map(_change, verdict.changes[:_MOST_CHANGES])
    if (more := len(verdict.changes) - _MOST_CHANGES) > 0:
        yield f"and {more} more changes"


def _change(change: Difference) -> str:
    return f"{change.path}: {change.before or 'absent'} -> {change.after or 'absent'}"


def _figures(verdict: Verdict) -> str:
    before, timeline = "new" if verdict.replicas_before is None else verdict.replicas_before, verdict.timeline
    extremes = f"lowest availability {timeline.lowest_available}, peak {timeline.peak_pods}"
    return f"replicas {before} -> {verdict.replicas_after}, {extremes}"


def _totals(verdicts: Sequence[Verdict], unchanged: int, fail_on: Collection[str]) -> str:
    failing = sum(fails(each, fail_on) for each in verdicts)
    return f"{len(verdicts)} changing, {failing} failing, {unchanged} unchanged"


def _code(text: str) -> str:
    """In a code span nothing is markup, a link or a mention."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {visible(text, sys.stdout)} {fence}"
