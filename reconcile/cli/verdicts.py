"""The report of `check`, as text, JSON or Markdown."""

import json
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from reconcile.cli.notes import CONSTRAINTS
from reconcile.cli.terminal import GREEN, RED, YELLOW, say, visible
from reconcile.model.annotations import MANIFEST
from reconcile.model.constraints import ResourceQuota
from reconcile.model.deployment import Deployment
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.needs import Name
from reconcile.model.sets import PodSet
from reconcile.model.templates import Difference, all_containers
from reconcile.simulation import Verdict
from reconcile.simulation.checks.findings import Finding
from reconcile.simulation.inputs.gaps import unknown_parents
from reconcile.simulation.inputs.inventory import Inventory
from reconcile.simulation.inputs.proposal import Proposal
from reconcile.wire.dumping import write_ref

_MOST_CHANGES = 20

_UNSIMULATED = "StatefulSet", "DaemonSet", "CronJob", "Job", "Rollout", "ReplicaSet", "Pod"
_UNSIMULATED_CHILDREN = "StatefulSet", "DaemonSet", "CronJob", "PersistentVolumeClaim"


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


def unchecked(proposal: Proposal, verdicts: Sequence[Verdict]) -> list[str]:
    """What in the change runs pods and was not simulated, and the rules that could not be read."""
    inventory = proposal.inventory
    runs_pods = {*_UNSIMULATED, *(each["kind"] for each in inventory.skipped if "template" in each["spec"])}
    changed = (*inventory.manifests.items(), *proposal.pruned.items())
    left = {
        (kind, place or "default", name)
        for place, names in changed
        for kind, name in names
        if kind in runs_pods
    }
    left |= {each for each in unknown_parents(proposal.before) if _has_manifest(inventory, *each)}
    left |= _unsimulated_children(proposal, verdicts)
    left -= {(each.workload.kind.name, each.workload.namespace, each.workload.name) for each in verdicts}
    unread = [each for each in inventory.skipped if each["kind"] in CONSTRAINTS]
    left |= {
        (each["kind"], each["metadata"]["namespace"] or "default", each["metadata"]["name"])
        for each in unread
    }
    return sorted(
        f"{kind} {place}/{name}" for kind, place, name in left if inventory.namespace in (None, place)
    )


def _has_manifest(inventory: Inventory, kind: str, namespace: str, name: str) -> bool:
    return Name(kind, name) in inventory.manifests_in(namespace)


def _unsimulated_children(proposal: Proposal, verdicts: Sequence[Verdict]) -> set[tuple[str, str, str]]:
    """Those that a release would write, and whose pods or storage no simulation models."""
    before = {None, *(each.metadata.annotations.get(MANIFEST) for each in proposal.before.values())}
    final = verdicts[0].timeline.final.related if verdicts else ()
    return {
        (each.kind.name, each.metadata.namespace, each.name)
        for each in final
        if each.kind.name in _UNSIMULATED_CHILDREN and each.metadata.annotations.get(MANIFEST) not in before
    }


def caveats(proposal: Proposal) -> list[str]:
    notes = ["Scheduling is not modelled: every pod is taken to find a node."]
    namespace = proposal.inventory.namespace
    if not any(namespace in (None, key[0]) for key in proposal.before):
        notes.insert(
            0, "The dump has no live object, so everything is taken to be new, and to have no quota."
        )
    if any(isinstance(each, ResourceQuota) for each in proposal.after.values()):
        notes += _caveats_on_additions(proposal)
    return notes


def _caveats_on_additions(proposal: Proposal) -> Iterator[str]:
    """Only live pods show what a webhook adds, and a quota counts that."""
    inventory = proposal.inventory
    changed = [
        each for each in proposal.workloads if isinstance(each, Deployment) and inventory.manifest_of(each)
    ]
    if any(inventory.classes.hides_overhead(each.spec.template.spec.thaw()) for each in changed):
        yield "A RuntimeClass is not in the dump, so its overhead counts only where live pods show it."
    sets = {each.metadata.uid: each for each in proposal.before.values() if isinstance(each, PodSet)}
    specs = {key: spec for key, spec in inventory.pod_specs.items() if key in proposal.before}
    if not specs and any(each.status.replicas for each in sets.values()):
        yield "The dump has no pod, so no quota is charged for injected sidecars."
    for key, spec in specs.items():
        owner = proposal.before[key].metadata.controller
        if owner is None or owner.uid not in sets:
            continue
        if len(all_containers(spec)) > len(all_containers(sets[owner.uid].spec.template.spec.thaw())):
            yield (
                "Some pods have injected sidecars. New pods are charged for those that their own workload "
                "has now, so a new workload or Job is charged for none."
            )
            return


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
