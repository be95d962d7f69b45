"""A module per tool, each holding only what is peculiar to it. See ``registry`` for the list."""
