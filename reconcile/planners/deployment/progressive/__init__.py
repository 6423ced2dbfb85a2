"""Canary steps and blue-green: one engine, which starts at `engine.py`.

All progress is in annotations on the sets, and a pass acts only on what is stored there: one that writes a
record or a mark moves nothing. So a pass that is lost, repeated or cut short leaves a state that the next can
read.
"""
