"""Tokenizing and reading files, on one thread"""

from __future__ import annotations

import atexit
import ctypes
import importlib
import json
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

from ..case import BUILD, WICK, Case, Measure, Unfit, timer
from ..peers.models import model_folder

until_exit = ExitStack()
atexit.register(until_exit.close)


@cache
def tokenizers() -> tuple[Any, Any, str]:
    """wick's, behind the pipe that the reference tests use, whose trip is in its time; the peer's; and their file."""
    text = (model_folder() / "tokenizer.json").read_text("utf-8")
    ours = until_exit.enter_context(importlib.import_module("tests.reference.text_driver").running_driver())
    ours.load_tokenizer(text)
    return ours, Tokenizer.from_str(text), text


def load_tokenizer() -> dict[str, Measure]:
    ours, _, text = tokenizers()
    return {WICK: timer(partial(ours.load_tokenizer, text)), "tokenizers": timer(partial(Tokenizer.from_str, text))}


def encode(keep: Callable[[str], bool]) -> dict[str, Measure]:
    ours, theirs, _ = tokenizers()
    code = "".join(path.read_text("utf-8") for path in sorted(Path(sysconfig.get_paths()["stdlib"]).glob("*.py")))
    text = "".join(filter(keep, code))[:1_000_000]
    peer = partial(theirs.encode_batch_fast, [text])  # its quickest way: no offsets
    if ours.encode(text) != peer()[0].ids:
        raise Unfit("the ids differ")
    return {WICK: timer(partial(ours.encode, text)), "tokenizers": timer(lambda: peer()[0].ids)}


@cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(BUILD / ("libwick.dylib" if sys.platform == "darwin" else "libwick.so")))
    handle, text = ctypes.c_void_p, ctypes.c_char_p
    for name, result, arguments in [
        ("wk_config_open", handle, [text]),
        ("wk_weights_open", handle, [text, ctypes.c_int, handle]),
        ("wk_weights_name_at", text, [handle, ctypes.c_size_t]),
        ("wk_weights_get_raw", handle, [handle, text]),
        ("wk_failed", ctypes.c_bool, [handle]),
        ("wk_release", None, [handle]),
    ]:
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


def release_sound(handle: int) -> None:
    if library().wk_failed(handle):
        raise Unfit("wick could not read the file")
    library().wk_release(handle)


def scratch_file() -> Path:
    return Path(until_exit.enter_context(tempfile.TemporaryDirectory())) / "file"


def read_json() -> dict[str, Measure]:
    path, words = scratch_file(), [f"Ġ{index:x}" for index in range(150_000)]
    model = {"vocab": {word: i for i, word in enumerate(words)}, "merges": [[word, word[1:]] for word in words]}
    path.write_text(json.dumps({"model": model}, indent=2, ensure_ascii=False), encoding="utf-8")
    return {
        WICK: timer(lambda: release_sound(library().wk_config_open(bytes(path)))),
        "Python's json": timer(lambda: json.loads(path.read_bytes())),
    }


def fetch_tensors(path: Path) -> Iterator[str]:
    weights, index = library().wk_weights_open(bytes(path), 0, None), 0
    while name := library().wk_weights_name_at(weights, index):
        release_sound(library().wk_weights_get_raw(weights, name))
        yield name.decode()
        index += 1
    release_sound(weights)


def read_tensors() -> dict[str, Measure]:
    path = scratch_file()
    save_file({f"layers.{i}.weight": np.zeros(4, np.float32) for i in range(10_000)}, path)
    if set(fetch_tensors(path)) != set(load_file(path)):
        raise Unfit("the names differ")
    return {WICK: timer(lambda: list(fetch_tensors(path))), "safetensors": timer(partial(load_file, path))}


CASES = [
    Case("Load SmolLM2's tokenizer", load_tokenizer, most_rounds=3),
    Case("Encode 1 MB of Python source", partial(encode, bool), most_rounds=3),
    Case("Encode one word of 1 MB", partial(encode, lambda c: c.isascii() and c.isalpha()), most_rounds=3),
    Case("Read 11 MB of JSON (the peer also builds objects)", read_json, most_rounds=3),
    Case("Fetch 10,000 small tensors through ctypes", read_tensors, most_rounds=3),
]
