"""The only code that knows the operating system.

``process`` runs tools, ``foreground`` a user's own command, and ``git`` git. ``pipes`` and
``sockets`` talk to what stays running. ``files``, ``locks`` and ``directories`` are the disk, and
``signals`` is this process's own.
"""
