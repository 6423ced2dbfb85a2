"""Rollouts before they happen: the real planners against a model cluster, on a virtual clock.

    reading      `inventory` reads the input, and a `proposal` has it before and after the manifests
    running      `schedule` keeps the clock, and advances the runs of `workloads`, `jobs` and `releases`
    the cluster  `cluster` plays the set controllers and the kubelet, and asks the kind's `members` what they
                 look like. Runs share a `scene`, where each namespace's `admission` says which pods may start
    judging      `checking` searches each `timeline` for `findings`, and `drawing` shows one

Start at `setup.py`, or at `checking.py`.
"""

from reconcile.simulation.checking import Verdict, check
from reconcile.simulation.drawing import draw
from reconcile.simulation.environment import Change, Environment
from reconcile.simulation.findings import Finding
from reconcile.simulation.setup import simulate
from reconcile.simulation.timeline import Frame, Timeline

__all__ = ["Change", "Environment", "Finding", "Frame", "Timeline", "Verdict", "check", "draw", "simulate"]
