"""pip installs the last commit from a git URL, and from the wheel that it built. It fetches its build tools."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parents[2]
MODEL = ROOT / "tests" / "fixtures" / "models" / "llama"
PROGRAM = """
import importlib.metadata, pathlib, sys, wick
package = pathlib.Path(wick.__file__).parent
assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists()
assert importlib.metadata.version("wick-tensor") == wick.__version__
tokens = wick.LanguageModel("model").generate("the cat naïve 猫", max_tokens=24)
sys.stdout.buffer.write("".join(token.text for token in tokens).encode())
"""


def install(folder, *arguments):
    """A new virtual environment's Python."""
    venv.create(folder)
    python = folder / "bin" / "python"
    command = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", *arguments]
    # The other instruction sets' kernels take long to compile, and are packaged no differently.
    subprocess.run(command, env={**os.environ, "CMAKE_ARGS": "-DWICK_SIMD=OFF"}, check=True)
    return python


@pytest.fixture(scope="module")
def pythons(tmp_path_factory):
    """pip keeps the wheel of a URL that names a commit, so the library is compiled once."""
    folder = tmp_path_factory.mktemp("install")
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    from_git = install(folder / "git", "--cache-dir", folder / "cache", f"git+{ROOT.as_uri()}@{commit}")
    (wheel,) = (folder / "cache").rglob("wick_tensor-*-py3-none-*.whl")
    return {"git": from_git, "wheel": install(folder / "wheel", "--no-index", wheel)}


@pytest.mark.parametrize("source", ["git", "wheel"])
def test_the_installed_package_generates_what_transformers_does(pythons, source, tmp_path):
    shutil.copytree(MODEL, tmp_path / "model")
    text = subprocess.check_output([pythons[source], "-I", "-c", PROGRAM], cwd=tmp_path)
    assert text == load_file(MODEL / "expected.safetensors")["greedy_text"].tobytes()


def test_the_build_leaves_out_the_parts_whose_libraries_are_missing(tmp_path):
    nowhere = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    command = ["cmake", "-S", ROOT, "-B", tmp_path, "-G", "Ninja", "-L", "-DSKBUILD=2", "-DWICK_ZLIB=OFF", *nowhere]
    assert {"WICK_TEXT:BOOL=OFF", "WICK_HUB:BOOL=OFF"} <= set(subprocess.check_output(command, text=True).split())
