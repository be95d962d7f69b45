"""Checking a change at the moment of the write.

The ``api`` turns ``operations``, as ``steps``, or a command into a ``transaction`` over some
``subjects``, which ends in a ``receipt``. Every change is judged by ``review`` and written by
``commit``, whose ``journal`` lets ``undo`` put the files back, even after a kill.
``impact`` says what a change would break in other files, and ``own_settings`` whether it breaks us.

A ``fix`` is worked out in memory by ``fixing``, held against ``unstaged`` work, and written by
``landing`` and ``staging``. The ``last_fix`` can be undone.
"""
