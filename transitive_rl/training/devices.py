"""The devices that a run computes on."""

import math
from typing import Any

import jax

from transitive_rl.config import Config, TrainConfig
from transitive_rl.errors import UserError
from transitive_rl.hardware import cpu_features, free_memory
from transitive_rl.networks.impala import CONVOLUTIONS
from transitive_rl.networks.kernels import is_recent_gpu
from transitive_rl.schema import Device


def devices_of_kind(wanted: Device, key: str) -> list[jax.Device]:
    try:
        return jax.local_devices(backend=None if wanted == "auto" else wanted)
    except (RuntimeError, AssertionError) as error:  # JAX asserts when JAX_PLATFORMS leaves it no backend.
        asked = "the device that JAX_PLATFORMS asks for" if wanted == "auto" else f"a {wanted.upper()}"
        raise UserError(
            f"{key}={wanted}: JAX cannot find {asked}; install the `cuda` or `tpu` extra, or use the CPU"
        ) from error


def find_devices(config: TrainConfig) -> list[jax.Device]:
    found = devices_of_kind(config.device, "train.device")
    count = len(found) if config.devices == "all" else config.devices
    if count > len(found):
        raise UserError(f"train.devices={count}: JAX finds only {len(found)} × {found[0].device_kind}; ask for fewer")
    config.check_split(count)
    return found[:count]


def bytes_for_a_run(config: Config, state_shapes: Any, devices: int) -> float:
    """A low estimate for each device, without the data."""
    state = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state_shapes))
    # The backward pass needs three numbers from each unit of each layer, and parameters are under a third of the state.
    units = sum(leaf.shape[1] for leaf in jax.tree.leaves(state_shapes.params) if leaf.ndim == 2)
    if (spaces := config.environment.spaces) and config.network.channels:  # An encoder keeps about this many.
        encoders = sum(leaf.ndim == 4 for leaf in jax.tree.leaves(state_shapes.params)) / CONVOLUTIONS
        units += encoders * math.prod(spaces.frame[:2]) * config.network.channels / 2
    return 1.25 * state + 12 * units * config.train.batch_size / devices


def memory_of(device: jax.Device) -> int:
    return (device.memory_stats() or {}).get("bytes_limit") or free_memory()


def refuse_if_too_large(config: Config, state_shapes: Any, devices: list[jax.Device]) -> None:
    """On a CPU, a process that asks for too much is killed without a word."""
    network = config.network
    needed, available = bytes_for_a_run(config, state_shapes, len(devices)), memory_of(devices[0])
    if needed > available:
        raise UserError(
            f"{network.depth} layers of {network.width:,} with batches of {config.train.batch_size:,} need over "
            f"{needed / 1e9:,.0f} GB, and {available / 1e9:,.0f} GB are available; "
            "lower network.width, network.depth or train.batch_size"
        )


def fastest_precision(device: jax.Device) -> str:
    """Mixed where the hardware multiplies bfloat16 natively. Elsewhere it is slower than float32."""
    native = {"cpu": "avx512_bf16" in cpu_features(), "tpu": True}.get(device.platform) or is_recent_gpu(device)
    return "mixed" if native else "float32"
