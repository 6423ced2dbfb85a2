"""Rollouts before they happen: the real planners against a model cluster, on a virtual clock.

    checks     searches each timeline for findings, and `drawing` shows one
    runs       keeps the clock, and advances workloads, Jobs and releases
    cluster    plays the set controllers, the kubelet and a gateway
    admission  says which pods may start in a namespace
    inputs     reads live objects and manifests

Each imports only from those below it. Start at `simulating.py`, or at `checks/verdicts.py`.
"""

from reconcile.simulation.checks.findings import Finding
from reconcile.simulation.checks.verdicts import Verdict, check
from reconcile.simulation.drawing import draw
from reconcile.simulation.environment import Change, Environment
from reconcile.simulation.simulating import simulate
from reconcile.simulation.timeline import Frame, Timeline

__all__ = ["Change", "Environment", "Finding", "Frame", "Timeline", "Verdict", "check", "draw", "simulate"]
