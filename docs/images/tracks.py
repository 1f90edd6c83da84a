"""Draws tracks.png: the demo's people, with the age of each measurement, at three moments."""

from pathlib import Path

import cv2
import numpy as np

from evlive.drivers.demo.scene import open_demo
from evlive.models import Pipeline
from evlive.service.pictures import to_grey

from .events import titled

MOMENTS_S = {3.0: "Moving", 18.7: "At rest", 22.8: "With a visitor"}
COLOURS_BGR = ((150, 235, 70), (90, 230, 240))


def panel(surface, result, title):
    picture = cv2.cvtColor(to_grey(surface)[0] // 16 * 12, cv2.COLOR_GRAY2BGR)
    for line, (person, colour) in enumerate(zip(result.people, COLOURS_BGR, strict=False)):
        cv2.rectangle(picture, np.rint(person.box).astype(int), colour, 2)
        action = person.action.label if person.action else "not known"
        text = f"id {person.id}: {action}, measured {(result.t_us - person.t_us) / 1e6:.1f} s ago"
        cv2.putText(picture, text, (8, 20 + 22 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.6, colour, 1, cv2.LINE_AA)
    return titled(picture, title)


if __name__ == "__main__":
    demo = open_demo(max(MOMENTS_S) + 0.1)
    pipeline, waiting, panels = Pipeline(demo.sensor), list(MOMENTS_S), []
    for result in pipeline.run(demo):
        if waiting and result.t_us >= 1e6 * waiting[0]:
            panels.append(panel(pipeline.surface_image(), result, MOMENTS_S[waiting.pop(0)]))
    cv2.imwrite(str(Path(__file__).with_suffix(".png")), np.hstack(panels), [cv2.IMWRITE_PNG_COMPRESSION, 9])
