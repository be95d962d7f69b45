"""From files to verdicts, in a folder for each step.

``planning`` turns a ``request`` into a ``plan`` of pairs. ``execution`` finds each pair's raw
verdict, in the ``cache`` or by running its tool. ``settle`` makes those final, as a ``run``.
``comparison`` tells two runs apart.

The steps share the ``validators``, a verdict's ``inputs``, the ``placement`` of a tool in the
project or the sandbox, and the ``impostors``: files that are not what their names say.
"""
