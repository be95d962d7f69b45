"""House rules: each ``rule`` is a Markdown file, run by the ``ruleset`` and held to its ``proof``.

Three come built in: no ``suppressions``, a ``strict`` account of each ``narrowing``, and an
up-to-date ``context`` for coding agents. A project imports only what it uses.
"""
