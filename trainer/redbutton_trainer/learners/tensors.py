"""What the learners that use torch share."""

import contextlib
import importlib
import io
import os
import sys
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray


def _load_triton() -> None:
    """Torch's optimisers import it. It crashes if it binds to the LLVM that Mesa has loaded."""
    if hasattr(os, "RTLD_DEEPBIND"):
        flags = sys.getdlopenflags()
        sys.setdlopenflags(flags | os.RTLD_DEEPBIND)
        with contextlib.suppress(ImportError):
            importlib.import_module("triton")
        sys.setdlopenflags(flags)


def prepare_torch() -> None:
    """Small networks gain nothing from more than one thread, and the console needs a core."""
    _load_triton()
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(1)
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise a quarter
    # of an update goes on giving memory back to the system and faulting it in again.
    np.empty(30 << 20, np.uint8)


def packed(tensors: dict[str, Any]) -> NDArray[np.uint8]:
    """Nested tensors and plain values, as bytes."""
    contents = io.BytesIO()
    torch.save(tensors, contents)
    return np.frombuffer(contents.getvalue(), np.uint8)


def unpacked(contents: NDArray[np.uint8]) -> dict[str, Any]:
    """Refuses anything but tensors and plain values."""
    tensors: dict[str, Any] = torch.load(io.BytesIO(contents.tobytes()), "cpu", weights_only=True)
    return tensors
