"""Writes what the README's first example reads: resnet50.onnx, labels.txt and photo.jpg.

pip install timm onnx scikit-learn
python fetch_classifier.py
"""

import shutil
from pathlib import Path

import timm
import torch
from sklearn.datasets import load_sample_images

network = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
torch.onnx.export(
    network,
    (torch.zeros(1, 3, 224, 224),),
    "resnet50.onnx",
    input_names=["image"],
    output_names=["logits"],
    dynamic_axes={"image": {0: "batch"}},
    dynamo=False,
)
describe = timm.data.ImageNetInfo().index_to_description
Path("labels.txt").write_text("".join(f"{describe(i)}\n" for i in range(network.num_classes)))
shutil.copy(load_sample_images().filenames[0], "photo.jpg")  # By danielbuechele, CC BY 2.0.
