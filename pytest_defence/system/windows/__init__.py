"""The code that is specific to Windows. ``posix`` is its counterpart."""
