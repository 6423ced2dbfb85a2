"""Frozen values: what was observed, and what a plan says about it."""
