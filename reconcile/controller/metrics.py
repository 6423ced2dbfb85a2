"""Metrics in Prometheus' text format. Those that controller-runtime has keep its names, for its dashboards.

No label has a workload's name, since there can be thousands.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import get_args

from reconcile import waits
from reconcile.model.kinds import Kind
from reconcile.model.plan import Plan
from reconcile.model.reports import RolloutState

_RESULTS = "success", "error", "requeue"
_FAILED = (
    *(waits.RolloutFailed, waits.StrategyInvalid, waits.TemplateAltered, waits.SetRefused, waits.NameTaken),
    *(waits.ChildFailed, waits.StagesEmpty, waits.MachineFailed, waits.MachineAltered, waits.Refused),
)
# These say something of a rollout that is over.
_REMARKS = waits.OnlyNewMachines, waits.RolloutScheduled, waits.SelectorOverlap


def state_of(plan: Plan) -> RolloutState:
    if not (plan.waiting or plan.actions):
        return "done"
    if any(isinstance(wait, _FAILED) for wait in plan.waiting):
        return "failed"
    if any(map(_is_pause, plan.waiting)):
        return "paused"
    is_over = not plan.actions and all(isinstance(wait, _REMARKS) for wait in plan.waiting)
    return "done" if is_over else "progressing"


def _is_pause(wait: waits.Wait) -> bool:
    return isinstance(wait, waits.Paused | waits.Held) or (
        isinstance(wait, waits.AtGate) and wait.kind != "route"
    )


class Metrics:
    def __init__(self) -> None:
        # By kind and result, and by method and status.
        self.reconciles: Counter[tuple[Kind, str]] = Counter()
        self.requests: Counter[tuple[str, int]] = Counter()

    def text(
        self,
        kinds: Sequence[Kind],
        leases: Mapping[str, bool],
        depths: Counter[Kind],
        states: Counter[tuple[Kind, RolloutState]],
        gates: Counter[str],
    ) -> str:
        families = [
            _family(
                "leader_election_master_status",
                "1 while this process leads, and 0 while it waits.",
                [({"name": name}, int(is_held)) for name, is_held in leases.items()],
            ),
            _family(
                "workqueue_depth",
                "Workloads that wait for their turn.",
                [({"name": kind.resource, "controller": kind.resource}, depths[kind]) for kind in kinds],
            ),
            _family(
                "controller_runtime_reconcile_total",
                "Plans, by how making and sending them ended.",
                [
                    ({"controller": kind.resource, "result": result}, self.reconciles[kind, result])
                    for kind, result in product(kinds, _RESULTS)
                ],
            ),
            _family(
                "rest_client_requests_total",
                "Calls to the API server that have ended.",
                [
                    ({"method": method, "code": str(status or "<error>")}, count)
                    for (method, status), count in sorted(self.requests.items())
                ],
            ),
            _family(
                "reconcile_rollouts_workloads",
                "Workloads and parents, by the state that their last plan found.",
                [
                    ({"controller": kind.resource, "state": state}, states[kind, state])
                    for kind, state in product(kinds, get_args(RolloutState))
                ],
            ),
            _family(
                "reconcile_rollouts_open_gates",
                "Gates that are open, by their kind.",
                [({"kind": kind}, gates[kind]) for kind in sorted({"analysis", "pause", "route", *gates})],
            ),
        ]
        return "".join(f"{line}\n" for family in families for line in family)


def _family(name: str, about: str, samples: Iterable[tuple[Mapping[str, str], int]]) -> Iterator[str]:
    yield f"# HELP {name} {about}"
    yield f"# TYPE {name} {'counter' if name.endswith('_total') else 'gauge'}"
    for labels, value in samples:
        pairs = ",".join(f'{label}="{_escaped(text)}"' for label, text in labels.items())
        yield f"{name}{{{pairs}}} {value}"


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
