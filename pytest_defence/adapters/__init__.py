"""The adapter interface in ``base``, and what adapters share. The bundled ones are the catalogue.

A tool's ``definition`` is its TOML file. A ``recipe`` adds ``steps`` to run and ``readers`` of
their output. ``configs`` reads tools' own settings.

``inputs`` are what a verdict may depend on. A ``toolbox`` finds a validator's programs, perhaps in
one of the ``environments`` that ``installing`` makes from the ``indexes``.

``parser``, ``command`` and ``server`` are the kinds of adapter that run in process, as a user's
``cmd``, and through a long-lived server. ``forbid`` and ``bridge`` are behind the keys ``forbid``
and ``hook``. ``plugins`` finds those that others offer. ``ignores`` reads how a tool's own config
silences it, and ``hosts`` is for a tool whose rules the project writes.
"""
