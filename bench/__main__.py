"""Times wick beside its peers, in turns, after checking that their results agree."""

from __future__ import annotations

import argparse
import gc
import importlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from . import machine, suites
from .case import BUILD, ROOT, Case, Unfit, peer_notes
from .report import HEADINGS, READINGS, cells, machine_line, tally, text_line, write_page
from .results import Results, load, merged, save
from .rounds import run_case


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a suite, a part of a case's name, or SUITE:PART (default: all)")
    add("--list", action="store_true", help="print the cases' names, and measure nothing")
    add("--rounds", type=count, default=5, help="turns of each contestant (default: 5, and fewer for slow cases)")
    add("--threads", type=count, help="for every contestant (default: as many as wick takes)")
    add("--avx2", action="store_true", help="hold every contestant to AVX2")
    add("--json", type=Path, default=BUILD / "bench.json", metavar="FILE", help="where the readings are saved")
    add("--load", type=Path, nargs="+", metavar="FILE", help="take saved readings, and measure nothing")
    add("--page", action="store_true", help="put these cases into the tables and chart of docs/performance.md")
    add("--anew", action="store_true", help="with --page: drop the readings that the page has")
    return parser.parse_args()


def chosen_cases(names: list[str]) -> Iterator[tuple[str, str, Case]]:
    """Each with its suite's name and title. Suites that cannot match are not imported."""
    known = suites.names()
    wanted = [(name, "") if name in known else name.rpartition(":")[::2] for name in names or [""]]
    for suite in known:
        parts = [part for of, part in wanted if of in ("", suite)]
        if parts:
            module = importlib.import_module(f"{suites.__name__}.{suite}")
            title = (module.__doc__ or suite).splitlines()[0].rstrip(".")
            yield from ((suite, title, case) for case in module.CASES if any(part in case.name for part in parts))


def measure(cases: list[tuple[str, str, Case]], rounds: int) -> tuple[Results, int]:
    """With the number of cases that could not be timed."""
    start, unfit, last_title = time.monotonic(), 0, ""
    results = Results(machine.measure_machine(), peer_notes, [])
    print(machine_line(results.machine))
    for _, title, case in cases:
        if title != last_title:
            print("\n" + text_line((last_title := title, *HEADINGS[1:])))
        try:
            rows = run_case(title, case, rounds, results.machine)
        except Unfit as reason:
            print(f"{case.name}: NOT TIMED: {reason}", flush=True)
            unfit += 1
            continue
        results.rows.extend(rows)
        print(*(text_line(cells(row)) for row in rows), sep="\n", flush=True)
        gc.collect(1)
    print("", *(f"{name}: {note}" for name, note in peer_notes.items()), sep="\n")
    print(f"{tally(results.rows)}, in {time.monotonic() - start:.0f} s")
    return results, unfit


def update_page(runs: list[Results], anew: bool) -> None:
    order = [(title, case.name) for _, title, case in chosen_cases([])]
    kept = load(READINGS) if READINGS.exists() and not anew else []
    for run in runs:
        kept = merged(kept, run, order)
    if not any(run.rows for run in kept):
        sys.exit("bench: there are no readings for the page")
    save(kept, READINGS)
    write_page(load(READINGS))


def main() -> None:
    settings, unfit = parse_arguments(), 0
    if settings.avx2:
        machine.hold_to_avx2()
    if settings.threads:
        os.environ["WICK_THREADS"] = str(settings.threads)
    sys.path.insert(0, str(ROOT / "python"))
    if settings.load:
        runs = [run for path in settings.load for run in load(path)]
        for run in runs:
            print(machine_line(run.machine), *(text_line(cells(row)) for row in run.rows), sep="\n")
    else:
        cases = list(chosen_cases(settings.names))
        if not cases:
            sys.exit("bench: no case has such a name; --list prints them")
        if settings.list:
            print(*(f"{suite}:{case.name}" for suite, _, case in cases), sep="\n")
            return
        results, unfit = measure(cases, settings.rounds)
        save(runs := [results], settings.json)
    if settings.page:
        update_page(runs, settings.anew)
    if unfit:
        sys.exit(f"bench: {unfit} of the cases could not be timed")


if __name__ == "__main__":
    main()
