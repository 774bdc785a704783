"""`python -m kgfit` is the `kgfit` command."""

from kgfit.cli import main

raise SystemExit(main())
