"""Opens an ONNX file to run on one CPU thread."""

from pathlib import Path

import onnxruntime

from biped_adapt.core.errors import FileError


def open_session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise FileError(path, f"not a usable ONNX model: {str(error).rsplit(' : ', 1)[-1]}") from None
