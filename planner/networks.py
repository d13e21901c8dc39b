"""Runs the bundle's ONNX networks."""

from collections.abc import Sequence

import numpy as np

from common.records import Array


class Network:
    """A network with one input, whose first axis is the batch."""

    def __init__(self, onnx: bytes) -> None:
        import onnxruntime  # a tenth of a second that the heuristic method does not need

        options = onnxruntime.SessionOptions()
        # More threads would spin on the control loop's cores, and make results depend on them.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(onnx, options, ["CPUExecutionProvider"])
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, inputs: Array) -> Sequence[Array]:
        return self._session.run(self._outputs, {"inputs": inputs.astype(np.float32, copy=False)})
