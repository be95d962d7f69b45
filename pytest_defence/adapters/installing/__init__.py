"""All that downloads pinned tools. An ordinary check imports none of it.

``sync`` makes an environment. It gives a ``job`` to ``with_uv``, ``with_npm`` and ``with_conda``,
which each drive one installer. ``uv_settings`` and ``conda_settings`` tell those where packages
come from, and ``rattler_process`` is the process in which py-rattler runs.

Each of the three can ``install``, ``lock``, and find the ``newest`` of a package's ``releases``.
"""
