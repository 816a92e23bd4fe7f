"""The operators that torchvision adds for detectors."""

import numpy as np
import torch

from ...builder import Value
from .._call import Call, Operand, lowers
from .._examples import Size


@lowers("torchvision.nms")
def suppress_overlaps(call: Call, boxes: Operand, scores: Operand, most_overlap: float) -> Value:
    kept = call.add(
        "NonMaxSuppression",
        call.unsqueeze(boxes, [0]),
        call.unsqueeze(call.cast(scores, boxes.dtype), [0, 1]),
        call.sizes.value_of(boxes.shape[0]),
        np.float64(most_overlap),
    )
    return call.add("Gather", kept, 2, axis=1)


@lowers("torchvision.roi_align")
def align_regions(
    call: Call,
    x: Operand,
    regions: Operand,
    scale: float,
    height: Size,
    width: Size,
    samples: int,
    is_centered: bool,
) -> Value:
    return call.add(
        "RoiAlign",
        x,
        call.slice(regions, 1, 1, 5),
        call.cast(call.add("Gather", regions, 0, axis=1), torch.int64),
        output_height=height,
        output_width=width,
        sampling_ratio=max(samples, 0),
        spatial_scale=float(scale),
        coordinate_transformation_mode="half_pixel" if is_centered else "output_half_pixel",
    )
