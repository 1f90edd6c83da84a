"""The user's own ONNX files, run on the signed surface."""

from collections.abc import Iterator

from ..declaration import Declaration, Pen, Shed
from .result import Answer, BoxesAnswer, ClassesAnswer, KeypointsAnswer
from .settings import CustomSettings, ModelName

__all__ = ["CUSTOM", "Answer", "CustomSettings"]


def _describe(answers: dict[str, Answer | None]) -> Iterator[str]:
    for name, answer in answers.items():
        match answer:
            case ClassesAnswer(classes=[best, *_]):
                yield f"{name}: {best.label} {best.score:.0%}"
            case BoxesAnswer(boxes=boxes):
                yield f"{name}: {len(boxes)} found"


def _draw(answers: dict[str, Answer | None], pen: Pen) -> None:
    for text in _describe(answers):
        pen.caption(text)
    for answer in answers.values():
        match answer:
            case BoxesAnswer(boxes=boxes):
                for found in boxes:
                    pen.box(found.box, f"{found.label} {found.score:.0%}")
            case KeypointsAnswer(keypoints=keypoints):
                for x, y, _ in keypoints:
                    pen.point((x, y))


CUSTOM = Declaration(
    stage=f"{__name__}.stage:CustomStage",
    tasks={"custom": Shed.FIRST},
    settings=dict[ModelName, CustomSettings],
    draw=_draw,
    describe=_describe,
)
