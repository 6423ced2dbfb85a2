"""Rollouts before they happen: the real planners against a model cluster, on a virtual clock."""

from reconcile.simulation.drawing import draw
from reconcile.simulation.environment import Change, Environment
from reconcile.simulation.running import simulate
from reconcile.simulation.timeline import Frame, Timeline

__all__ = ["Change", "Environment", "Frame", "Timeline", "draw", "simulate"]
