"""Files and the model cache against safetensors, json and huggingface_hub, in both directions."""

import hashlib
import json
import os
import random
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import huggingface_hub
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

DRIVER = Path(os.environ.get("WICK_BUILD", "build/release")) / "tests/reference/io_driver"

DTYPES = {
    "bool": torch.bool,
    **{f"u{bits}": getattr(torch, f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"i{bits}": getattr(torch, f"int{bits}") for bits in (8, 16, 32, 64)},
    "f8e4m3": torch.float8_e4m3fn,
    "f8e5m2": torch.float8_e5m2,
    "bf16": torch.bfloat16,
    **{f"f{bits}": getattr(torch, f"float{bits}") for bits in (16, 32, 64)},
}


def run(*arguments):
    return subprocess.run([DRIVER, *arguments], capture_output=True, encoding="utf-8", timeout=60, check=False)


def output(*arguments):
    result = run(*arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.removesuffix("\n")


# ---- safetensors ----


def random_tensors():
    """Random bits, so NaNs, infinities and subnormals too, for every dtype in several shapes."""
    torch.manual_seed(0)
    tensors = {}
    for name, dtype in DTYPES.items():
        for shape in [(), (7,), (0, 3), (3, 41, 5)]:
            count = torch.Size(shape).numel()
            bits = torch.randint(2 if dtype == torch.bool else 256, (count * dtype.itemsize + 8,), dtype=torch.uint8)
            tensors[f'{name}."é".{shape}'] = bits.view(dtype)[:count].reshape(shape).clone()
    return tensors


def raw(tensor):
    return bytes(tensor.contiguous().reshape(-1).view(torch.uint8).tolist()) if tensor.numel() else b""


def assert_wick_reads(path, tensors):
    rows = [line.split("\t") for line in output("values", path).split("\n")]
    assert sorted(row[0] for row in rows) == sorted(tensors)
    for name, dtype, shape, values in rows:
        expected = tensors[name]
        assert (DTYPES[dtype], tuple(map(int, shape.split()))) == (expected.dtype, expected.shape)
        if expected.is_floating_point():
            assert [repr(float(v)) for v in values.split()] == [repr(v) for v in expected.double().flatten().tolist()]
        else:
            assert [int(v) for v in values.split()] == expected.flatten().tolist()


def test_wick_reads_every_dtype(tmp_path):
    tensors = random_tensors()
    save_file(tensors, tmp_path / "in.safetensors")
    assert_wick_reads(tmp_path / "in.safetensors", tensors)


def test_safetensors_reads_every_dtype_bit_for_bit(tmp_path):
    tensors = random_tensors()
    save_file(tensors, tmp_path / "in.safetensors", metadata={"note": "kept\n"})
    output("transpose", tmp_path / "in.safetensors", tmp_path / "out.safetensors")
    back = load_file(tmp_path / "out.safetensors")
    assert back.keys() == tensors.keys()
    for name, tensor in tensors.items():
        expected = tensor.transpose(0, -1)
        assert (back[name].dtype, back[name].shape, raw(back[name])) == (expected.dtype, expected.shape, raw(expected))
    with safe_open(tmp_path / "out.safetensors", "pt") as file:
        assert file.metadata() == {"format": "pt", "note": "kept\n"}


def test_wick_reads_shards(tmp_path):
    tensors = {f"layer.{i}": torch.arange(100.0) + i for i in range(5)}
    huggingface_hub.save_torch_state_dict(dict(tensors), tmp_path, max_shard_size=900)
    assert len(list(tmp_path.glob("*.safetensors"))) == 3
    assert_wick_reads(tmp_path, tensors)


@pytest.mark.parametrize(
    ("dtype", "name"), [(torch.complex64, "C64"), (torch.float8_e8m0fnu, "F8_E8M0"), (torch.float4_e2m1fn_x2, "F4")]
)
def test_a_dtype_that_wick_lacks_is_named(tmp_path, dtype, name):
    save_file({"odd": torch.zeros(8, dtype=torch.uint8).view(dtype)}, tmp_path / "x.safetensors")
    assert f"tensor odd in {tmp_path}/x.safetensors has the dtype {name}," in run("values", tmp_path).stderr


# ---- JSON ----


def random_value(rng, depth):
    def text():
        ranges = [(0, 0x80), (0x80, 0xD800), (0xE000, 0x110000)]
        return "".join(chr(rng.randrange(*rng.choice(ranges))) for _ in range(rng.randrange(6)))

    kind = rng.randrange(6 if depth else 4)
    if kind == 4:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(5))]
    if kind == 5:
        return {text(): random_value(rng, depth - 1) for _ in range(rng.randrange(5))}
    special = rng.choice([None, True, False, float("nan"), float("inf"), -float("inf")])
    return [text(), rng.randrange(-(10**35), 10**35), rng.random() * 10.0 ** rng.randrange(-300, 300), special][kind]


@pytest.mark.parametrize("style", [{}, {"ensure_ascii": False, "indent": "\t"}])
def test_json_is_read_and_written_as_python_does(tmp_path, style):
    rng = random.Random(0)
    value = [random_value(rng, 6) for _ in range(3000)]
    (tmp_path / "x.json").write_text(json.dumps(value, **style), encoding="utf-8")
    assert output("json", tmp_path / "x.json") == json.dumps(value, ensure_ascii=False, separators=(",", ":"))


