"""Times wick's tokenizer beside `tokenizers`, in turns and on one thread, after checking that their ids agree.

Usage: python bench/tokenizer.py TOKENIZER_JSON, with the build in WICK_BUILD (default build/release).
wick's time includes a trip through a pipe, to the program that the reference tests use.
"""

import sys
import sysconfig
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from tokenizers import Tokenizer

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/reference"))
from text_driver import running_driver


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def report(name: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    turns = [(seconds(ours), seconds(theirs)) for _ in range(3)]
    mine, peer = (1000 * median(times) for times in zip(*turns, strict=True))
    ratios = [peer_time / my_time for my_time, peer_time in turns]
    print(f"{name:18} wick {mine:6.1f} ms  tokenizers {peer:6.1f} ms  {min(ratios):.1f}x to {max(ratios):.1f}x")


def main() -> None:
    file = Path(sys.argv[1]).read_text("utf-8")
    code = "".join(path.read_text("utf-8") for path in sorted(Path(sysconfig.get_paths()["stdlib"]).glob("*.py")))
    word = "".join(letter for letter in code if letter.isascii() and letter.isalpha())
    reference = Tokenizer.from_str(file)

    def reference_ids(text: str) -> list[int]:
        return list(reference.encode_batch_fast([text])[0].ids)  # its quickest way: no offsets

    with running_driver() as wick:
        wick.load_tokenizer(file)
        report("load", partial(wick.load_tokenizer, file), partial(Tokenizer.from_str, file))
        for name, text in [("1 MB of code", code[:1_000_000]), ("one word of 1 MB", word[:1_000_000])]:
            if wick.encode(text) != reference_ids(text):
                sys.exit(f"{name}: the ids differ")
            report(name, partial(wick.encode, text), partial(reference_ids, text))


if __name__ == "__main__":
    main()
