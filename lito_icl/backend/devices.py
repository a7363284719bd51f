"""Where torch models run, and in which precision. Importing this loads torch."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def pick_device(name: str) -> torch.device:
    """The device called `name`; "auto" is CUDA, then Apple's MPS, then the CPU."""
    available = [k for k in ("cuda", "mps", "cpu") if torch.get_device_module(k).is_available()]
    if name == "auto":
        return torch.device(available[0])
    if name.partition(":")[0] not in available:
        raise ValueError(f"device={name!r} is not available; this machine has {available}.")
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself; emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def autocast(device: torch.device, wanted: bool = True) -> torch.autocast:
    """Matrix products in bfloat16 where the hardware has it, else in float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and has_bfloat16(device))


@contextmanager
def one_thread(wanted: bool) -> Iterator[None]:
    """On tiny operations, threads mostly wait for each other, at length on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if wanted else threads)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's global generators, which dropout draws from, and restore them afterwards."""
    accelerators = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(accelerators, device_type=device.type):
        torch.default_generator.manual_seed(seed)
        if accelerators:
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(device).set_rng_state(state, device)
        yield
