"""Rollouts before they happen: the real planners against a model cluster, on a virtual clock."""

from reconcile.simulation.checking import Finding, Verdict, check
from reconcile.simulation.drawing import draw
from reconcile.simulation.environment import Change, Environment
from reconcile.simulation.setup import simulate
from reconcile.simulation.timeline import Frame, Timeline

__all__ = ["Change", "Environment", "Finding", "Frame", "Timeline", "Verdict", "check", "draw", "simulate"]
