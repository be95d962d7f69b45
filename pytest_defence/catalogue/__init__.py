"""The bundled adapters: a module per tool, each holding only what is peculiar to it.

A module's name, with ``-`` for ``_``, is its adapter's, and it implements the same hook as a
plugin. Modules whose names start with ``_`` are what a family of adapters shares.
"""
