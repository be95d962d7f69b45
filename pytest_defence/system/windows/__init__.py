"""What Windows does in its own way. ``posix`` is its counterpart."""
