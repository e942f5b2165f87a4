"""ONNX Runtime, and a graph for it from transformers' ResNet."""

from __future__ import annotations

from itertools import count
from typing import Any

import torch
import wick

from ..case import peer_notes
from ..machine import held_to_avx2

ONNX_RUNTIME = "ONNX Runtime"


def session(model: str | bytes) -> Any:
    """From a path, or the bytes of a file."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = wick.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # it would spin through the others' turns
    unheld = "; it cannot be held to AVX2" if held_to_avx2() else ""
    peer_notes[ONNX_RUNTIME] = f"{onnxruntime.__version__}, f32, with all its graph optimizations{unheld}"
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def resnet_graph(model: Any, shape: torch.Size) -> bytes:
    """From "pixels" to logits, node by node as an export gives it. ONNX Runtime folds the batch norms itself."""
    from onnx import TensorProto, helper, numpy_helper

    nodes, constants, numbers = [], [], count()

    def node(kind: str, *operands: Any, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else f"constant{next(numbers)}" for each in operands]
        for name, each in zip(names, operands, strict=True):
            if name is not each:
                constants.append(numpy_helper.from_array(each.detach().numpy(), name))
        nodes.append(helper.make_node(kind, names, [result := f"value{next(numbers)}"], **attributes))
        return result

    def unit(layer: Any, x: str) -> str:
        conv, norm = layer.convolution, layer.normalization
        x = node("Conv", x, conv.weight, strides=conv.stride, pads=conv.padding * 2)
        x = node("BatchNormalization", x, norm.weight, norm.bias, norm.running_mean, norm.running_var, epsilon=norm.eps)
        return node("Relu", x) if isinstance(getattr(layer, "activation", None), torch.nn.ReLU) else x

    x = unit(model.resnet.embedder.embedder, "pixels")
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (block for stage in model.resnet.encoder.stages for block in stage.layers):
        residual = x if isinstance(block.shortcut, torch.nn.Identity) else unit(block.shortcut, x)
        for layer in block.layer:
            x = unit(layer, x)
        x = node("Relu", node("Add", x, residual))
    head = model.classifier[1]
    x = node("Gemm", node("Flatten", node("GlobalAveragePool", x)), head.weight, head.bias, transB=1)
    ends = [
        [helper.make_tensor_value_info(*each)]
        for each in (("pixels", TensorProto.FLOAT, shape), (x, TensorProto.FLOAT, None))
    ]
    graph = helper.make_graph(nodes, "resnet", *ends, constants)
    return bytes(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()
    )
