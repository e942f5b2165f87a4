"""Decoding against Pillow, and preprocessing against transformers."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps

DRIVER = Path(__file__).parents[2] / "build/release/tests/reference/image_driver"


def picture(width, height, seed=0):
    """Smooth colors with hard edges and noise, and every degree of transparency."""
    random = np.random.default_rng(seed)
    smooth = Image.fromarray(random.integers(0, 256, (5, 7, 4), np.uint8)).resize((width, height))
    pixels = np.asarray(smooth).astype(int) + random.integers(-20, 20, (height, width, 4))
    pixels[height // 3 : height // 2, : width // 2] = (255, 0, 0, 0)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def ours(folder, model, paths):
    done = subprocess.run([DRIVER, model, folder, *paths], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return [np.load(folder / f"{i}.npy") for i in range(len(paths))]


def pillows(path):
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def exif(orientation, order):
    tags = Image.Exif()
    tags[0x0112], tags[0x010F], tags.endian = orientation, "maker", order
    return tags.tobytes()


FILES = [
    *(("jpg", mode, {}) for mode in ("RGB", "L", "CMYK")),
    *(("jpg", "RGB", {"subsampling": sampling, "progressive": True}) for sampling in (0, 1, 2)),
    ("jpg", "RGB", {"keep_rgb": True}),
    ("jpg", "RGB", {"restart_marker_rows": 1, "optimize": True}),
    *(("png", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "1", "P")),
    ("png", "P", {"transparency": bytes(range(256))}),
    ("png", "RGB", {"transparency": (255, 0, 0)}),
    *((kind, "RGB", {"exif": exif(n, order)}) for kind in ("jpg", "png") for n in range(10) for order in "<>"),
]


@pytest.mark.parametrize("size", [(37, 22), (1, 1), (3, 50)])
def test_pixels_are_pillows(tmp_path, size):
    paths = [tmp_path / f"{i}.{kind}" for i, (kind, _, _) in enumerate(FILES)]
    for path, (_, mode, options) in zip(paths, FILES, strict=True):
        source = picture(*size)
        (source if "A" in mode else source.convert("RGB")).convert(mode).save(path, **options)
    for case, path, image in zip(FILES, paths, ours(tmp_path, "-", paths), strict=True):
        np.testing.assert_array_equal(image, np.asarray(pillows(path)).transpose(2, 0, 1), str(case), strict=True)


def test_sixteen_bits_keep_their_upper_half(tmp_path):
    levels = np.arange(0, 65536, 257 * 3, dtype=np.uint16)[None]
    Image.fromarray(levels).save(tmp_path / "deep.png")
    np.testing.assert_array_equal(ours(tmp_path, "-", [tmp_path / "deep.png"])[0], [levels >> 8] * 3)


SETTINGS = [
    "microsoft/resnet-50",
    "google/vit-base-patch16-224",
    *({"image_processor_type": f"{kind}ImageProcessor"} for kind in ("ViT", "DeiT", "ConvNext")),
    {"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 33}, "resample": 2},
    {"image_processor_type": "ViTImageProcessor", "size": {"height": 20, "width": 45}, "resample": 1},
    {"image_processor_type": "ViTImageProcessor", "size": 32, "resample": 0, "do_rescale": False},
    {"image_processor_type": "ViTImageProcessor", "image_mean": 0.2, "image_std": [1, 2, 3], "rescale_factor": 0.1},
    {"image_processor_type": "DeiTImageProcessor", "do_resize": False, "crop_size": {"height": 50, "width": 301}},
    {"image_processor_type": "DeiTImageProcessor", "size": {"shortest_edge": 41}, "do_normalize": False},
]


def resize_in_pytorch(image, size, resample, **_):
    """transformers resizes with PyTorch if torchvision is installed, and else with Pillow, which rounds otherwise."""
    mode = ["nearest-exact", "lanczos", "bilinear", "bicubic"][resample]
    return torch.nn.functional.interpolate(torch.tensor(image)[None], size, mode=mode, antialias=resample > 0)[
        0
    ].numpy()


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_pixel_values_are_those_of_transformers(tmp_path, monkeypatch, settings):
    monkeypatch.setattr("transformers.image_processing_backends.np_resize", resize_in_pytorch)
    if isinstance(settings, str):
        model, kind = settings, "ConvNext" if "resnet" in settings else "ViT"
        hf_hub_download(model, "preprocessor_config.json")
    else:
        model, kind = tmp_path, settings["image_processor_type"].removesuffix("ImageProcessor")
        (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    processor = getattr(transformers, f"{kind}ImageProcessorPil").from_pretrained(model)
    paths = []
    for width, height in [(640, 480), (333, 501), (224, 224), (30, 47)]:
        paths.append(tmp_path / f"{width}.png")
        picture(width, height).convert("RGB").save(paths[-1])
    for path, values in zip(paths, ours(tmp_path, model, paths), strict=True):
        expected = processor(Image.open(path), return_tensors="pt")["pixel_values"][0]
        torch.testing.assert_close(torch.from_numpy(values), expected.float())
