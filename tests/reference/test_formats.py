"""NumPy's and PyTorch's files against those libraries, bit for bit, through `wick convert`.

What wick read is judged in the safetensors file that it writes, as the safetensors library loads it.
"""

import argparse
import collections
import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

WICK = Path(os.environ.get("WICK_BUILD", "build/release")) / "wick"
MODELS = Path(__file__).resolve().parent.parent / "fixtures/models"

NUMPY_DTYPES = ["?", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"]
TORCH_DTYPES = [torch.from_numpy(np.zeros(1, code)).dtype for code in NUMPY_DTYPES]
TORCH_DTYPES += [torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2]
SHAPES = [(), (1,), (7,), (0, 3), (5, 1), (3, 41, 5), (2,) * 10]


def wick(*arguments):
    return subprocess.run([WICK, *arguments], capture_output=True, encoding="utf-8", timeout=120, check=False)


def output(*arguments):
    result = wick(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def convert(source, ending=".safetensors", *options):
    out = source.with_name("out" + ending)
    output("convert", source, "--out", out, *options)
    return out


def refusal(source):
    result = wick("convert", source, "--out", source.with_name("out.safetensors"))
    assert result.returncode == 1
    assert not source.with_name("out.safetensors").exists()
    return result.stderr


def random_tensor(dtype, shape):
    """Random bits, so NaNs, infinities and subnormals too."""
    count = torch.Size(shape).numel()
    bits = torch.randint(2 if dtype == torch.bool else 256, (count * dtype.itemsize + 8,), dtype=torch.uint8)
    return bits.view(dtype)[:count].reshape(shape).clone()


def facts(value):
    if isinstance(value, np.ndarray):
        value = torch.from_numpy(value.astype(value.dtype.newbyteorder("="), order="C"))
    flat = torch.empty(value.numel(), dtype=value.dtype).copy_(value.detach().reshape(-1))
    return value.dtype, tuple(value.shape), flat.view(torch.uint8).numpy().tobytes() if value.numel() else b""


def assert_same(got, expected):
    assert sorted(got) == sorted(expected)
    for name in expected:
        assert facts(got[name]) == facts(expected[name]), name


def assert_wick_reads(path, expected):
    assert_same(load_file(convert(path)), expected)


def repack(source, target, method=zipfile.ZIP_STORED, change=lambda _, content: content):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", method) as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


# ---- NumPy ----


def numpy_arrays(shapes=SHAPES):
    arrays = {}
    for code, dtype in zip(NUMPY_DTYPES, TORCH_DTYPES, strict=False):
        for shape in shapes:
            for order in "CF":
                for byte_order in "<>":
                    values = random_tensor(dtype, shape).numpy()
                    arrays[f"é/{byte_order}{code} {order} {shape}"] = values.astype(byte_order + code, order=order)
    return arrays


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_in_every_dtype_order_and_byte_order(tmp_path, save):
    arrays = {**numpy_arrays(), "large": np.asfortranarray(random_tensor(torch.int32, (700, 900)).numpy())}
    save(tmp_path / "in.npz", **arrays)
    assert_wick_reads(tmp_path / "in.npz", arrays)


def test_npy_in_every_dtype_order_byte_order_and_version(tmp_path):
    for turn, array in enumerate(numpy_arrays([(3, 4, 5)]).values()):
        with (tmp_path / "in.npy").open("wb") as file:
            np.lib.format.write_array(file, array, (1 + turn % 3, 0))
        assert_wick_reads(tmp_path / "in.npy", {"tensor": array})


def test_zeros_deflate_as_far_as_they_can(tmp_path):
    np.savez_compressed(tmp_path / "in.npz", zeros=np.zeros(1 << 25, "u1"))
    assert_wick_reads(tmp_path / "in.npz", {"zeros": np.zeros(1 << 25, "u1")})


def test_a_dtype_that_wick_lacks_is_listed_and_named(tmp_path):
    lacking = {
        "complex": np.zeros(2, "c8"),
        "string": np.array(["a", "bc"]),
        "object": np.array([{}, None]),
        "datetime": np.zeros(1, "M8[s]"),
        "structured": np.zeros(2, [("x", "f4"), ("y]", "i2", (2,))]),
    }
    for word, array in lacking.items():
        np.savez(tmp_path / "in.npz", odd=array, fine=np.ones(2))
        assert "fine" in output("inspect", tmp_path / "in.npz")
        assert word in refusal(tmp_path / "in.npz")


def test_numpy_reads_what_wick_writes(tmp_path):
    tensors = {f"é/{dtype} {shape}": random_tensor(dtype, shape) for dtype in TORCH_DTYPES[:12] for shape in SHAPES}
    tensors["large"] = random_tensor(torch.float32, (5, 1 << 20))
    save_file(tensors, tmp_path / "in.safetensors")
    out = convert(tmp_path / "in.safetensors", ".npz")
    with np.load(out) as back:
        assert_same(dict(back), tensors)
    assert_wick_reads(out, tensors)

    for dtype, shape in zip(TORCH_DTYPES[:12], SHAPES * 2, strict=False):
        tensor = random_tensor(dtype, shape)
        save_file({"only": tensor}, tmp_path / "in.safetensors")
        np.save(tmp_path / "theirs.npy", tensor.numpy())
        ours = convert(tmp_path / "in.safetensors", ".npy")
        assert facts(np.load(ours)) == facts(np.load(tmp_path / "theirs.npy"))
        assert (ours.stat().st_size - tensor.nbytes) % 64 == 0

    save_file({}, tmp_path / "in.safetensors")
    assert dict(np.load(convert(tmp_path / "in.safetensors", ".npz"))) == {}


def test_bf16_reaches_numpy_as_f32(tmp_path):
    tensor = torch.randn(3, 4).bfloat16()
    torch.save({"w": tensor.T}, tmp_path / "in.pt")
    assert "NumPy lacks" in wick("convert", tmp_path / "in.pt", "--out", tmp_path / "out.npz").stderr
    assert_same(dict(np.load(convert(tmp_path / "in.pt", ".npz", "--dtype", "f32"))), {"w": tensor.T.float()})


def test_more_members_than_a_plain_zip_counts(tmp_path):
    save_file({str(i): torch.tensor(i) for i in range(66000)}, tmp_path / "in.safetensors")
    out = convert(tmp_path / "in.safetensors", ".npz")
    with np.load(out) as back:
        assert (len(back), back["65999"]) == (66000, 65999)
    assert json.loads(output("inspect", out, "--json"))["parameters"] == 66000


def test_an_archive_that_a_user_packed_again(tmp_path):
    np.savez(tmp_path / "plain.npz", x=np.arange(3))
    with zipfile.ZipFile(repack(tmp_path / "plain.npz", tmp_path / "in.npz"), "a") as archive:
        archive.writestr("__MACOSX/._x.npy", "")
        archive.writestr("notes/", "")
        archive.writestr("notes/README", "")
        archive.comment = b"made by hand"
    assert "notes/README" in wick("inspect", tmp_path / "in.npz").stderr
    assert_wick_reads(tmp_path / "in.npz", {"x": np.arange(3)})
    (tmp_path / "out.safetensors").unlink()
    assert "method 12" in refusal(repack(tmp_path / "plain.npz", tmp_path / "in.npz", zipfile.ZIP_BZIP2))


# ---- PyTorch ----


def torch_tensors(dtypes=TORCH_DTYPES):
    tensors = collections.OrderedDict()
    for dtype in dtypes:
        shared, split = random_tensor(dtype, (6, 5, 4)), random_tensor(dtype, (6, 2))
        views = {
            "whole": shared,
            "again": shared,
            "permuted": shared.permute(2, 0, 1),
            "stepped": shared[1::2, 1:, ::3],
            "expanded": shared[2, :, 1:2].expand(3, 5, 7),
            "windows": shared.flatten().unfold(0, 9, 4),
            "element": shared[5, 4, 3],
            "nothing": shared[6:],
            "top": split[:3],
            "bottom": split[3:],
            "channels last": random_tensor(dtype, (2, 3, 4, 5)).contiguous(memory_format=torch.channels_last),
            **{str(shape): random_tensor(dtype, shape) for shape in SHAPES},
        }
        tensors.update({f"é.{dtype}.{name}": view for name, view in views.items()})
    return tensors


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_checkpoints_in_every_dtype_and_layout(tmp_path, zipped, protocol):
    tensors = torch_tensors()
    torch.save(tensors, tmp_path / "in.pth", pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    assert_wick_reads(tmp_path / "in.pth", tensors)


def test_a_checkpoint_that_was_deflated_or_has_no_checksums(tmp_path):
    tensors = torch_tensors()
    torch.save(tensors, tmp_path / "plain.pt")
    assert_wick_reads(repack(tmp_path / "plain.pt", tmp_path / "in.pt", zipfile.ZIP_DEFLATED), tensors)
    torch.serialization.set_crc32_options(False)
    try:
        torch.save(tensors, tmp_path / "in.pt")
    finally:
        torch.serialization.set_crc32_options(True)
    assert_wick_reads(tmp_path / "in.pt", tensors)


@pytest.mark.parametrize("dtype", [torch.int16, torch.bfloat16, torch.float32, torch.int64, torch.bool])
def test_a_checkpoint_of_a_big_endian_machine(tmp_path, dtype):
    def swap(name, content):
        if name.endswith("/byteorder"):
            return b"big"
        return np.frombuffer(content, f"u{dtype.itemsize}").byteswap().tobytes() if "/data/" in name else content

    tensors = torch_tensors([dtype])
    torch.save(tensors, tmp_path / "plain.pt")
    path = repack(tmp_path / "plain.pt", tmp_path / "in.pt", change=swap)
    assert_same(torch.load(path), tensors)
    assert_wick_reads(path, tensors)


def test_a_training_checkpoint(tmp_path):
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4))
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [5, 9])
    model(torch.randn(5, 3)).sum().backward()
    optimizer.step()
    tagged, parameter = torch.randn(2), torch.nn.Parameter(torch.randn(2))
    tagged.note = parameter.note = "kept by PyTorch"
    negated = torch.randn(3, dtype=torch.complex64).conj().imag
    extras = [tagged, parameter, negated, torch.get_rng_state()]
    plain = [torch.Size([2]), torch.device("cpu"), torch.half, {1}, b"\xff", b"", bytearray(b"a"), 1j, 1 << 70, None]
    checkpoint = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "schedule": schedule.state_dict()}
    torch.save({**checkpoint, "extras": extras, "plain": plain, "epoch": -300, "loss": 1 / 3}, tmp_path / "in.ckpt")

    expected = {f"model.{name}": tensor for name, tensor in model.state_dict().items()}
    for index, state in optimizer.state_dict()["state"].items():
        expected |= {f"optimizer.state.{index}.{name}": tensor for name, tensor in state.items()}
    expected |= {f"extras.{index}": tensor for index, tensor in enumerate(extras)}
    assert negated.is_neg()
    assert_wick_reads(tmp_path / "in.ckpt", expected)
    with safe_open(tmp_path / "out.safetensors", "pt") as file:
        metadata = file.metadata()
    assert (metadata["epoch"], float(metadata["loss"])) == ("-300", 1 / 3)
    assert (metadata["optimizer.param_groups.0.lr"], metadata["schedule.milestones.9"]) == ("0.001", "1")


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("zipped", [True, False])
def test_anything_but_tensors_is_refused_by_name(tmp_path, zipped):
    cases = {
        f"{os.mkdir.__module__}.mkdir": MakesAFolder(tmp_path / "made"),
        "torch.nn.modules.linear.Linear": torch.nn.Linear(1, 1),
        "argparse.Namespace": argparse.Namespace(lr=1),
        "multiarray._reconstruct": np.ones(1),
        "torch._utils._rebuild_sparse_tensor": torch.eye(2).to_sparse(),
        "dtype complex64": torch.ones(1, dtype=torch.complex64),
    }
    for name, value in cases.items():
        torch.save({"w": torch.ones(1), "x": value}, tmp_path / "in.pt", _use_new_zipfile_serialization=zipped)
        assert name in refusal(tmp_path / "in.pt")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("shards", [1, 3])
