"""Moving pins and locking them, for ``defence update`` and ``defence sync --lock``.

``pins`` finds and rewrites the pins in a config, ``moves`` chooses their new versions, and
``locks`` works out each project's ``defence.lock``. Both ask the installers through ``jobs``.
``saving`` writes the files, and ``update`` puts these steps in order.
"""
