"""Finding, reading and checking the project's settings."""
