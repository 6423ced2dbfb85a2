"""Rollouts before they happen: the real planners against a model cluster, on a virtual clock.

`setup` builds the cluster from the caller's objects, and `loop` plans and lets the cluster answer until both
are quiet. `cluster` plays the set controllers and the kubelet: it decides when things happen, and asks the
kind's `members` what they look like. `checking` judges the `timeline` that comes of it, and `drawing` shows
it.
"""

from reconcile.simulation.checking import Finding, Verdict, check
from reconcile.simulation.drawing import draw
from reconcile.simulation.environment import Change, Environment
from reconcile.simulation.setup import simulate
from reconcile.simulation.timeline import Frame, Timeline

__all__ = ["Change", "Environment", "Finding", "Frame", "Timeline", "Verdict", "check", "draw", "simulate"]
