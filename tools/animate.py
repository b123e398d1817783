"""Draws the README's animation from the first trial of `pfmhr demo`: MUJOCO_GL=osmesa python tools/animate.py"""

import mujoco
from PIL import Image

from pfmhr.control.program import load_program
from pfmhr.policy.load import DEMO_POLICY
from pfmhr.robot import description
from pfmhr_sim2real.validation.case import make_case
from pfmhr_sim2real.validation.trial import run_trial

STRIDE, WIDTH, HEIGHT = 4, 480, 300


def main() -> None:
    spec = mujoco.MjSpec.from_string(description.mjcf())
    for geom in spec.geoms:
        geom.rgba = (0.93, 0.94, 0.96, 1) if geom.name == "floor" else (0.25, 0.47, 0.85, 1)
    spec.worldbody.add_light(pos=(2, 1, 5), dir=(-0.35, -0.2, -1), diffuse=(0.35,) * 3, cutoff=80, exponent=0)
    spec.visual.headlight.ambient, spec.visual.headlight.diffuse = (0.6,) * 3, (0.25,) * 3
    spec.visual.global_.offwidth, spec.visual.global_.offheight = 2 * WIDTH, 2 * HEIGHT
    spec.visual.quality.offsamples, spec.visual.quality.shadowsize = 0, 2048
    model, camera, frames = spec.compile(), mujoco.MjvCamera(), []
    camera.lookat, camera.distance, camera.azimuth, camera.elevation = (0.35, 0.1, 0.68), 2.2, 220, -26
    data = mujoco.MjData(model)
    with mujoco.Renderer(model, 2 * HEIGHT, 2 * WIDTH) as renderer:
        for data.qpos in run_trial(make_case(load_program(DEMO_POLICY)), 0).poses[::STRIDE]:
            mujoco.mj_forward(model, data)
            renderer.update_scene(data, camera)
            frames.append(Image.fromarray(renderer.render()).reduce(2))
    palette = frames[0].quantize(96, Image.Quantize.MAXCOVERAGE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save("docs/demo.gif", save_all=True, append_images=rest, duration=20 * STRIDE, loop=0)


if __name__ == "__main__":
    main()
