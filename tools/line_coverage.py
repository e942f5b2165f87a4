"""Prints the share of the library's lines that a run in a --coverage build reached, and fails under 90%.

Usage: line_coverage.py BUILD. The lines that were not reached go into BUILD/report.txt.
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

LEAST_PERCENT = 90
LEFT_OUT = "src/backend/gpu/cuda/"  # it needs NVIDIA's hardware

Lines = dict[int, bool]


def read_lines(build: Path) -> dict[str, Lines]:
    """A line that is compiled several times, as a kernel's is, counts once, and is reached if any copy was."""
    notes = [str(path) for path in build.glob("CMakeFiles/wick_*.dir/src/**/*.gcno")]
    output = subprocess.run(["gcov", "--json-format", "--stdout", *notes], capture_output=True, check=True).stdout
    files: dict[str, Lines] = defaultdict(dict)
    for unit in map(json.loads, output.splitlines()):
        for source in unit["files"]:
            path = (build / source["file"]).resolve()
            name = path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else ""
            if not name.startswith("src/") or name.startswith(LEFT_OUT):
                continue
            for line in source["lines"]:
                number = line["line_number"]
                files[name][number] = files[name].get(number, False) or line["count"] > 0
    return files


def percent(all_lines: list[Lines]) -> float:
    return 100 * sum(sum(lines.values()) for lines in all_lines) / sum(map(len, all_lines))


def main() -> int:
    build = Path(sys.argv[1])
    files = read_lines(build)
    with (build / "report.txt").open("w", encoding="utf-8") as report:
        for name, lines in sorted(files.items()):
            if missed := sorted(number for number, reached in lines.items() if not reached):
                print(f"{name} {percent([lines]):.0f}%:", *missed, file=report)
    for folder in [*sorted({"/".join(name.split("/")[:2]) for name in files}), "src"]:
        chosen = [lines for name, lines in files.items() if name.startswith(f"{folder}/")]
        print(f"{folder:14} {percent(chosen):5.1f}% of {sum(map(len, chosen)):5} lines")
    return percent(list(files.values())) < LEAST_PERCENT


if __name__ == "__main__":
    sys.exit(main())
