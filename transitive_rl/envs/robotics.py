"""gymnasium-robotics on today's MuJoCo."""


def mend_robotics() -> None:
    """Let gymnasium-robotics make its robots. Call it before `gymnasium.make`.

    It looks up a NumPy integer among MuJoCo's kinds of joint, and since MuJoCo 3.12 these equal only Python's integers.
    """
    from mujoco import mjtJoint

    mjtJoint.__eq__ = lambda kind, other: int(kind) == other
    mjtJoint.__ne__ = lambda kind, other: int(kind) != other
