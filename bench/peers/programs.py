"""The contestants that are programs: wick's command, and llama.cpp behind a small driver."""

from __future__ import annotations

import importlib.util
import os
import re
import subprocess
import sys
from abc import ABC, abstractmethod
from functools import cache
from pathlib import Path

import wick

from ..case import BUILD, CACHE, Unfit, peer_notes
from ..machine import Outcome, held_to_avx2, processor_flags, run_program

LLAMA_CPP = "llama.cpp"
PACKAGE = "llama-cpp-python==0.3.38"  # its source holds llama.cpp's
AVX2_BUILD = "-DGGML_NATIVE=OFF " + " ".join(f"-DGGML_{name}=ON" for name in ("AVX", "AVX2", "BMI2", "F16C", "FMA"))

# What llama.cpp must have been built with, by the processor's flag.
FEATURES = {"avx2": "AVX2", "fma": "FMA", "f16c": "F16C"}
WIDE_FEATURES = {"avx512f": "AVX512", "avx512_vnni": "AVX512_VNNI", "avx512_bf16": "AVX512_BF16"}


class Program(ABC):
    @abstractmethod
    def run(self, prompt: str, new_tokens: int) -> Outcome:
        """Continues the text greedily, from a cold start. The answer is that of `wick run --json`."""

    @abstractmethod
    def prefill_seconds(self, tokens: int) -> float:
        """After a warm-up."""

    @abstractmethod
    def decode_seconds(self, tokens: int) -> float:
        """From an empty cache, after a warm-up."""


class Wick(Program):
    def __init__(self, model: str | Path, *options: str) -> None:
        self.arguments = (model, "--json", *options)

    def run(self, prompt: str, new_tokens: int) -> Outcome:
        choices = ("--raw", "--prompt", prompt, "--max-tokens", new_tokens, "--temperature", 0)
        return run_program(BUILD / "wick", "run", *self.arguments, *choices)

    def _bench(self, phase: str, prompt_tokens: int, new_tokens: int) -> float:
        lengths = ("--prompt-tokens", prompt_tokens, "--new-tokens", new_tokens, "--runs", 1)
        answer = run_program(BUILD / "wick", "bench", *self.arguments, *lengths).answer
        return (prompt_tokens + new_tokens) / float(answer[f"{phase}_tokens_per_second"])

    def prefill_seconds(self, tokens: int) -> float:
        return self._bench("prefill", tokens, 0)

    def decode_seconds(self, tokens: int) -> float:
        return self._bench("decode", 0, tokens)


@cache
def llama_cpp_folder() -> Path:
    """The package `llama_cpp`, with lib/ in it and include/ beside it: the environment's own, or one compiled now."""
    own = None if held_to_avx2() else importlib.util.find_spec("llama_cpp")
    if own and own.origin:
        return Path(own.origin).parent
    target = CACHE / f"{PACKAGE.replace('==', '-')}-{'avx2' if held_to_avx2() else 'native'}"
    if not (target / "llama_cpp").exists():
        print(f"Compiling llama.cpp into {target}, which takes some minutes", file=sys.stderr)
        options = f"-DLLAVA_BUILD=OFF {AVX2_BUILD if held_to_avx2() else '-DGGML_NATIVE=ON'}"
        pip = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--no-cache-dir",
            "--target",
            str(target),
        ]
        source = ["--no-binary", "llama-cpp-python", PACKAGE]
        if subprocess.run([*pip, *source], env=os.environ | {"CMAKE_ARGS": options}, check=False).returncode:
            raise Unfit("llama.cpp could not be installed")
    return target / "llama_cpp"


def _check_features(system: str) -> str:
    built = re.findall(r"(\w+) = 1\b", system)
    wanted = FEATURES if held_to_avx2() else FEATURES | WIDE_FEATURES
    missing = [feature for flag, feature in wanted.items() if flag in processor_flags() and feature not in built]
    if missing:
        raise Unfit(f"{llama_cpp_folder()} was built without {', '.join(missing)}; remove it, to get a native build")
    if held_to_avx2() and "AVX512" in built:
        raise Unfit(f"{llama_cpp_folder()} was built with AVX-512")
    return " ".join(built)


@cache
def _driver() -> Path:
    folder, source = llama_cpp_folder(), Path(__file__).with_name("llama_driver.cpp")
    driver = BUILD / "bench" / f"llama_driver-{folder.parent.name}"
    if not driver.exists() or driver.stat().st_mtime < max(source.stat().st_mtime, (folder / "lib").stat().st_mtime):
        paths = [f"-I{folder.parent}/include", f"-L{folder}/lib", f"-Wl,-rpath,{folder}/lib"]
        command = ["c++", "-O2", "-Wno-deprecated-declarations", str(source), "-o", str(driver), *paths, "-lllama"]
        if subprocess.run(command, check=False).returncode:
            raise Unfit("the driver of llama.cpp could not be compiled")
    features = _check_features(run_program(driver, "info").answer["system"])
    version = re.findall(r'__version__ = "(.*)"', (folder / "__init__.py").read_text())[0]
    peer_notes[LLAMA_CPP] = f"as in llama-cpp-python {version}, called from C++, flash attention on; {features}"
    return driver


class LlamaCpp(Program):
    def __init__(self, file: Path) -> None:
        self.driver, self.arguments = _driver(), (file, wick.get_num_threads())

    def run(self, prompt: str, new_tokens: int) -> Outcome:
        return run_program(self.driver, "run", *self.arguments, prompt, new_tokens)

    def _bench(self, phase: str, prompt_tokens: int, new_tokens: int) -> float:
        answer = run_program(self.driver, "bench", *self.arguments, prompt_tokens, new_tokens).answer
        return float(answer[f"{phase}_tokens_per_second"])

    def prefill_seconds(self, tokens: int) -> float:
        return tokens / self._bench("prefill", tokens, 1)

    def decode_seconds(self, tokens: int) -> float:
        return tokens / self._bench("decode", 1, tokens)
