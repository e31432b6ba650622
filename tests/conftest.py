import gc
import os
from functools import partial

import numpy as np
import pytest
from hypothesis import settings

# Most of a short run is compilation, and this halves it. The test of bitwise resuming turns it off again.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
gc.set_threshold(100_000)  # As the commands do.
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")
WORTH_CACHING = 0.25  # Seconds. To store a program, JAX scans its whole cache, which costs more than a small one does.


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test touches the user's caches or wandb account. Parallel workers share compiled programs."""
    home = tmp_path_factory.getbasetemp()
    home = home.parent if "PYTEST_XDIST_WORKER" in os.environ else home
    os.environ.update(
        XDG_CACHE_HOME=str(home / "cache"),
        WANDB_MODE="offline",
        WANDB_ERROR_REPORTING="false",
        WANDB_CONFIG_DIR=str(home / "wandb"),
        WANDB_DATA_DIR=str(home / "wandb"),
        NETRC=str(home / "netrc"),
        JAX_COMPILATION_CACHE_DIR=str(home / "xla"),
        JAX_COMPILATION_CACHE_MAX_SIZE=str(2**30),
        JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS=str(WORTH_CACHING),
        COLUMNS="200",
    )
    os.environ.pop("WANDB_API_KEY", None)
    import jax

    jax.config.update("jax_compilation_cache_dir", str(home / "xla"))
    jax.config.update("jax_compilation_cache_max_size", 2**30)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", WORTH_CACHING)


@pytest.fixture
def many_updates(monkeypatch):
    """For a test that trains for long enough to repay an optimised update."""
    import jax

    optimised = partial(jax.jit, compiler_options={"xla_backend_optimization_level": 1})
    monkeypatch.setattr("transitive_rl.training.learner.jit", optimised)


@pytest.fixture(autouse=True)
def own_global_generator():
    """A simulator in the test's own process takes over NumPy's global generator."""
    before = np.random.get_bit_generator()
    yield
    np.random.set_bit_generator(before)
