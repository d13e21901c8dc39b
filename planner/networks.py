"""Runs the bundle's ONNX networks."""

from collections.abc import Callable, Sequence
from functools import partial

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

    def bound(self, inputs: Array, outputs: Array) -> Callable[[], None]:
        """Return a call that writes its first output in place, and so checks and allocates nothing.

        Both arrays are of float32, and must live as long as it does.
        """
        binding = self._session.io_binding()
        binding.bind_input("inputs", "cpu", 0, np.float32, inputs.shape, inputs.ctypes.data)
        name = self._outputs[0]
        binding.bind_output(name, "cpu", 0, np.float32, outputs.shape, outputs.ctypes.data)
        return partial(self._session.run_with_iobinding, binding)
