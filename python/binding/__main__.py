"""`python -m binding [FOLDER]`, run in python/: writes the binding there, or else into the checkout's package."""

import sys
from pathlib import Path

from . import generate

root = Path(__file__).resolve().parents[2]
generate(root, Path(sys.argv[1]) if len(sys.argv) > 1 else root / "python" / "wick" / "_generated")
