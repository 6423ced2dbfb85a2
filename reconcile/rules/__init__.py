"""Decisions that are the same for every kind."""