def test_a_model_folder_with_pytorchs_weights(tmp_path, shards):
    folder = shutil.copytree(MODELS / "llama", tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))
    weights = load_file(MODELS / "llama/model.safetensors")
    weights["lm_head.weight"] = weights["model.embed_tokens.weight"]  # a state dict has tied weights twice
    files = [f"pytorch_model-{i + 1:05}-of-{shards:05}.bin" for i in range(shards)]
    homes = {name: files[i % shards] if shards > 1 else "pytorch_model.bin" for i, name in enumerate(weights)}
    for file in set(homes.values()):
        torch.save({name: weights[name] for name in weights if homes[name] == file}, folder / file)
    if shards > 1:
        (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": homes}))

    arguments = ["--prompt", "the cat", "--max-tokens", "24", "--temperature", "0", "--json"]
    ours, plain = wick("run", folder, *arguments), wick("run", MODELS / "llama", *arguments)
    assert "warning" not in ours.stderr
    assert json.loads(ours.stdout)["output_ids"] == json.loads(plain.stdout)["output_ids"]
    assert json.loads(output("check", folder, "--json")) == json.loads(output("check", MODELS / "llama", "--json"))
    output("convert", folder, "--out", tmp_path / "again")
    assert_same(load_file(tmp_path / "again/model.safetensors"), load_file(MODELS / "llama/model.safetensors"))
