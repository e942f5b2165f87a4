"""`wick finetune` as a process: signals, exit statuses, and files as Python's codecs write them."""

import gzip
import json
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
import torch
import transformers

ROOT = Path(__file__).parents[2]
WICK = Path(os.environ.get("WICK_BUILD", ROOT / "build/release")) / "wick"
TINY = ROOT / "tests/fixtures/models/llama"
STEPS = 24


def start(*arguments):
    return subprocess.Popen([WICK, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wick(*arguments, status=0):
    process = start(*arguments)
    out, err = process.communicate()
    assert process.returncode == status, err
    return out, err


def wait_for_step(process, folder, step):
    log = folder / "training/log.jsonl"
    while process.poll() is None and not (log.exists() and log.read_text().count("\n") >= step):
        time.sleep(0.001)


def files_in(folder):
    """A summary differs by where its run was resumed."""
    paths = [path for path in folder.rglob("*") if path.is_file() and path.name != "summary.json"]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """The start of a command, on a model with dropout that is large enough for its kernels to share out their work."""
    folder = tmp_path_factory.mktemp("job")
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=288, n_embd=128, n_layer=1, n_head=4, bos_token_id=0, eos_token_id=0)
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    shutil.copy(TINY / "tokenizer.json", folder)
    (folder / "data.txt").write_text(" ".join(str(i * i) for i in range(300)))
    return ["finetune", folder, "--data", folder / "data.txt", "--max-length", 96, "--lr", 1e-3, "--json"]


@pytest.mark.parametrize("kind", [[], ["--lora-rank", 4, "--lora-dropout", 0.1]], ids=["full", "lora"])
def test_a_run_killed_at_random_moments_ends_like_an_unbroken_one(job, tmp_path, kind):
    command = [*job, *kind, "--steps", STEPS, "--save-every", 2, "--resume", "--out"]
    began = time.monotonic()
    wick(*command, tmp_path / "whole", "--threads", 1)
    step_seconds = (time.monotonic() - began) / STEPS

    chance, folder, unfinished = random.Random(), tmp_path / "broken", 0
    steps = [*sorted(chance.sample(range(3, STEPS - 4), 4)), STEPS]
    print("killed after steps", steps)
    for attempt, step in enumerate(steps):
        process = start(*command, folder, "--threads", 1 + (attempt + 1) % 3)
        wait_for_step(process, folder, step)
        time.sleep(chance.uniform(0, step_seconds))
        process.kill()
        process.communicate()
        unfinished += (folder / "training/checkpoint.safetensors").exists()
    summary = json.loads(wick(*command, folder, "--threads", 2)[0])
    assert unfinished and summary["stopped"] == "finished" and summary["resumed_from"] > 0
    assert files_in(folder) == files_in(tmp_path / "whole")


@pytest.mark.parametrize("request_to_stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_saves(job, tmp_path, request_to_stop):
    command, saved = [*job, "--steps", 100000, "--save-every", 0, "--resume", "--out", tmp_path], 0
    for _ in range(2):
        process = start(*command)
        wait_for_step(process, tmp_path, saved + 1)
        process.send_signal(request_to_stop)
        out, err = process.communicate()
        summary = json.loads(out)
        assert (process.returncode, summary["stopped"], summary["resumed_from"]) == (130, "interrupted", saved)
        saved = summary["steps"]
        assert f"saved at step {saved} of 100000" in err and not (tmp_path / "config.json").exists()
    assert "unfinished run" in wick("run", tmp_path, "--prompt", "a", status=1)[1]


def test_adapters_train_over_quantized_weights(job, tmp_path):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=288, hidden_size=64, intermediate_size=64, num_hidden_layers=1, num_attention_heads=2
    )
    config.initializer_range = 0.1  # or the frozen head could give no token much more than its share
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path)
    shutil.copy(TINY / "tokenizer.json", tmp_path)
    model, out = [tmp_path, "--data", job[3], "--max-length", 96, "--quantize", "q8_0", "--json"], tmp_path / "out"
    before = json.loads(wick("eval", *model)[0])["loss"]
    wick("finetune", *model, "--lora-rank", 4, "--steps", 8, "--lr", 0.01, "--out", out)
    assert json.loads(wick("eval", *model, "--adapter", out)[0])["loss"] < 0.9 * before


def test_data_as_users_save_it_gives_the_same_result(tmp_path):
    turns = [{"role": "user", "content": "naïve\n猫?"}, {"role": "assistant", "content": 'a "cat" 😀'}]
    records = [{"text": "the cat\tsat"}, {"messages": turns}, {"text": "é 😀"}]
    lines = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    forms = {
        "clean.jsonl": lines.encode(),
        "notepad.jsonl.txt": lines.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        "powershell.jsonl": lines.replace("\n", "\r\n").encode("utf-16"),
        "escaped.json": json.dumps(records).encode(),
        "indented.json": json.dumps(records, indent=2, ensure_ascii=False).encode("utf-32"),
        "packed.jsonl.gz": gzip.compress(lines.encode()),
    }
    for name, content in forms.items():
        (tmp_path / name).write_bytes(content)
        wick("finetune", TINY, "--data", tmp_path / name, "--out", tmp_path / f"{name}.out", "--lora-rank", 1)
        assert files_in(tmp_path / f"{name}.out") == files_in(tmp_path / "clean.jsonl.out"), name
    (tmp_path / "cut.gz").write_bytes(forms["packed.jsonl.gz"][:-20])
    assert "cut.gz" in wick("eval", TINY, "--data", tmp_path / "cut.gz", status=1)[1]


def test_complaints_name_the_options(tmp_path):
    data, out = tmp_path / "data.jsonl", tmp_path / "out"
    command = ["finetune", TINY, "--data", data, "--out", out]
    data.write_text('{"text": "123456"}\n\n{"txt": "a"}\n')
    assert "data.jsonl, line 3" in wick(*command, status=1)[1] and not out.exists()
    data.write_text('{"text": "123456"}\n')
    assert "cut 1 example to 4 tokens, losing 3" in wick(*command, "--max-length", 4)[1]
    assert "use --overwrite" in wick(*command, status=1)[1]
    assert "another --max-length" in wick(*command, "--resume", status=1)[1]
    printed, err = wick(*command, "--overwrite", "--steps", 9, "--lr", 1e30, "--json", status=1)
    assert not printed and "lower --lr" in err
    for mistake in (["--lora-alpha", 2], ["--resume", "--overwrite"], ["--schedule", "x"], ["--quantize", "q8_0"]):
        assert mistake[0] in wick(*command, *mistake, status=2)[1]
    assert "--out" in wick(*command[:4], status=2)[1] and "--data" in wick("eval", TINY, status=2)[1]
