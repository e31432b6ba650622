"""The device that a run computes on."""

import jax

from transitive_rl.config import Device
from transitive_rl.errors import UserError


def find_device(wanted: Device, key: str = "train.device") -> jax.Device:
    try:
        return jax.local_devices(backend=None if wanted == "auto" else wanted)[0]
    except (RuntimeError, AssertionError) as error:  # JAX asserts when JAX_PLATFORMS leaves it no backend.
        asked = "the device that JAX_PLATFORMS asks for" if wanted == "auto" else f"a {wanted.upper()}"
        raise UserError(
            f"{key}={wanted}: JAX cannot find {asked}; install the `cuda` or `tpu` extra, or use the CPU"
        ) from error
