"""The machine: what it is, what it can do at most, and how to run a program on it."""

from __future__ import annotations

import json
import os
import platform
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .case import BUILD, Unfit

AVX2_ONLY = {
    "WICK_CPU": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


def hold_to_avx2() -> None:
    """Before any library is loaded."""
    if "avx2" not in processor_flags():
        sys.exit("bench: this processor has no AVX2")
    os.environ.update(AVX2_ONLY)


def held_to_avx2() -> bool:
    return os.environ.get("WICK_CPU") == "avx2" and "avx512f" in processor_flags()


def _processor_field(name: str) -> str:
    info = Path("/proc/cpuinfo")
    fields = (line.partition(":") for line in (info.read_text().splitlines() if info.exists() else []))
    return next((value.strip() for key, _, value in fields if key.strip() == name), "")


def processor_flags() -> set[str]:
    return set(_processor_field("flags").split())


def processor() -> str:
    name = _processor_field("model name") or platform.processor() or platform.machine()
    family = _processor_field("cpu family")
    return f"{name} (family {family}, model {_processor_field('model')})" if family else name


@dataclass(frozen=True)
class Outcome:
    answer: dict[str, Any]  # the JSON object that the program printed
    seconds: float
    peak_bytes: int


def run_program(*command: object) -> Outcome:
    done = subprocess.run([BUILD / "bench/launch", *map(str, command)], capture_output=True, text=True, check=False)
    *messages, last = done.stderr.splitlines() or [""]
    if done.returncode:
        raise Unfit(f"{command[0]} failed: {' '.join([*messages, last])}")
    seconds, peak = last.split()
    return Outcome(json.loads(done.stdout), float(seconds), int(peak))


def measure_machine() -> dict[str, Any]:
    """With `kernels`, `threads`, `flops` (of f32, a second) and `bandwidth` (bytes read a second)."""
    return {"processor": processor(), **run_program(BUILD / "bench/limits").answer}
