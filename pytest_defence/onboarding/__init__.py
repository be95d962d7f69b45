"""Proposes a first config, from what a project already enforces.

``proposal`` assembles the config as a ``draft``. ``importer`` decides what each pre-commit hook
becomes: ``manifests`` reads what the catalogue knows of it, ``natives`` translates its arguments,
``filters`` its files and ``pins`` its versions. ``survey`` finds the tools that no hook names, and
``sparing`` the findings that would be new. ``drift`` compares the two configs later on.
"""
