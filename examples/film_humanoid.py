"""Film a trained humanoid or ant from close by: `MUJOCO_GL=osmesa python examples/film_humanoid.py RUN OUT.gif`.

It is the first episode of task 1, whatever its outcome, at twice the real speed.
"""

import sys

import imageio.v3 as imageio
import mujoco

from transitive_rl.envs.group import EpisodeId
from transitive_rl.envs.simulator import Simulator
from transitive_rl.training.stored import load_agent

STEPS_PER_FRAME = 5

run, out = sys.argv[1:]
stored, episode = load_agent(run), EpisodeId(task=1, episode=0)
settings = stored.config.eval.model_copy(update={"episodes": 1})
actions = stored.evaluate(settings).traces[episode].actions

simulator = Simulator(stored.config.env.task)
simulator.reset(stored.episode_seed(settings), *episode)
env, camera, frames = simulator.env, mujoco.MjvCamera(), []
camera.distance, camera.elevation, camera.azimuth = 7, -62, 45
camera.lookat[:] = *env.get_xy(), 0.8
with mujoco.Renderer(env.model, height=200, width=320) as renderer:
    for step, action in enumerate(actions):
        simulator.step(action)
        if step % STEPS_PER_FRAME == 0:
            camera.lookat[:2] += 0.4 * (env.get_xy() - camera.lookat[:2])
            renderer.update_scene(env.data, camera)
            frames.append(renderer.render())
imageio.imwrite(out, frames, duration=1000 * STEPS_PER_FRAME * env.dt / 2, loop=0)
