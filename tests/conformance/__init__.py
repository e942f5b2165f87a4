"""Replays PyTorch's own operator samples on wick. Run `python -m tests.conformance --help` in the checkout's root."""

import sys
from pathlib import Path

# The package under test is this checkout's, whichever one is installed.
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))
