"""Canary steps and blue-green: a second planner for Deployments. Start at `planner.py`.

All progress is in annotations on the sets, and a plan acts only on what is stored there: one that writes a
record or a mark moves nothing. So a plan that is lost, repeated or cut short leaves a state that the next can
read. Each plan starts a rollout, or else records its progress, or else moves pods and traffic towards it.
"""
