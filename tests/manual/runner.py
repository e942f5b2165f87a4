"""Runs one sample, and raises Failure unless it works and prints what the manual shows."""

from __future__ import annotations

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .pages import Sample


@dataclass(frozen=True)
class Context:
    """What a sample takes for granted, and the manual leaves out."""

    setup: str = ""  # shell, run first
    top: str = ""  # C outside any function
    before: str = ""  # code in the sample's own language
    after: str = ""  # the same, to check what the sample did
    program: str = ""  # the file name under which the sample finds its page's first whole C program
    printed_by: tuple[str, str] | None = None  # for a block of text: the language and the code that print it
    may_lack: str = ""  # a word that marks a line of a console's output as one that depends on timing


@dataclass(frozen=True)
class Excuse:
    """For the lines of shell that match and cannot run here."""

    pattern: str
    reason: str
    instead: str = ""  # a command that checks what can be checked, with the pattern's groups


class Failure(AssertionError):
    pass


_FRAGMENT = """\
#include <stdio.h>
#include <string.h>
#include <wick/wick.h>
#define REQUIRE(condition) if (!(condition)) return wk_fail(WK_ERROR_ARGUMENT, "sample", #condition)
{top}
static wk_error *sample(void) {{
{before}
{code}
{after}
    return NULL;
}}
int main(void) {{
    wk_scope scope = wk_scope_begin();
    wk_error *error = sample();
    if (error) fputs(wk_error_message(error), stderr);
    wk_scope_end(scope);
    return error != NULL;
}}
"""
_MEASUREMENT = re.compile(r"[\d.]+(%| [nmu]?s\b| [KMG]?i?B\b)?")


@dataclass
class Runner:
    folder: Path
    environment: dict[str, str]
    excuses: list[Excuse]

    def run(self, sample: Sample, context: Context) -> None:
        self._shell(context.setup)
        if sample.language == "text":
            if not context.printed_by:
                raise Failure(f"nothing prints {sample.name}: give it a context with printed_by")
            printer = Sample(sample.name, *context.printed_by, sample.code)
            _compare(" ".join(sample.code.split()), " ".join(self._output(printer, context).split()))
        elif sample.language == "console":
            self._console(sample.code, context)
        else:
            output = self._output(sample, context)
            if sample.output is not None:
                _compare(sample.output, output)

    def _output(self, sample: Sample, context: Context) -> str:
        if sample.language == "c":
            return self._c(sample, context)
        if sample.language == "python":
            (self.folder / "sample.py").write_text("\n".join([context.before, sample.code, context.after]))
            return self._shell('"$PYTHON" sample.py')
        if sample.language == "cmake":
            (self.folder / "CMakeLists.txt").write_text(sample.code)
            return self._shell(f"cmake -B build -G Ninja >&2 && cmake --build build >&2\n{context.after}")
        if sample.language == "sh":
            output = "".join(self._line(line) for line in shell_lines(sample.code))
            self._shell(context.after)
            return output
        raise Failure(f"{sample.name} is in {sample.language!r}, which tests/manual cannot run")

    def _c(self, sample: Sample, context: Context) -> str:
        source, flags = sample.code, "-std=c11 -Wall -Wextra -Wpedantic -Werror"
        if not is_program(sample):
            source = _FRAGMENT.format(code=sample.code, **vars(context))
            flags += " -Wno-unused-variable -Wno-unused-but-set-variable"
        if sample.name.startswith("docs/api/"):
            flags += " -Wno-unused-result"  # a header's example may be one bare call
        (self.folder / "sample.c").write_text(source)
        self._shell(f"cc {flags} sample.c $(pkg-config --cflags --libs wick) -lm -o sample")
        # Unless it shows its output, where an error would stand, any call that fails ends it with SIGTRAP.
        return self._shell("./sample" if sample.output is not None else "WICK_ON_ERROR=trap ./sample")

    def _line(self, line: str) -> str:
        excuse = excuse_for(line, self.excuses)
        return self._shell(re.sub(excuse.pattern, excuse.instead, line) if excuse else line)

    def _console(self, session: str, context: Context) -> None:
        """Each line that is shown must be printed, but for its measurements."""
        command, *shown = session.removeprefix("$ ").splitlines()
        printed = [_MEASUREMENT.sub("", line).split() for line in self._line(f"{command} 2>&1").splitlines()]
        for line in shown:
            if _MEASUREMENT.sub("", line).split() not in printed and context.may_lack not in line.split():
                raise Failure(f"{command} printed no line like {line!r}, but {printed}")

    def _shell(self, script: str) -> str:
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=self.folder,
            env=self.environment,
            input=b"Hello\n",
            capture_output=True,
            timeout=600,
            check=False,
        )
        if done.returncode != 0:
            raise Failure(f"{script}\nended with {done.returncode}:\n{done.stderr.decode(errors='replace')}")
        return done.stdout.decode(errors="replace")


def is_program(sample: Sample) -> bool:
    return sample.language == "c" and "int main(" in sample.code


def shell_lines(code: str) -> list[str]:
    return [line for line in code.replace("\\\n", " ").splitlines() if line.strip() and not line.startswith("#")]


def excuse_for(line: str, excuses: list[Excuse]) -> Excuse | None:
    return next((excuse for excuse in excuses if re.fullmatch(excuse.pattern, line)), None)


def _compare(shown: str, printed: str) -> None:
    if shown != printed:
        raise Failure(f"the manual shows\n{shown}\nbut the sample printed\n{printed}")
