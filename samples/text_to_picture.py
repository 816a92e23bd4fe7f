"""Paints a prompt with Stable Diffusion 1.5 or XL, or with Flux, from a folder of diffusers.

pip install diffusers transformers peft
python text_to_picture.py FOLDER "a lighthouse at dusk" --output lighthouse.png

The pipeline stays diffusers' own, on the CPU, and Ingot runs its networks. See docs/diffusion.md.
"""

import argparse
import hashlib
from pathlib import Path
from typing import Any

import diffusers
import torch
from torch.utils import _pytree as pytree

import ingot

GIGABYTE = 10**9
SPARE = GIGABYTE  # For the driver, the kernels and the desktop.


class Call(torch.nn.Module):
    """A call of a network as a function of its tensors alone. Its other arguments are fixed."""

    def __init__(self, network: torch.nn.Module, arguments: Any) -> None:
        super().__init__()
        self.network = network
        self.leaves, self.structure = pytree.tree_flatten(arguments)
        self.tensors = tuple(x for x in self.leaves if torch.is_tensor(x))

    def forward(self, *tensors: torch.Tensor) -> Any:
        given = iter(tensors)
        leaves = [next(given) if torch.is_tensor(x) else x for x in self.leaves]
        first, named = pytree.tree_unflatten(leaves, self.structure)
        return type(self.network).forward(self.network, *first, **named)

    def signature(self) -> str:
        leaves = [(x.dtype, x.shape) if torch.is_tensor(x) else x for x in self.leaves]
        dtype = next(self.parameters()).dtype
        return f"{dtype} {pytree.tree_unflatten(leaves, self.structure)}"

    def weights(self) -> dict[str, torch.Tensor]:
        named = [*self.named_parameters(remove_duplicate=False), *self.named_buffers()]
        return {name: x.detach() for name, x in named if x.is_floating_point()}


class Card:
    """A device that holds one network at a time, and as many of its weights as fit."""

    def __init__(self, memory: int, **options: object) -> None:
        self.runtime = ingot.Runtime(**options)
        self.memory = memory
        self.held: tuple[ingot.Model, ingot.Context] | None = None

    def context_for(self, model: ingot.Model) -> ingot.Context:
        if self.held and self.held[0] is not model:
            self.held[0].unload_weights()
            self.held = None
        if not self.held:
            target = self.runtime.describe()["target"] if self.runtime.device != "cpu" else "cpu"
            working = model.engine.plan(target)["arena_bytes"] + SPARE
            if working > self.memory:
                raise SystemExit(
                    f"error: this size of picture takes {working / GIGABYTE:.1f} GB without any "
                    "weights: ask for a smaller one, or allow more --memory"
                )
            model.reload_weights(weight_budget=self.memory - working)
            self.held = model, model.context(specialize="eager")
        return self.held[1]


class StandIn:
    """Takes the place of a network's `forward`."""

    def __init__(
        self, network: torch.nn.Module, config: Path, card: Card, engines: Path, **options: object
    ) -> None:
        self.network, self.card, self.engines, self.options = network, card, engines, options
        self.identity = f"{type(network).__name__} {config.read_text()} {options}"
        self.loaded: dict[str, tuple[ingot.Model, pytree.TreeSpec]] = {}

    def __call__(self, *first: Any, **named: Any) -> Any:
        call = Call(self.network, (first, named))
        key = hashlib.sha256((self.identity + call.signature()).encode()).hexdigest()[:16]
        if key not in self.loaded:
            self.loaded[key] = self.load(
                call, self.engines / f"{type(self.network).__name__}-{key}"
            )
        model, structure = self.loaded[key]
        outputs = self.card.context_for(model)(*call.tensors)
        return pytree.tree_unflatten(outputs.values(), structure)

    def load(self, call: Call, stem: Path) -> tuple[ingot.Model, pytree.TreeSpec]:
        """Tracing is slow, so its engine is kept. That has no weights: a refit gives it those that
        the network has now, so that one engine serves every fine-tune and every LoRA."""
        file, results = stem.with_suffix(".ingot"), stem.with_suffix(".json")
        if not file.exists():
            print(f"building {file}")
            program = torch.export.export(call, call.tensors)
            self.engines.mkdir(parents=True, exist_ok=True)
            results.write_text(pytree.treespec_dumps(program.call_spec.out_spec))
            ingot.torch.export(program, strip_weights=True, **self.options).save(file)
        engine = ingot.Engine.open(file).refit(call.weights(), ignore_unknown=True)
        model = self.card.runtime.load(engine, load_weights=False)
        return model, pytree.treespec_loads(results.read_text())


def hand_over(pipeline: Any, folder: Path, card: Card, engines: Path, quantize: str | None) -> None:
    for name in ["text_encoder", "text_encoder_2", "unet", "transformer", "vae"]:
        if (network := getattr(pipeline, name, None)) is None:
            continue
        network = network.decoder if name == "vae" else network
        rounding = quantize if name in ("unet", "transformer") else None
        config = folder / name / "config.json"
        network.forward = StandIn(network, config, card, engines, quantize=rounding)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="it holds model_index.json")
    parser.add_argument("prompt")
    parser.add_argument("--output", type=Path, default="picture.png")
    parser.add_argument("--size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--steps", type=int, dest="num_inference_steps", metavar="N")
    parser.add_argument("--guidance", type=float, dest="guidance_scale", metavar="SCALE")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--lora", type=Path, help="a safetensors file")
    parser.add_argument("--lora-scale", type=float, default=1.0)
    parser.add_argument("--variant", help="of the weights' files, such as fp16")
    parser.add_argument("--type", choices=["float16", "bfloat16", "float32"])
    parser.add_argument("--quantize", choices=["int8", "int4"], help="the denoiser's weights")
    parser.add_argument("--memory", type=float, default=8, help="the most GB of the GPU's to use")
    parser.add_argument("--engines", type=Path, default="engines", help="where they are kept")
    given = parser.parse_args()
    for path in [given.folder / "model_index.json", given.lora, given.output.parent]:
        if path and not path.exists():
            parser.error(f"{path} does not exist")

    # Flux and its T5 leave the range of float16.
    usual_type = "bfloat16" if (given.folder / "transformer").is_dir() else "float16"
    pipeline = diffusers.DiffusionPipeline.from_pretrained(
        str(given.folder),
        torch_dtype=getattr(torch, given.type or usual_type),
        variant=given.variant,
    )
    if given.lora:
        pipeline.load_lora_weights(given.lora.parent, weight_name=given.lora.name)
        pipeline.fuse_lora(lora_scale=given.lora_scale)
        pipeline.unload_lora_weights()
    card = Card(int(given.memory * GIGABYTE))
    hand_over(pipeline, given.folder, card, given.engines, given.quantize)

    settings = dict(zip(["width", "height"], given.size or [], strict=False))
    for name in ["num_inference_steps", "guidance_scale"]:
        if (value := getattr(given, name)) is not None:
            settings[name] = value
    generator = torch.Generator().manual_seed(given.seed)
    pipeline(given.prompt, generator=generator, **settings).images[0].save(given.output)
    print(f"wrote {given.output}")


if __name__ == "__main__":
    main()
