"""A first config, from what a project already enforces.

``proposal`` puts it together, as a ``draft``. ``precommit`` reads the project's hooks, and
``importer`` decides what each becomes: ``natives`` and ``small_checks`` know those that a bundled
validator replaces, with their ``pins``. ``survey`` finds the tools that no hook names.
"""
