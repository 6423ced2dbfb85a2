"""Frozen values: what was observed, and what a plan says about it. Nothing here decides anything.

Each kind has a file, whose classes mirror the API's JSON with only the fields that some plan reads.
"""
