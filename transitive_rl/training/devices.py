"""The devices that a run computes on."""

from typing import Any

import jax
import psutil

from transitive_rl.config import Config, TrainConfig
from transitive_rl.errors import UserError
from transitive_rl.hardware import cpu_features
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


def refuse_if_too_large(config: Config, state_shapes: Any, devices: list[jax.Device]) -> None:
    """By a low estimate. On a CPU, a process that asks for too much is killed without a word."""
    network = config.network
    state = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state_shapes))
    # The backward pass needs three numbers from each unit of each layer, and parameters are under a third of the state.
    units = sum(leaf.shape[1] for leaf in jax.tree.leaves(state_shapes.params) if leaf.ndim == 2)
    needed = 1.25 * state + 12 * units * config.train.batch_size / len(devices)
    available = (devices[0].memory_stats() or {}).get("bytes_limit") or psutil.virtual_memory().available
    if needed > available:
        raise UserError(
            f"{network.depth} layers of {network.width:,} with batches of {config.train.batch_size:,} need over "
            f"{needed / 1e9:,.0f} GB, and {available / 1e9:,.0f} GB are available; "
            "lower network.width, network.depth or train.batch_size"
        )


def fastest_precision(device: jax.Device) -> str:
    """Mixed where the hardware multiplies bfloat16 natively. Elsewhere it is slower than float32."""
    if device.platform == "cpu":
        native = "avx512_bf16" in cpu_features()
    else:
        generation = str(getattr(device, "compute_capability", "")).partition(".")[0]  # NVIDIA: 8 is Ampere.
        native = device.platform == "tpu" or (generation.isdecimal() and int(generation) >= 8)
    return "mixed" if native else "float32"
