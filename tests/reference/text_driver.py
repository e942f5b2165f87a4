"""The Python side of text_driver.c."""

import json
import os
import subprocess
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

# In the order of wk_encode_batch_options.
BATCH_DEFAULTS = {
    "add_special_tokens": 1,
    "split_special_tokens": 0,
    "max_length": 0,
    "truncation": 0,
    "truncate_left": 0,
    "min_length": 0,
    "pad_to_multiple_of": 0,
    "pad_id": -1,
    "pad_left": 0,
    "offsets": 0,
}


class WickError(Exception):
    """A failed call, with wick's message."""


class Driver:
    """Holds one tokenizer and one chat template at a time."""

    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self.requests, self.replies = requests, replies

    def _send(self, verb: str, flag: str, data: bytes) -> None:
        for field in (verb.encode(), flag.encode(), data):
            self.requests.write(b"%d\n%b" % (len(field), field))
        self.requests.flush()

    def _receive(self) -> tuple[bytes, bytes]:
        status, data = (self.replies.read(int(self.replies.readline())) for _ in range(2))
        if status == b"error":
            raise WickError(data.decode())
        return status, data

    def _ask(self, verb: str, flag: str, data: bytes) -> bytes:
        self._send(verb, flag, data)
        return self._receive()[1]

    def load_tokenizer(self, text: str) -> None:
        self._ask("tokenizer", "", text.encode())

    def open_tokenizer(self, path: Path | str) -> None:
        self._ask("open", "", os.fsencode(path))

    def encode_batch(self, texts: Sequence[str], pairs: Sequence[str] | None = None, **options: int) -> list[list[int]]:
        """The ids, type ids, mask and perhaps offsets, each flattened."""
        chosen = BATCH_DEFAULTS | options
        settings = " ".join(str(int(value)) for value in [*chosen.values(), pairs is not None])
        rows = texts if pairs is None else [text for row in zip(texts, pairs, strict=True) for text in row]
        self._send("batch", settings, "".join(text + "\0" for text in rows).encode())
        return [array("q", self._receive()[1]).tolist() for _ in range(4 if chosen["offsets"] else 3)]

    def encode(self, text: str, add_special: bool = True, split_special: bool = False) -> list[int]:
        return array("q", self._ask("encode", "a" * add_special + "s" * split_special, text.encode())).tolist()

    def decode(self, ids: Sequence[int], skip_special: bool) -> str:
        return self._ask("decode", "s" * skip_special, array("q", ids).tobytes()).decode()

    def stream(self, ids: Sequence[int], skip_special: bool) -> list[str]:
        """Raises UnicodeDecodeError if a piece is not whole characters."""
        self._send("stream", "s" * skip_special, array("q", ids).tobytes())
        pieces = [self._receive()[1] for _ in range(len(ids) + 1)]
        return [piece.decode() for piece in pieces]

    def load_template(self, source: str) -> None:
        self._ask("template", "", source.encode())

    def open_template(self, folder: Path, name: str = "") -> bool:
        """Whether the folder has a template."""
        self._send("folder", name, os.fsencode(folder))
        return self._receive()[0] == b"ok"

    def render(self, add_generation_prompt: bool = False, **variables: object) -> str:
        return self._ask("render", "g" * add_generation_prompt, json.dumps(variables).encode()).decode()


@contextmanager
def running_driver() -> Iterator[Driver]:
    program = Path(os.environ.get("WICK_BUILD", "build/release"), "tests/reference/text_driver")
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        yield Driver(process.stdin, process.stdout)
    assert process.returncode == 0, "the driver crashed or leaked"
