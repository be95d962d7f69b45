"""A first config, from what a project already enforces.

``proposal`` puts it together, as a ``draft``. For each of the project's pre-commit hooks,
``importer`` decides what it becomes: ``natives`` and ``small_checks`` know those that a bundled
validator replaces, with their ``pins`` and ``manifests``. ``survey`` finds the tools that no hook
names, and ``sparing`` the files to leave out.
"""
