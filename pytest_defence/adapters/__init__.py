"""The adapter interface in ``base``, and what adapters share. The bundled ones are the catalogue.

``parser``, ``command`` and ``server`` are the kinds of adapter that run in process, as a user's
``cmd``, and through a long-lived server. ``plugins`` finds those that others offer.
"""
