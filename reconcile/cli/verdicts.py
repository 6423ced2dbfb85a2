"""The report of `check`, as text, JSON or Markdown."""

import json
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from reconcile.cli.terminal import GREEN, RED, YELLOW, say, visible
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.templates import Difference
from reconcile.simulation import Verdict
from reconcile.simulation.checks.findings import Finding
from reconcile.wire.dumping import write_ref

_MOST_CHANGES = 20


class CheckReport(NamedTuple):
    verdicts: Sequence[Verdict]
    refusals: Sequence[InvalidInput]
    not_checked: Sequence[str]
    notes: Sequence[str]
    unchanged: int
    # None leaves it to each finding.
    fail_on: Collection[str] | None

    def fails(self, verdict: Verdict) -> bool:
        if self.fail_on is None:
            return any(each.fails for each in verdict.findings)
        return any(each.kind in self.fail_on and not each.waived for each in verdict.findings)

    @property
    def totals(self) -> str:
        counts = [f"{len(self.verdicts)} changing", f"{sum(map(self.fails, self.verdicts))} failing"]
        if self.refusals:
            counts.append(f"{len(self.refusals)} refused")
        counts.append(f"{self.unchanged} unchanged")
        if self.not_checked:
            counts.append(f"{len(self.not_checked)} not checked")
        return ", ".join(counts)


def as_text(report: CheckReport) -> None:
    for error in report.refusals:
        say(f"{visible(error.subject or error.source, sys.stdout)}: refused", RED)
        say(f"  {visible(_refusal(error), sys.stdout)}\n")
    for each in report.verdicts:
        colour = YELLOW if each.findings else GREEN
        say(f"{each.workload}: {_word(each)}", RED if report.fails(each) else colour)
        for line in (*_details(each), _figures(each)):
            say(f"  {visible(line, sys.stdout)}")
        say("")
    for name in report.not_checked:
        say(f"{visible(name, sys.stdout)}: not checked\n", YELLOW)
    say("\n".join([*report.notes, report.totals]))


def as_markdown(report: CheckReport) -> None:
    for error in report.refusals:
        print(f"### {_code(error.subject or error.source)}: refused\n\n- {_code(_refusal(error))}\n")
    for each in report.verdicts:
        print(f"### {_code(str(each.workload))}: {_word(each)}\n")
        print(*(f"- {_code(line)}" for line in _details(each)), f"- {_figures(each)}\n", sep="\n")
    for name in report.not_checked:
        print(f"### {_code(name)}: not checked\n")
    print(*report.notes, report.totals, sep="\n\n")


def as_json(report: CheckReport) -> None:
    whole = {
        "verdicts": [_dumped(each, report) for each in report.verdicts],
        "unchanged": report.unchanged,
        "refused": [
            {"object": each.subject, "path": each.path, "problem": each.problem} for each in report.refusals
        ],
        "notChecked": report.not_checked,
        "notes": report.notes,
    }
    print(json.dumps(whole, indent=2))


FORMATS = {"text": as_text, "json": as_json, "markdown": as_markdown}


def _dumped(verdict: Verdict, report: CheckReport) -> Json:
    return {
        "workload": write_ref(verdict.workload),
        "fails": report.fails(verdict),
        "findings": [
            {"kind": each.kind, "message": each.message, "waived": each.waived} for each in verdict.findings
        ],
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
    return ", ".join(dict.fromkeys(map(_label, verdict.findings))) or "ok"


def _label(finding: Finding) -> str:
    if finding.waived:
        return f"{finding.kind} (waived)"
    return finding.kind if finding.fails else f"{finding.kind} (expected)"


def _refusal(error: InvalidInput) -> str:
    return str(InvalidInput(error.path, error.problem))


def _details(verdict: Verdict) -> Iterator[str]:
    yield from (f"{each.kind}: {each.message}" for each in verdict.findings)
    yield from map(_change, verdict.changes[:_MOST_CHANGES])
    more = len(verdict.changes) - _MOST_CHANGES
    if more > 0:
        yield f"and {more} more changes"


def _change(change: Difference) -> str:
    return f"{change.path}: {change.before or 'absent'} -> {change.after or 'absent'}"


def _figures(verdict: Verdict) -> str:
    before = "new" if verdict.replicas_before is None else verdict.replicas_before
    timeline = verdict.timeline
    extremes = f"lowest availability {timeline.lowest_available}, peak {timeline.peak_pods}"
    return f"replicas {before} -> {verdict.replicas_after}, {extremes}"


def _code(text: str) -> str:
    """In a code span nothing is markup, a link or a mention."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {visible(text, sys.stdout)} {fence}"
