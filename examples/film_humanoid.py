"""Film a trained humanoid or ant from close by: `MUJOCO_GL=osmesa python examples/film_humanoid.py RUN OUT.gif`.

It is the first episode of task 1, whatever its outcome, at twice the real speed.
"""

import sys

import mujoco
from PIL import Image

from transitive_rl import load_agent
from transitive_rl.envs.group import EpisodeId
from transitive_rl.envs.ogbench.simulator import OGBenchSimulator

STEPS_PER_FRAME = 5

run, out = sys.argv[1:]
stored, episode = load_agent(run), EpisodeId(task=1, episode=0)
settings = stored.config.eval.model_copy(update={"episodes": 1})
actions = stored.evaluate(settings).traces[episode].actions

simulator = OGBenchSimulator(stored.config.environment.task)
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
            frames.append(Image.fromarray(renderer.render()))
# A few shared colours keep the file small. The last frame is the one that shows the goal.
palette = frames[-1].quantize(32, Image.Quantize.MAXCOVERAGE, kmeans=5)
first, *others = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
first.save(out, save_all=True, append_images=others, duration=1000 * STEPS_PER_FRAME * env.dt / 2, loop=0)
