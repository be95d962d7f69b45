"""What Linux and macOS do in their own way. ``windows`` is its counterpart."""
