"""The adapter interface, what every adapter shares, and the bundled ones in ``tools``."""
