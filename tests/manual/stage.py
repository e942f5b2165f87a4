"""What the samples run on: an installed wick, tiny models under the hub's names, and the files that they mention."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from .pages import ROOT

FIXTURES = ROOT / "tests" / "fixtures"
STAND_INS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "models/llama",
    "openai-community/gpt2": "models/gpt2",
    "sentence-transformers/all-MiniLM-L6-v2": "encoders/sentence",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": "encoders/distilbert",
    "microsoft/resnet-50": "encoders/resnet",
}
COPIES = {
    "cat.jpg": "images/turned.jpg",
    "dog.png": "encoders/picture.png",
    "checkpoint.pt": "formats/zipped.pt",
    "model.safetensors": "models/llama/model.safetensors",
}
_CHAT = json.dumps({"messages": [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Good day"}]})
TEXTS = {
    "chats.jsonl": f"{_CHAT}\n" * 4,
    "held-out.jsonl": f"{_CHAT}\n",
    "notes.txt": "The cat sat on the mat.\n" * 4,
    "sentences.txt": "The cat sat.\nbad film\n",
}


def prepare(folder: Path) -> dict[str, str]:
    """Installs wick and the models below the folder, and gives the environment that finds them."""
    build = Path(os.environ.get("WICK_BUILD") or ROOT / "build" / "release").resolve()
    subprocess.run(["cmake", "--install", build, "--prefix", folder], check=True, stdout=subprocess.DEVNULL)
    for name, fixture in STAND_INS.items():
        cached, commit = folder / "hub" / f"models--{name.replace('/', '--')}", "0" * 40
        shutil.copytree(FIXTURES / fixture, cached / "snapshots" / commit)
        (cached / "refs").mkdir()
        (cached / "refs" / "main").write_text(commit)
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith(("WICK_", "HF_"))},
        "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "PKG_CONFIG_PATH": str(next(folder.rglob("wick.pc")).parent),
        "CMAKE_PREFIX_PATH": str(folder),
        "PYTHONPATH": f"{ROOT / 'python'}{os.pathsep}{ROOT}",
        "PYTHON": sys.executable,
        "CHECKOUT": str(ROOT),
        "HF_HOME": str(folder),
        "HF_HUB_OFFLINE": "1",
        "WICK_BUILD": str(build),
        "WICK_GPU_APIS": "none",
    }


def furnish(folder: Path) -> None:
    """Puts the files that samples mention into the folder in which one runs."""
    for name, fixture in COPIES.items():
        shutil.copy(FIXTURES / fixture, folder / name)
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
    shutil.copytree(FIXTURES / "models" / "llama", folder / "MODEL")
