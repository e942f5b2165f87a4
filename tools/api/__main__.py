"""Run in the checkout's root, with python/ on the path. It needs only the standard library and a C compiler."""

import argparse
import sys
from pathlib import Path

from . import interface, reference

root = Path(__file__).resolve().parents[2]
parser = argparse.ArgumentParser(
    prog="tools.api", description="Adds to the interface's list, and writes the reference."
)
parser.add_argument("--check", action="store_true", help="write nothing, and fail if either is not current")
if not parser.parse_args().check:
    interface.add_new_entries(root)
    reference.write(root)
faults = [*interface.faults(root), *reference.faults(root)]
sys.exit("\n".join(faults) or None)
