"""Opens an ONNX file to run on one CPU thread."""

from pathlib import Path

import onnxruntime

from biped_adapt.core.errors import FileError

_LOG_ONLY_FATAL_ERRORS = 4  # the others are raised as well, and reported below


def open_session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = _LOG_ONLY_FATAL_ERRORS
    try:
        return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class
        cause = str(error).rsplit(" : ", 1)[-1]  # what comes before is the error's code
        raise FileError(path, f"not a usable ONNX model: {cause}") from None
