"""House rules: each ``rule`` is a Markdown file, which ``ruleset`` runs and ``proof`` tests.

Three checks are built in: ``suppressions`` forbids ignore comments, ``strict`` wants a reason for
each ``narrowing``, and ``context`` keeps the instructions for coding agents current. A project
imports only what it uses.
"""
