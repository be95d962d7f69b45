"""Checks a change at the moment that it is written.

``api`` runs ``operations`` (as ``steps``) or a command in a ``transaction``. The files that it
edits are ``subjects``, and its result is a ``receipt``. ``review`` judges every change and
``commit`` writes it. The ``journal`` lets ``undo`` put the files back, even after a kill.
``impact`` finds what a change breaks in other files, and ``own_settings`` whether our config loads.

For a ``fix``, ``fixing`` and its ``rounds`` work out a ``proposal`` in memory, and ``unstaged``
checks that it harms no unstaged work. ``landing`` and ``staging`` write it, and ``last_fix`` undoes
it.
"""
