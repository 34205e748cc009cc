"""ONNX Runtime, set up for a worker that shares its core."""

from typing import Any


def session(graph: bytes) -> Any:
    """Return an inference session that runs on the calling thread alone."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # or each model keeps the most that it ever needed
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
