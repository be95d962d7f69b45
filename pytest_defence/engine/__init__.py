"""From files to verdicts.

The ``planner`` makes a ``plan`` of pairs from a ``request`` and a ``search`` of a tree. A partial
run has only those ``affected``. ``execute`` finds each pair's raw verdict in the ``cache``, or by
``batching`` it for a ``checker``, which makes an ``attempt`` and proves silence with ``canaries``.
``placement`` says which tools may run in the project, and the rest run in ``isolation``.
What is affected, and the cache's keys, both follow from a
verdict's ``inputs``. ``settle`` makes verdicts final, as a ``run``, and ``impostors`` knows the
files that are not what their names say. ``compare`` tells two runs apart, by the ``identity`` of
their findings. ``fixers`` make patches, and the ``doctor`` says whether a validator can work here.
``runners`` have their turn last.
"""
