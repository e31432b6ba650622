"""How the commands set up JAX: its persistent compilation cache, and which devices it starts."""

import gc
import hashlib
import os

import platformdirs

from transitive_rl.hardware import cpu_features


def start_quickly() -> None:
    """Keep compiled programs on disk. Call it before JAX is imported. The user's own JAX_* variables win."""
    gc.set_threshold(100_000)  # Importing and tracing make many objects, and searching them for garbage takes a second.
    # A cluster's nodes share a home folder, but one's machine code need not run on another.
    cache = platformdirs.user_cache_path("transitive-rl")
    machine = hashlib.sha256(" ".join(cpu_features()).encode()).hexdigest()[:8]
    chosen = os.environ.get("JAX_COMPILATION_CACHE_DIR")
    if chosen is None or chosen.startswith(str(cache / "xla-")):  # A job inherits the submitting machine's.
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(cache / f"xla-{machine}")
    os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(2**30))  # A limit also makes JAX lock the cache.
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")


def start_only(*devices: str) -> None:
    """A job for the CPU must not take a GPU's memory, nor fail with its driver. Call it before JAX computes."""
    if set(devices) == {"cpu"}:
        import jax

        jax.config.update("jax_platforms", "cpu")
