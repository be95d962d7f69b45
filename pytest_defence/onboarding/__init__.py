"""Proposes a first config, from what a project already enforces.

``proposal`` assembles the config as a ``draft``. ``importer`` decides what each pre-commit hook
becomes. ``natives`` recognises the hooks that a bundled validator replaces, ``manifests`` knows
their defaults, and ``pins`` their versions. ``survey`` finds the tools that no hook names, and
``sparing`` finds the files to leave out.
"""
