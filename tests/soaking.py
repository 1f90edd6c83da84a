"""Tests marked `soak` run briefly in `make test`, and at their full length in `make soak`."""

import os

IS_SOAK = os.environ.get("SOAK") == "1"