# ---- The cache ----

COMMIT = "0123456789abcdef0123456789abcdef01234567"
FILES = {
    "config.json": b"{}",
    "tokenizer.json": b"[]",
    "model.safetensors": random.Random(0).randbytes(3_000_001),
    "sub/a b.txt": b"text",
}
MODEL_FILES = ["config.json", "tokenizer.json", "model.safetensors"]
LACKING = ["tokenizer_config.json", "generation_config.json", "special_tokens_map.json", "chat_template.jinja"]


class Hub(BaseHTTPRequestHandler):
    def answer(self):
        self.server.requests.append((self.command, self.path))
        name = self.path.split("/", 5)[-1].replace("%20", " ")
        content = FILES.get(name, b"")
        self.send_response(200 if name in FILES else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("Content-Length", str(len(content)))
        if name not in FILES:
            self.send_header("X-Error-Code", "EntryNotFound")
        elif name.endswith(".safetensors"):
            self.send_header("X-Linked-Etag", f'"{hashlib.sha256(content).hexdigest()}"')
        else:
            blob = b"blob %d\0" % len(content) + content
            self.send_header("ETag", f'"{hashlib.sha1(blob).hexdigest()}"')
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_GET = do_HEAD = answer

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.requests = []
    server.settings = {"endpoint": f"http://127.0.0.1:{server.server_port}", "cache_dir": tmp_path, "token": False}
    for variable in ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"]:
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setenv("HF_ENDPOINT", server.settings["endpoint"])
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever).start()
    yield server
    server.shutdown()
    server.server_close()


def test_python_uses_what_wick_downloaded(hub, tmp_path):
    folder = Path(output("hub", "org/model"))
    assert output("hub", "org/model", "sub/a b.txt") == str(folder / "sub/a b.txt")
    hub.requests.clear()
    for name, content in FILES.items():
        for offline in (True, False):
            path = Path(huggingface_hub.hf_hub_download("org/model", name, local_files_only=offline, **hub.settings))
            assert (path, path.read_bytes()) == (folder / name, content)
    assert {method for method, _ in hub.requests} == {"HEAD"}
    for name in LACKING:
        assert huggingface_hub.try_to_load_from_cache("org/model", name, tmp_path) is huggingface_hub._CACHED_NO_EXIST
    scan = huggingface_hub.scan_cache_dir(tmp_path)
    assert (scan.warnings, scan.size_on_disk) == ([], sum(map(len, FILES.values())))


def test_wick_uses_what_python_downloaded(hub):
    paths = [Path(huggingface_hub.hf_hub_download("org/model", name, **hub.settings)) for name in MODEL_FILES]
    for name in LACKING:
        with pytest.raises(huggingface_hub.errors.EntryNotFoundError):
            huggingface_hub.hf_hub_download("org/model", name, **hub.settings)
    hub.requests.clear()
    assert output("hub", "org/model") == str(paths[0].parent)
    assert hub.requests == []


def test_wick_waits_for_pythons_lock(hub, tmp_path):
    lock = tmp_path / ".locks/models--org--model" / (hashlib.sha256(FILES["model.safetensors"]).hexdigest() + ".lock")
    lock.parent.mkdir(parents=True)
    with huggingface_hub.utils.WeakFileLock(lock):
        wick = subprocess.Popen([DRIVER, "hub", "org/model", "model.safetensors"], stdout=subprocess.PIPE, text=True)
        with pytest.raises(subprocess.TimeoutExpired):
            wick.wait(timeout=2)
        assert all(method == "HEAD" for method, _ in hub.requests)
    assert Path(wick.communicate(timeout=60)[0].strip()).read_bytes() == FILES["model.safetensors"]


def test_a_hub_that_never_answers_is_given_up_on(hub, monkeypatch):
    for name in MODEL_FILES:
        folder = Path(output("hub", "org/model", name)).parent
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "3600")
        cached = run("hub", "org/model")
        assert (cached.returncode, cached.stdout.strip()) == (0, str(folder))
        assert cached.stderr.count("as it is in the cache") == 1
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1")
        assert "cannot be reached" in run("hub", "org/other").stderr


@pytest.mark.parametrize("variable", ["CURL_CA_BUNDLE", "SSL_CERT_FILE"])
def test_a_certificate_is_trusted_only_if_named(hub, tmp_path, monkeypatch, variable):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=mock -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    accept = hub.get_request

    def accept_securely():
        connection, address = accept()
        return context.wrap_socket(connection, server_side=True), address

    hub.get_request = accept_securely
    monkeypatch.setenv("HF_ENDPOINT", f"https://127.0.0.1:{hub.server_port}")
    monkeypatch.delenv("CURL_CA_BUNDLE", raising=False)
    assert "certificate" in run("hub", "org/model").stderr
    assert hub.requests == []
    monkeypatch.setenv(variable, str(certificate))
    assert Path(output("hub", "org/model", "config.json")).read_bytes() == FILES["config.json"]
