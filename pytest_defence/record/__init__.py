"""The record: the ``decisions`` that accept findings, each with a ``justification``.

``acceptance`` applies them to a run, and ``adoption`` writes a ``baseline`` from one. ``matching``
finds a finding's entry in a baseline, even if the ``history`` shows its file under another name.
"""
