"""Writes trained networks as ONNX."""

from typing import Any

import numpy as np
from onnx import TensorProto, checker, helper, numpy_helper

from planner.critic_cost import CAUTION, LEAST_VARIANCE, MARGIN
from training.mlp import Layers

_OPSET, _IR_VERSION = 17, 8  # old enough for any onnxruntime that a vehicle may have


def prior_onnx(layers: Layers) -> bytes:
    """From `inputs` [batch, condition] to `outputs` [batch, each variable and then the cost]."""
    graph = _Graph()
    hidden, (weights, biases) = graph.hidden_layers(layers[:-1]), layers[-1]
    outputs = {"outputs": (graph.affine(hidden, weights, biases), ["batch", len(biases)])}
    return graph.finish("prior", len(layers[0][0]), outputs)


def critic_onnx(layers: Layers) -> bytes:
    """From `inputs` [batch, feature] to `energy` [batch] and `logits` [member, batch, stage]."""
    graph = _Graph()
    logits = graph.affine(graph.hidden_layers(layers[:-1]), *layers[-1])
    mean = graph.add("ReduceMean", logits, axes=[0], keepdims=0)
    apart = graph.add("Sub", logits, mean)
    variance = graph.add("ReduceMean", graph.add("Mul", apart, apart), axes=[0], keepdims=0)
    doubt = graph.add("Mul", graph.add("Sqrt", graph.add("Add", variance, LEAST_VARIANCE)), CAUTION)
    stages = graph.add("Softplus", graph.add("Add", graph.add("Sub", MARGIN, mean), doubt))
    members, _, count = layers[-1][0].shape
    energy = graph.add("MatMul", stages, np.ones(count))
    outputs = {"energy": (energy, ["batch"]), "logits": (logits, [members, "batch", count])}
    return graph.finish("critic", layers[0][0].shape[1], outputs)


class _Graph:
    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operation: str, *inputs: Any, **attributes: Any) -> str:
        """Inputs are names or constants. Return the output's name."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operation, names, [output], **attributes))
        return output

    def affine(self, x: str, weights: Any, biases: Any) -> str:
        return self.add("Add", self.add("MatMul", x, weights), biases[..., None, :])

    def hidden_layers(self, layers: Layers) -> str:
        x = "inputs"
        for weights, biases in layers:
            half = self.affine(x, weights / 2, biases / 2)
            root = self.add("Sqrt", self.add("Add", self.add("Mul", half, half), 0.25))
            x = self.add("Add", half, root)  # squareplus
        return x

    def finish(self, name: str, inputs: int, outputs: dict[str, Any]) -> bytes:
        results = []
        for output, (value, shape) in outputs.items():
            self._nodes.append(helper.make_node("Identity", [value], [output]))
            results.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, shape))
        argument = helper.make_tensor_value_info("inputs", TensorProto.FLOAT, ["batch", inputs])
        graph = helper.make_graph(self._nodes, name, [argument], results, self._constants)
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        checker.check_model(model)
        return model.SerializeToString()

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value, np.float32), name))
        return name
