"""Replays PyTorch's OpInfo samples on wick, and fails on any disagreement that is not a listed difference."""

from __future__ import annotations

import argparse
import fnmatch
import logging
import os
import sys
import warnings

from .operations import FAMILIES


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m tests.conformance", description=__doc__)
    families = ", ".join(FAMILIES)
    parser.add_argument("names", nargs="*", help=f"operations (add, F.pad, 'F.conv*') or families ({families})")
    parser.add_argument("-d", "--dtypes", help="only these, such as f32,bf16")
    parser.add_argument("-c", "--checks", help="of values,strided,in-place,meta,gradient,second-order,error")
    parser.add_argument("-v", "--verbose", action="store_true", help="show every disagreement, not each entry's first")
    parser.add_argument("-j", "--jobs", type=int, default=min(os.cpu_count() or 1, 8), help="processes at once")
    parser.add_argument("--thorough", action="store_true", help="use OpInfo's larger set, its reference_inputs")
    return parser


def _operations(parser: argparse.ArgumentParser, names: list[str]) -> list[str]:
    known = [operation for family in FAMILIES.values() for operation in family]
    chosen: list[str] = []
    for name in names:
        found = FAMILIES.get(name) or fnmatch.filter(known, name) or fnmatch.filter(known, f"F.{name}")
        if not found:
            parser.error(f"{name} is no operation or family in tests/conformance/operations.py")
        chosen += found
    return list(dict.fromkeys(chosen)) or known


def _chosen(parser: argparse.ArgumentParser, listed: str | None, known: tuple[str, ...]) -> tuple[str, ...]:
    chosen = tuple(listed.split(",")) if listed else known
    if unknown := set(chosen) - set(known):
        parser.error(f"{', '.join(sorted(unknown))} is none of {', '.join(known)}")
    return chosen


def main(arguments: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    operations = _operations(parser, options.names)

    # PyTorch takes seconds to import, so that waits until the command line is known to be good.
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    import torch
    import wick

    from . import report
    from .differences import load_differences
    from .entries import entries_of
    from .replay import Selection, Tally
    from .workers import replay_all

    torch.set_num_threads(1)
    wick.set_num_threads(1)
    every = Selection()
    dtypes, checks = _chosen(parser, options.dtypes, every.dtypes), _chosen(parser, options.checks, every.checks)
    selection = Selection(dtypes, checks, options.thorough)
    entries = [entry for operation in operations for entry in entries_of(operation)]
    differences = load_differences()
    print(f"{len(operations)} operations in {len(entries)} entries of PyTorch {torch.__version__}", flush=True)
    tally = Tally()
    for part in replay_all(entries, selection, differences, max(options.jobs, 1)):
        tally.add(part)
    if selection == every:
        report.fail_stale_differences(tally, differences, entries, whole=not options.names)
    if not options.names:
        report.fail_low_agreement(tally)
    print(report.report(tally, differences, options.verbose))
    return 1 if tally.failures or not tally.counts else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
