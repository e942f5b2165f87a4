"""Checks that each layer includes only the layers above it, and that only src/base allocates or can end the process."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS = ["base", "tensor", "backend", "autograd", "ops", "io", "nn", "train", "text", "image", "models"]

# What ends the host's process is banned everywhere. The rest must pass through src/base, where tests can make it fail.
FATAL = re.compile(r"(?<![\w.>])(abort|exit|_exit|assert)\s*\(")
UNWATCHED = re.compile(r"(?<![\w.>])(malloc|calloc|realloc|strdup|strndup|fopen|open|mmap|rename|fsync)\s*\(")
INCLUDE = re.compile(r'#include\s+"([^"]+)"')
COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)


def c_files(folder: str) -> list[Path]:
    return sorted(path for path in (ROOT / folder).rglob("*") if path.suffix in (".c", ".h", ".def"))


def library_faults(path: Path) -> Iterator[str]:
    text = path.read_text()
    layer = path.relative_to(ROOT / "src").parts[0]
    # An architecture is a user of the public API, with the blocks that it shares with the others.
    is_architecture = layer == "models" and path.suffix == ".c" and re.search(r"^const architecture ", text, re.M)
    for included in INCLUDE.findall(text):
        theirs = included.split("/")[0]
        if (path.parent / included).exists() and "/" not in included:
            continue
        if theirs not in LAYERS:
            yield f'includes "{included}" without its layer'
        elif LAYERS.index(theirs) > LAYERS.index(layer):
            yield f'includes "{included}", of a layer below {layer}'
        elif is_architecture and theirs != "models":
            yield f'includes "{included}", but an architecture uses the public API alone'
    code = COMMENT_OR_STRING.sub("", text)
    for name in FATAL.findall(code):
        yield f"calls {name}, but the library never ends its host"
    for name in UNWATCHED.findall(code) if layer != "base" else []:
        yield f"calls {name} and not src/base"


def user_faults(path: Path) -> Iterator[str]:
    for included in INCLUDE.findall(path.read_text()):
        if not (path.parent / included).resolve().is_relative_to(path.parent) or not (path.parent / included).exists():
            yield f'includes "{included}", but may use only the public headers'


def main() -> int:
    faults = [(path, fault) for path in c_files("src") for fault in library_faults(path)]
    for folder in ("include", "cli", "examples", "bench"):
        faults += [(path, fault) for path in c_files(folder) for fault in user_faults(path)]
    for path, fault in faults:
        print(f"{path.relative_to(ROOT)}: {fault}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
