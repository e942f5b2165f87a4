"""Times reading JSON beside Python's json, and files of many tensors beside safetensors, taking turns.

python bench/files.py [BUILD_FOLDER]
"""

from __future__ import annotations

import ctypes
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

RUNS = 3


def load_library(build: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(build / ("libwick.dylib" if sys.platform == "darwin" else "libwick.so")))
    handle, text = ctypes.c_void_p, ctypes.c_char_p
    for name, result, arguments in [
        ("wk_config_open", handle, [text]),
        ("wk_weights_open", handle, [text, ctypes.c_int, handle]),
        ("wk_weights_name_at", text, [handle, ctypes.c_size_t]),
        ("wk_weights_get_raw", handle, [handle, text]),
        ("wk_failed", ctypes.c_bool, [handle]),
        ("wk_release", None, [handle]),
    ]:
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def release_sound(library: ctypes.CDLL, handle: int) -> None:
    if library.wk_failed(handle):
        raise SystemExit("wick could not read the file")
    library.wk_release(handle)


def read_tensors(library: ctypes.CDLL, path: Path) -> None:
    weights, index = library.wk_weights_open(bytes(path), 0, None), 0
    while name := library.wk_weights_name_at(weights, index):
        release_sound(library, library.wk_weights_get_raw(weights, name))
        index += 1
    release_sound(library, weights)


def compare(label: str, ours: Callable[[], object], peer: Callable[[], object]) -> None:
    times: list[list[float]] = [[], []]
    for _ in range(RUNS):
        for work, taken in zip((ours, peer), times, strict=True):
            start = time.perf_counter()
            work()
            taken.append(time.perf_counter() - start)
    our_time, peer_time = map(statistics.median, times)
    print(f"{label:32} wick {our_time * 1e3:7.1f} ms   peer {peer_time * 1e3:7.1f} ms   {peer_time / our_time:5.1f}x")


def main() -> None:
    library = load_library(Path(sys.argv[1] if len(sys.argv) > 1 else "build/release"))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "file"
        words = [f"Ġ{index:x}" for index in range(150_000)]
        model = {"vocab": {word: i for i, word in enumerate(words)}, "merges": [[word, word[1:]] for word in words]}
        path.write_text(json.dumps({"model": model}, indent=2, ensure_ascii=False), encoding="utf-8")
        compare(
            f"a tokenizer of {path.stat().st_size / 1e6:.1f} MB",
            lambda: release_sound(library, library.wk_config_open(bytes(path))),
            lambda: json.loads(path.read_bytes()),
        )
        for count in (10_000, 100_000):
            save_file({f"layers.{i}.weight": np.zeros(4, np.float32) for i in range(count)}, path)
            compare(f"{count} tensors", partial(read_tensors, library, path), partial(load_file, path))


if __name__ == "__main__":
    main()
