"""From files to verdicts.

A ``request`` and a tree make a ``plan`` of pairs. ``execute`` finds each pair's raw verdict in the
``cache``, or by ``batching`` it for an ``attempt``. ``settle`` makes those final, as a
``run``. ``compare`` tells two runs apart, by the ``identity`` of their findings.
``impostors`` knows the files that are not what their names say.
"""
