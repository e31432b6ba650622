"""Moving and drawing the bodies as in OGBench's official data, which is from MuJoCo 3.1."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import numpy as np

from transitive_rl.envs.ogbench.catalog import Task
from transitive_rl.envs.protocol import ORIGINAL
from transitive_rl.errors import UserError

FIRST_CHANGED = (3, 5)  # From this version on the ant and the arm move differently. The point and the humanoid do not.
RESTORABLE = (4, 2)
RESTORED = {"restored-physics": "1"}  # Recorded beside the libraries' versions.


def physics_of(task: Task, versions: Mapping[str, Any]) -> str:
    """A name that is the same for the recorded `versions` that move this task's body alike."""
    changed = _release(versions["mujoco"]) >= FIRST_CHANGED and not RESTORED.items() <= versions.items()
    return f"MuJoCo {versions['mujoco']}" if changed and _has_changed(task) else ORIGINAL


def require_original_physics(task: Task) -> None:
    """Installing this package picks the right MuJoCo, but installing another one later may replace it."""
    if _has_changed(task):
        _require_restorable(task.environment)


def restore_physics[Env](env: Env) -> Env:
    """Make an OGBench environment move as in the official data, and return it. Any other is left as it is."""
    inner: Any = getattr(env, "unwrapped", env)
    is_ogbench = any(kind.__module__.startswith("ogbench.") for kind in type(inner).__mro__)
    if not is_ogbench or getattr(inner, "has_restored_physics", False):
        return env
    if hasattr(inner, "pre_step"):
        _require_restorable("the arm")
        _restore_arm(inner)
    elif hasattr(inner, "model") and inner.model.geom_margin.any():
        _require_restorable("the ant")
        inner.model.geom_margin[:] /= 2  # All are equal. A contact had the larger of two, and now has their sum.
    inner.has_restored_physics = True
    return env


def _restore_arm(env: Any) -> None:
    original: Any = type(env)
    substeps, env._n_steps = env._n_steps, 0  # OGBench then takes none itself.

    class Restored(original):
        controlled = False  # A reset calls `pre_step` too.

        def set_control(self, action: np.ndarray) -> None:
            super().set_control(action)
            self.controlled = True

        def pre_step(self) -> None:
            super().pre_step()
            if self.controlled:
                self.controlled = False
                _advance_arm(self.model, self.data, substeps)

        def _initialize_renderer(self) -> None:
            _thin_floor_lines(self.model)
            super()._initialize_renderer()

    env.__class__ = Restored
    if env._renderer:
        env._renderer.close()
        env._initialize_renderer()


def _thin_floor_lines(model: Any) -> None:
    """The cross on the floor was one texel wide, and now is two, which makes it twice as bright in a frame."""
    texels = model.tex("grid").data
    middle = len(texels) // 2
    texels[middle - 1] = texels[middle - 2]
    texels[:, middle - 1] = texels[:, middle - 2]


def _advance_arm(model: Any, data: Any, substeps: int) -> None:
    """The implicit integrator counted every servo's damping. Now it skips saturated servos, and the gripper's.

    So the integrator, and only it, is shown that damping as the joints' own.
    """
    import mujoco

    bits, options, before = mujoco.mjtDisableBit, model.opt, model.opt.disableflags
    flags = before | bits.mjDSBL_MULTICCD.value | bits.mjDSBL_NATIVECCD.value  # The old collision tests.
    without_servos = flags | bits.mjDSBL_ACTUATION.value
    levers = np.empty((model.nu, model.nv))
    mujoco.mju_sparse2dense(levers, data.actuator_moment, data.moment_rownnz, data.moment_rowadr, data.moment_colind)
    damping = model.dof_damping
    own, with_servos = damping.copy(), damping - model.actuator_biasprm[:, 2] @ levers**2
    options.disableflags = flags
    for _ in range(substeps):
        mujoco.mj_forward(model, data)
        mujoco.mj_checkAcc(model, data)
        damping[:], options.disableflags = with_servos, without_servos
        mujoco.mj_implicit(model, data)
        damping[:], options.disableflags = own, flags
    options.disableflags = before


def _has_changed(task: Task) -> bool:
    return task.family not in ("pointmaze", "humanoidmaze", "powderworld")


def _require_restorable(body: str) -> None:
    if _release(installed := version("mujoco")) != RESTORABLE:
        raise UserError(
            f"MuJoCo {installed} may move {body} differently from OGBench's data; run: uv pip install 'mujoco==4.2.*'"
        )


def _release(mujoco: str) -> tuple[int, ...]:
    return tuple(map(int, mujoco.split(".")[:2]))
