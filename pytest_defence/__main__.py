"""``python -m pytest_defence`` is the ``defence`` command."""

from pytest_defence.cli import main

raise SystemExit(main())
