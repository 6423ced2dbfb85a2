"""Plan rollouts with pure functions: observed objects in, the writes to make and the reasons for them out."""

from reconcile import waits
from reconcile.applying import apply
from reconcile.model.actions import (
    Action,
    Adopt,
    Annotate,
    Apply,
    Create,
    Delete,
    Relabel,
    Release,
    Scale,
    SetStatus,
    Update,
)
from reconcile.model.deployment import DeploymentStatus
from reconcile.model.deploymentconfig import ConfigStatus
from reconcile.model.errors import InvalidInput
from reconcile.model.kinds import Kind
from reconcile.model.machinedeployment import MachineStatus
from reconcile.model.objects import Object, Ref
from reconcile.model.plan import Plan
from reconcile.model.policy import UPSTREAM, Policy
from reconcile.model.snapshot import Snapshot
from reconcile.model.strategy import Gate, Traffic
from reconcile.model.templates import Difference
from reconcile.planning import plan, plan_all
from reconcile.wire.dumping import dump, load_plan
from reconcile.wire.loading import load
from reconcile.wire.requests import Request, to_requests

__all__ = [
    "UPSTREAM",
    "Action",
    "Adopt",
    "Annotate",
    "Apply",
    "ConfigStatus",
    "Create",
    "Delete",
    "DeploymentStatus",
    "Difference",
    "Gate",
    "InvalidInput",
    "Kind",
    "MachineStatus",
    "Object",
    "Plan",
    "Policy",
    "Ref",
    "Relabel",
    "Release",
    "Request",
    "Scale",
    "SetStatus",
    "Snapshot",
    "Traffic",
    "Update",
    "apply",
    "dump",
    "load",
    "load_plan",
    "plan",
    "plan_all",
    "to_requests",
    "waits",
]
