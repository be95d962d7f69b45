"""From a request to the pairs that it covers.

The ``planner`` matches validators with the files of a ``search``. A partial run keeps only the
pairs that are ``affected``, by the ``reach`` of a change or as ``importers`` of a module.
``hook_skips`` reads a git hook's ``SKIP``.
"""
