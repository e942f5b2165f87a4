"""Block dtypes against the gguf package."""

import gguf
import numpy as np
import pytest
import wick

NAMES = ["Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K", "Q5_K", "Q6_K"]


def types_of(name):
    return gguf.GGMLQuantizationType[name], getattr(wick, name.lower())


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("rows", [3, 37])
def test_any_bytes_decode_to_the_same_bits(name, rows):
    theirs, ours = types_of(name)
    assert (ours.block_length, ours.itemsize) == gguf.GGML_QUANT_SIZES[theirs]
    raw = np.random.default_rng(1).integers(0, 256, (rows, 5 * ours.itemsize), dtype=np.uint8)
    with np.errstate(all="ignore"):
        expected = gguf.dequantize(raw, theirs)
    blocks = wick.from_block_bytes(wick.from_dlpack(raw), dtype=ours)
    assert blocks.dtype == ours and blocks.shape == expected.shape
    got = np.from_dlpack(blocks.to(wick.float32))
    numbers = ~np.isnan(expected)
    assert np.array_equal(np.isnan(got), ~numbers)
    assert np.array_equal(got.view(np.uint32)[numbers], expected.view(np.uint32)[numbers])
    assert np.array_equal(np.from_dlpack(blocks.block_bytes()), raw)
    assert np.array_equal(np.from_dlpack(blocks[1::2].block_bytes()), raw[1::2])


@pytest.mark.parametrize("name", ["Q8_0", "Q4_0"])
def test_quantizing_gives_the_same_bytes(name):
    theirs, ours = types_of(name)
    random = np.random.default_rng(2)
    values = random.standard_normal((300, 1056)) * 10.0 ** random.uniform(-9, 4, (300, 1))
    values[0] = 0
    values[1:20] = random.integers(-254, 255, (19, 1056)) / 2  # halves of a step
    values[1:20, ::32] = 127
    values[20:40] = random.integers(-16, 17, (20, 1056))  # ties for the largest magnitude, of both signs
    values[40, :64] = [-0.0, 0.0] * 16 + [0.0, -0.0] * 16
    values[41], values[42] = abs(values[41]), -abs(values[42])
    values = values.astype(np.float32)
    got = wick.from_dlpack(values).to(ours).block_bytes()
    assert np.array_equal(np.from_dlpack(got), gguf.quantize(values, theirs))


def test_python_sees_the_values():
    values = np.arange(-127, 1, dtype=np.float32).reshape(4, 32)
    values[:, 0] = -127
    blocks = wick.from_dlpack(values).to(wick.q8_0)
    assert blocks.tolist() == values.tolist()
    assert np.array_equal(np.from_dlpack(blocks), values)
    assert (blocks + 1).dtype == wick.float32 and blocks[1:].dtype == wick.q8_0
    assert "q8_0" in repr(blocks)
    with pytest.raises(wick.Error, match="read-only"):
        blocks.add_(1)
    with pytest.raises(wick.DTypeError, match="q8_0"):
        wick.zeros(32, dtype=wick.q8_0)
