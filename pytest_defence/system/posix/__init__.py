"""The code that is specific to Linux and macOS. ``windows`` is its counterpart."""
