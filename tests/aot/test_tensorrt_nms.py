"""TensorRT's plugins for detectors, against plain loops written from their documentation."""

import numpy as np
import pytest

OUTPUTS = ["count", "boxes", "scores", "classes"]


def overlap(a, b, margin):
    sides = np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]) + margin
    shared = np.maximum(sides, 0).prod()
    return shared / ((a[2:] - a[:2] + margin).prod() + (b[2:] - b[:2] + margin).prod() - shared)


def detect(corners, scores, length, *, rivals=np.equal, top=None, margin=0, no_class=0):
    """Class 1 is the background, scores must be over 0.3, and overlaps at most 0.4."""
    corners = np.broadcast_to(corners.reshape(*scores.shape[:2], -1, 4), (*scores.shape, 4))
    count = np.zeros((len(scores), 1), np.int32)
    boxes, best = np.zeros((len(scores), length, 4), "f"), np.zeros((len(scores), length), "f")
    classes = np.full((len(scores), length), no_class, np.int32)
    for image, table in enumerate(scores):
        ranks = (-table).argsort(0).argsort(0)
        kept = []
        for box, kind in sorted(np.ndindex(table.shape), key=lambda pair: -table[pair]):
            own = corners[image, box, kind]
            is_eligible = (
                kind != 1 and table[box, kind] > 0.3 and ranks[box, kind] < (top or np.inf)
            )
            if is_eligible and not any(
                rivals(kind, k) and overlap(own, b, margin) > 0.4 for b, _, k in kept
            ):
                kept.append((own, table[box, kind], kind))
        count[image] = min(len(kept), length)
        for i, found in enumerate(kept[:length]):
            boxes[image, i], best[image, i], classes[image, i] = found
    return [count, boxes, best, classes]


def corners_of(centred):
    centre, size = np.split(centred, 2, -1)
    return np.concatenate([centre - size / 2, centre + size / 2], -1)


@pytest.fixture
def centred(random):
    return lambda *shape: np.float32(
        random.uniform([0, 0, 0.3, 0.3], [1, 1, 0.7, 0.7], (*shape, 4))
    )


@pytest.fixture
def scores(random):
    """The second image has few."""
    return np.float32(random.random((2, 40, 4)) * [[[1]], [[0.31]]])


@pytest.fixture
def efficient(ingot, save):
    def check(operands, expected, **attributes):
        limits = {"score_threshold": 0.3, "iou_threshold": 0.4, "background_class": 1}
        length = {"max_output_boxes": expected[2].shape[1], "plugin_version": "1"}
        node = save("EfficientNMS_TRT", operands, OUTPUTS, **limits, **length, **attributes)
        ingot.gives(*node, *expected, tolerance=1e-6)

    return check


@pytest.mark.parametrize(("domain", "length"), [("", 12), ("TRT", 200)])
def test_efficient_nms(efficient, centred, scores, domain, length):
    corners = corners_of(centred(2, 40))
    expected = detect(corners, scores, length)
    assert 0 < expected[0][1] < 12 <= expected[0][0]
    efficient([corners, scores], expected, domain=domain)


def test_efficient_nms_across_classes(efficient, centred, scores):
    boxes = centred(2, 40, 4)
    expected = detect(corners_of(boxes), scores, 30, rivals=lambda *_: True)
    efficient([boxes, scores], expected, box_coding=1, class_agnostic=1)


def test_efficient_nms_decodes_anchors_and_logits(efficient, centred, scores, normal):
    anchors, offsets = centred(1, 40), normal(2, 40, 4) / 8
    centres = offsets[..., :2] * anchors[..., 2:] + anchors[..., :2]
    boxes = np.concatenate([centres, np.exp(offsets[..., 2:]) * anchors[..., 2:]], -1)
    operands = [offsets, np.log(scores / (1 - scores)), anchors]
    efficient(operands, detect(corners_of(boxes), scores, 20), box_coding=1, score_activation=1)


@pytest.mark.parametrize("op", ["BatchedNMS_TRT", "BatchedNMSDynamic_TRT"])
def test_batched_nms(ingot, save, centred, scores, op):
    in_pixels = op == "BatchedNMS_TRT"
    corners = corners_of(centred(2, 40, 4 if in_pixels else 1)) * (9 if in_pixels else 1)
    count, boxes, best, classes = detect(corners, scores, 20, top=25, margin=in_pixels, no_class=-1)
    node = save(
        op,
        [corners, scores],
        OUTPUTS,
        domain="",
        shareLocation=int(not in_pixels),
        isNormalized=int(not in_pixels),
        clipBoxes=int(not in_pixels),
        backgroundLabelId=1,
        numClasses=4,
        topK=25,
        keepTopK=20,
        scoreThreshold=0.3,
        iouThreshold=0.4,
    )
    lists = (count[:, 0], boxes) if in_pixels else (count, boxes.clip(0, 1))
    ingot.gives(*node, *lists, best, np.float32(classes))


def test_boxes_that_do_not_fit_the_scores_are_refused(ingot, save, centred, scores):
    file, _ = save("EfficientNMS_TRT", [centred(2, 39), scores], OUTPUTS, domain="TRT")
    ingot.fails(3, "do not fit the scores", "build", file, "-o", "engine")
