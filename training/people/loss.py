"""How far the network's answers are from a batch's labels."""

import torch
from torch import Tensor
from torch.nn import functional

from ..faces.layers import cell_centers
from .batches import Batch
from .network import HEAT_STRIDE, KINDS, STRIDE, PeopleNet, Prediction

_TRUNK = [0, 1, 2, 7, 8]
_OTHER_SIDE = [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11]
_CELLS_A_PERSON = 3


def people_loss(net: PeopleNet, batch: Batch) -> tuple[Tensor, Tensor]:
    """The loss, and for each image its highest score away from anybody."""
    features, logits, heat = net.look(batch.planes)
    with torch.autocast(logits.device.type, enabled=False):
        size_px = (batch.boxes[..., 2:] - batch.boxes[..., :2]).amax(2).clamp(min=8)
        cells = STRIDE * cell_centers(features)
        # In units of a core around each person's trunk.
        distance = (
            torch.hypot(*(cells - _anchors(batch)[..., None]).unbind(2))
            / (0.1 * size_px).clamp(min=0.75 * STRIDE)[..., None]
        )
        nearest, owner = distance.masked_fill(~batch.wanted[..., None], 1e4).min(1)
        positive = nearest < 1
        excused = (_within(cells, batch.boxes) & (batch.present & ~batch.wanted)[..., None]).any(1)
        near_somebody = (_within(cells, batch.boxes) & batch.present[..., None]).any(1)
        # Bystanders in real video have no labels.
        known = batch.complete[:, None] | near_somebody
        weight = torch.where(positive, 1.0, (nearest - 1).clamp(0, 1).square() * (known & ~excused))
        entropy = functional.binary_cross_entropy_with_logits(logits, positive.float(), reduction="none")
        focal = entropy * (0.2 + (logits.sigmoid() - positive.float()).abs())
        total = 2 * (focal * weight).sum() / positive.sum().clamp(min=len(logits))
        total = total + _heat_loss(heat, batch, size_px)
        false_scores = (logits.detach().sigmoid() * (known & ~near_somebody)).amax(1)

        # The cells just outside the core also learn to describe, since their scores may come out highest.
        order = (distance + torch.rand_like(distance)).topk(_CELLS_A_PERSON, largest=False).indices
        own = (
            owner[:, None].expand_as(distance).gather(2, order)
            == torch.arange(order.shape[1], device=order.device)[:, None]
        )
        images, people, ranks = (own & batch.wanted[..., None]).nonzero(as_tuple=True)
    if len(images):
        predicted = net.describe(features, heat, images, order[images, people, ranks])
        total = total + _description_loss(predicted, batch, (images, people), size_px[images, people])
    return total, false_scores


def _anchors(batch: Batch) -> Tensor:
    """The middle of head, shoulders and hips, as far as they are in the box; without joints, of the box."""
    low, high = batch.boxes[:, :, None, :2], batch.boxes[:, :, None, 2:]
    trunk = batch.joints[:, :, _TRUNK]
    return torch.where(trunk.isnan(), (low + high) / 2, trunk.clamp(low, high)).mean(2)


def _within(points: Tensor, boxes: Tensor) -> Tensor:
    return ((points > boxes[..., :2, None] - STRIDE) & (points < boxes[..., 2:, None] + STRIDE)).all(2)


def _heat_loss(heat: Tensor, batch: Batch, size_px: Tensor) -> Tensor:
    images, people = batch.present.nonzero(as_tuple=True)
    joints, spread_px = (
        batch.joints[images, people].nan_to_num(-1e3),
        2 + 0.015 * size_px[images, people, None, None],
    )
    y, x = (HEAT_STRIDE * (torch.arange(side, device=heat.device) + 0.5) for side in heat.shape[2:])
    across, down = (
        torch.exp((-0.5 * (d / spread_px) ** 2).clamp(min=-20))
        for d in (x - joints[..., :1], y - joints[..., 1:])
    )
    maps = (images[:, None] * heat.shape[1] + KINDS.to(heat.device)).flatten()
    spots = (down[..., None] * across[..., None, :]).flatten(0, 1)
    target = heat.new_zeros(heat.flatten(0, 1).shape).index_add_(0, maps, spots).clamp(max=1).view(heat.shape)
    entropy = functional.binary_cross_entropy_with_logits(heat, target, reduction="none").sum((1, 2, 3))
    without_joints = (batch.present & batch.joints[:, :, 0, 0].isnan()).any(1)
    return 0.025 * (entropy * ~without_joints).mean()


def _description_loss(
    predicted: Prediction, batch: Batch, who: tuple[Tensor, Tensor], size_px: Tensor
) -> Tensor:
    boxes, joints, postures = batch.boxes[who], batch.joints[who], batch.postures[who]
    sides_px = ((boxes[:, 2:] - boxes[:, :2]).repeat(1, 2) + size_px[:, None]) / 2
    box_loss = ((predicted.box - boxes).abs() / sides_px).mean()
    posture_loss = functional.cross_entropy(
        predicted.postures, postures, ignore_index=-1, reduction="sum"
    ) / len(boxes)

    joints = joints.nan_to_num(-1e3)
    in_view = ((joints >= 0) & (joints < joints.new_tensor(batch.planes.shape[:1:-1]))).all(2)
    # Either arm may be called the left one, and either leg.
    straight, crossed = (
        ((predicted.rough_joints.detach() - joints[:, order]).norm(dim=2) * in_view[:, order])[:, 1:]
        .unflatten(1, (2, 6))
        .sum(2)
        for order in (slice(None), _OTHER_SIDE)
    )
    swap = functional.pad((crossed < straight).repeat_interleave(6, 1), (1, 0))
    joints, in_view = (
        torch.where(swap[..., None], joints[:, _OTHER_SIDE], joints),
        torch.where(swap, in_view[:, _OTHER_SIDE], in_view),
    )
    rough, fine = (
        (found - joints).norm(dim=2) / size_px[:, None]
        for found in (predicted.rough_joints, predicted.joints)
    )
    # Many joints leave no trace in the events. Guessing at those must not drown out the rest.
    trust = 0.3 + 1.4 * predicted.joint_scores.detach().sigmoid()
    joint_loss = ((rough + 0.5 * fine) * trust * in_view).mean()
    close = (in_view & (fine < 0.08)).float()
    labelled = in_view.any(1, keepdim=True)
    score_loss = (
        functional.binary_cross_entropy_with_logits(predicted.joint_scores, close, reduction="none")
        * labelled
    ).mean()
    total: Tensor = 5 * box_loss + 18 * joint_loss + 0.8 * posture_loss + 0.3 * score_loss
    return total
