"""The device on which networks train, and its random number generators."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from latentphys import parallel

CPU = torch.device("cpu")


def get_device() -> torch.device:
    """Return the CPU, or the CUDA device that LATENTPHYS_DEVICE names. Raise if that cannot run a kernel."""
    name = parallel.get_device_name()
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise ValueError(f"the device must be cpu, cuda or cuda:N, not {name!r}")
    try:
        return torch.ones(1, device=name).device
    except (AssertionError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"cannot use the device {name} ({cause}); choose cpu, the default") from None


@contextmanager
def use_seed(*seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed torch's generators of the CPU and of `device` inside the block, and restore them afterwards."""
    state = int(np.random.SeedSequence(seed).generate_state(1)[0])
    cuda_indices = [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(devices=cuda_indices):
        torch.default_generator.manual_seed(state)
        for index in cuda_indices:
            torch.cuda.default_generators[index].manual_seed(state)
        yield


@contextmanager
def flush_denormals() -> Iterator[None]:
    """Round denormal numbers to zero. Adam's moments of unused weights decay to them, and they are slow."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
