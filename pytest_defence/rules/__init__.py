"""House rules: each ``rule`` is a Markdown file, run by the ``ruleset`` and held to its ``proof``.

Two come built in: no ``suppressions``, and an up-to-date ``context`` for coding agents. None of
this is imported by a project that does not use it.
"""
