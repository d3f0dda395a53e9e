"""Which back end the tests are on."""

import ctypes
import os

import pytest

import tilery

ON_GPU = os.environ.get("TILERY_DEVICE") != "cpu" and tilery.device_count() > 0
ON_SIMULATOR = ON_GPU and hasattr(ctypes.CDLL("libcuda.so.1"), "tilery_simulator_calls")

needs_gpu = pytest.mark.skipif(not ON_GPU, reason="needs a GPU or the simulator")
needs_simulator = pytest.mark.skipif(not ON_SIMULATOR, reason="needs the simulator")
needs_real_gpu = pytest.mark.skipif(not ON_GPU or ON_SIMULATOR, reason="needs a real GPU")


def driver_calls(name: str) -> int:
    count: int = ctypes.CDLL("libcuda.so.1").tilery_simulator_calls(name.encode())
    return count
