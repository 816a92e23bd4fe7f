"""Says what a photo shows, with a trained ResNet-18, by both ways in from PyTorch.

pip install timm
python classify_photo.py PHOTO
"""

import sys

import timm
import torch
from PIL import Image

import ingot

device = "cuda" if torch.cuda.is_available() else "cpu"
network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval().to(device)
prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
photo = prepare(Image.open(sys.argv[1]).convert("RGB"))[None].to(device)


def tell(way: str, logits: torch.Tensor) -> None:
    share, label = logits[0].softmax(0).max(0)
    print(f"{way}: {timm.data.ImageNetInfo().index_to_description(int(label))} ({share:.0%})")


# Within PyTorch, it is one line.
with torch.no_grad():
    tell("compiled", torch.compile(network, backend="ingot")(photo))

# For an app, the engine is a file that needs no PyTorch.
ingot.torch.export(network, (photo,)).save("resnet18.ingot")
tell("exported", ingot.load("resnet18.ingot")(photo)["output"])
