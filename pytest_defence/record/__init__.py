"""The record: the ``decisions`` that accept findings, each with a ``justification``.

``acceptance`` applies them to a run, and ``adoption`` writes a ``baseline`` from one.
"""
