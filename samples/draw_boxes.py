"""Draws a box around each thing that DETR finds in a photo.

pip install transformers timm onnx
python draw_boxes.py PHOTO RESULT.png

The engine takes the photo's bytes, at any size. Its first kernels resize and normalize them.
"""

import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image, ImageDraw, ImageOps

import ingot

MODEL = "facebook/detr-resnet-50"
ENGINE = Path("detr.ingot")
SIDE = 640
FRAME = "rgb,fit=stretch,bilinear,mean=0.485:0.456:0.406,std=0.229:0.224:0.225"
LEAST_SCORE = 0.9


class Detector(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.detr = transformers.DetrForObjectDetection.from_pretrained(MODEL)

    def forward(self, photo: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        found = self.detr(photo)
        return found.logits.softmax(-1)[..., :-1], found.pred_boxes  # The last class is "nothing".


if not ENGINE.exists():
    torch.onnx.export(
        Detector().eval(),
        (torch.zeros(1, 3, SIDE, SIDE),),
        "detr.onnx",
        input_names=["photo"],
        output_names=["scores", "boxes"],
        dynamo=False,
    )
    ingot.build("detr.onnx", input_frame={"photo": FRAME}).save(ENGINE)

photo = ImageOps.exif_transpose(Image.open(sys.argv[1])).convert("RGB")
found = ingot.load(ENGINE)(photo=np.asarray(photo)[None])
names = transformers.DetrConfig.from_pretrained(MODEL).id2label or {}

pen = ImageDraw.Draw(photo)
stroke = max(photo.size) // 300 + 1
for scores, box in zip(found["scores"][0], found["boxes"][0], strict=True):
    if scores.max() < LEAST_SCORE:
        continue
    center, size = box.reshape(2, 2) * photo.size  # A box is in shares of the photo's sides.
    left, top, right, bottom = (round(x) for x in (*(center - size / 2), *(center + size / 2)))
    caption = f"{names[int(scores.argmax())]} {scores.max():.0%}"
    pen.rectangle((left, top, right, bottom), outline="red", width=stroke)
    pen.text((left + 2 * stroke, top + stroke), caption, fill="red", font_size=8 * stroke)
    print(f"{caption}: {left} {top} {right} {bottom}")
photo.save(sys.argv[2])
