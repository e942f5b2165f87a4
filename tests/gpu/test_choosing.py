"""Choosing the GPU that WICK_TEST_DEVICE names: `--device` in the command, and `device=` in Python."""

import json
import math
import os
import pickle
import subprocess
from pathlib import Path

import numpy
import pytest
import safetensors.numpy
import wick

from bench.case import BUILD

DEVICE = os.environ.get("WICK_TEST_DEVICE", "opencl:0")
LLAMA = Path(__file__).parents[1] / "fixtures/models/llama"
ENCODERS = LLAMA.parents[1] / "encoders"
PROMPT = "the cat naïve 猫"
slow = pytest.mark.skipif(not os.environ.get("WICK_SLOW_TESTS"), reason="needs WICK_SLOW_TESTS=1")


def attempt(*arguments):
    return subprocess.run([BUILD / "wick", *arguments, "--json"], capture_output=True, text=True, check=False)


def command(*arguments, device=DEVICE):
    result = attempt(*arguments, "--device", device)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def data(tmp_path):
    path = tmp_path / "data.jsonl"
    path.write_text("".join(json.dumps({"text": PROMPT * count}) + "\n" for count in (1, 2)))
    return path


def test_run_gives_the_tokens_of_transformers():
    result = command("run", LLAMA, "--prompt", PROMPT, "--system=be brief", "--max-tokens=24", "--dtype=f32")
    expected = safetensors.numpy.load_file(LLAMA / "expected.safetensors")["chat_greedy_ids"]
    assert result["output_ids"] == expected.tolist()


@slow
def test_embed_gives_the_vectors_of_sentence_transformers():
    result = command("embed", ENCODERS / "sentence", "The cat sat.", "good", "--dtype=f32")
    expected = safetensors.numpy.load_file(ENCODERS / "sentence/expected.safetensors")["embeddings"]
    numpy.testing.assert_allclose(result["embeddings"], expected[:2], atol=2e-5)


@slow
@pytest.mark.parametrize("model", ["resnet", "vit"])
def test_classify_gives_the_scores_of_transformers(model):
    [result] = command("classify", ENCODERS / model, ENCODERS / "picture.png", "--dtype=f32")["results"]
    [expected] = safetensors.numpy.load_file(ENCODERS / model / "expected.safetensors")["picture_scores"]
    scores = {label["id"]: label["score"] for label in result["labels"]}
    assert scores == pytest.approx(dict(enumerate(expected)), abs=2e-5)


def test_bench_and_check_take_the_preferred_dtype():
    [listed] = command("devices")["devices"]
    assert listed["name"] == DEVICE
    timed = command("bench", LLAMA, "--prompt-tokens=12", "--new-tokens=2", "--runs=1")
    assert timed["device"] == DEVICE
    assert timed["dtype"] == command("check", LLAMA)["dtype"] == listed["preferred_dtype"]


@pytest.mark.parametrize("method", [[], ["--lora-rank=2"]])
def test_finetune_and_eval_give_the_cpus_loss(method, data, tmp_path):
    def loss_after_training(device):
        out = tmp_path / device.partition(":")[0]
        options = ["--data", data, "--dtype=f32"]
        command("finetune", LLAMA, *options, *method, "--out", out, "--steps=2", "--lr=0.01", device=device)
        return command("eval", out, *options, device=device)["loss"]

    loss = loss_after_training(DEVICE)
    assert loss == pytest.approx(loss_after_training("cpu"), rel=1e-4)
    assert loss < 0.99 * command("eval", LLAMA, "--data", data, device="cpu")["loss"]


def test_each_verb_refuses_an_absent_device(data, tmp_path):
    absent = DEVICE.partition(":")[0] + ":99"
    for verb in (
        ["run", LLAMA, "--prompt=a"],
        ["embed", ENCODERS / "sentence", "a"],
        ["classify", ENCODERS / "distilbert", "--text=a"],
        ["bench", LLAMA],
        ["check", LLAMA],
        ["eval", LLAMA, "--data", data],
        ["finetune", LLAMA, "--data", data, "--out", tmp_path / "out"],
        ["devices"],
    ):
        result = attempt(*verb, "--device", absent)
        assert (result.returncode, result.stdout) == (1, "")
        assert f"{absent} is unavailable" in result.stderr


def test_each_way_to_make_a_tensor_takes_the_device():
    there = wick.ones(2, device=DEVICE)
    for made, values in (
        (there, [1, 1]),
        (wick.tensor([1, 2], device=DEVICE), [1, 2]),
        (wick.as_tensor(numpy.array([3.0, 4.0]), device=DEVICE), [3, 4]),
        (wick.arange(2, device=wick.device(DEVICE)), [0, 1]),
        (wick.full((2,), 7).to(DEVICE), [7, 7]),
        (wick.zeros(2).to(there), [0, 0]),
        (wick.zeros_like(there), [0, 0]),
        (there.new_full((2,), 5), [5, 5]),
        (there[[1, 0]] * 2, [2, 2]),
        (pickle.loads(pickle.dumps(there)), [1, 1]),
    ):
        assert str(made.device) == DEVICE
        assert made.tolist() == made.cpu().numpy().tolist() == values


def test_cuda_means_cuda():
    there = wick.ones(2, device=DEVICE)
    assert (there.is_cpu, there.cpu().is_cpu, there.is_cuda) == (False, True, DEVICE.startswith("cuda"))
    with pytest.raises(wick.DeviceError, match="cuda:99 is unavailable"):
        there.cuda(99)
    with pytest.raises(wick.DeviceError, match="not a CUDA device"):
        there.cuda("cpu")
    if there.is_cuda:
        assert there.cpu().cuda(DEVICE).device == there.device


def test_a_step_of_training():
    weight = wick.tensor([1.0, 2.0], device=DEVICE, requires_grad=True)
    optimizer = wick.optim.SGD([weight], lr=0.5)
    weight.sin().sum().backward()
    optimizer.step()
    assert weight.grad.device == weight.device
    assert weight.tolist() == pytest.approx([x - 0.5 * math.cos(x) for x in (1, 2)])


def test_errors_are_exceptions():
    there = wick.ones(2, device=DEVICE)
    with pytest.raises(wick.DeviceError, match=f"{DEVICE}.*cpu"):
        there + wick.ones(2)
    with pytest.raises(wick.OutOfMemoryError, match=DEVICE):
        wick.empty(1 << 42, device=DEVICE)
    with pytest.raises(IndexError, match="index 5 is out of range"):
        there[wick.tensor([5], device=DEVICE)].tolist()
    with pytest.raises(BufferError, match=DEVICE):
        there.numpy()
    assert there.sum().item() == 2
