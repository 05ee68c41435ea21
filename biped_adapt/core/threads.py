"""Keeps NumPy's math library from starting threads, which only cost time on matrices this small."""

import os


def limit_math_to_one_thread() -> None:
    """Call before NumPy is imported. Child processes inherit it."""
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
