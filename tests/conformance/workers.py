"""Replays each entry in a process of its own, so that a crash or a hang costs one failure and not the run."""

from __future__ import annotations

import gc
import mmap
import multiprocessing
import signal
from collections.abc import Iterator
from multiprocessing.connection import Connection, wait
from typing import Any

from .differences import Difference
from .entries import Entry
from .replay import Failure, Selection, Tally, replay

_SECONDS_PER_CASE = 300
_NOTE_BYTES = 80


def _work(entry: Entry, selection: Selection, differences: list[Difference], note: mmap.mmap, out: Connection) -> None:
    def announce(case: str) -> None:
        note[:] = case.encode().ljust(_NOTE_BYTES)
        signal.alarm(_SECONDS_PER_CASE)

    out.send(replay(entry, selection, differences, announce))


def _collect(entry: Entry, process: Any, note: mmap.mmap, results: Connection) -> Tally:
    try:
        tally: Tally = results.recv()
        process.join()
    except EOFError:
        process.join()
        cause = signal.Signals(-process.exitcode).name if process.exitcode < 0 else f"status {process.exitcode}"
        tally = Tally()
        tally.fail(Failure(entry.name, "run", note[:].decode().strip("\0 "), f"the process ended with {cause}"))
    results.close()
    return tally


def replay_all(entries: list[Entry], selection: Selection, differences: list[Difference], jobs: int) -> Iterator[Tally]:
    context = multiprocessing.get_context("fork")
    gc.freeze()  # or each child would walk, and so copy, all of PyTorch's objects
    waiting = entries[::-1]
    running: dict[Any, tuple[Entry, Any, mmap.mmap]] = {}
    while waiting or running:
        while waiting and len(running) < jobs:
            entry, note = waiting.pop(), mmap.mmap(-1, _NOTE_BYTES)
            results, out = context.Pipe(duplex=False)
            process = context.Process(target=_work, args=(entry, selection, differences, note, out))
            process.start()
            out.close()
            running[results] = (entry, process, note)
        for ready in wait(list(running)):
            assert isinstance(ready, Connection)
            yield _collect(*running.pop(ready), ready)
    gc.unfreeze()
