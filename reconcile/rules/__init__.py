"""Decisions that are the same for every kind. None of them asks which kind it is deciding for.

How far to scale at each step is not among them: there the kinds differ on purpose, as upstream's do.
"""
