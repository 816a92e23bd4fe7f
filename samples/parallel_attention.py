"""A block of a diffusion transformer, whose tokens are divided among GPUs.

    torchrun --nproc-per-node 2 parallel_attention.py

Only attention looks across tokens. Before it, an all-to-all trades each rank's tokens of all heads
for all tokens of its own heads, and after it another trades them back, as in DeepSpeed-Ulysses.
"""

import argparse
import os

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed._functional_collectives import all_to_all_single

import ingot
import ingot.torch


def traded(x: torch.Tensor, divided: int, joined: int) -> torch.Tensor:
    """Each rank gets one part of the axis `divided`, and all the ranks' of the axis `joined`."""
    parts = torch.stack(x.chunk(dist.get_world_size(), divided))
    return torch.cat(all_to_all_single(parts, None, None, dist.group.WORLD).unbind(), joined)


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.is_parallel = False
        self.modulation = nn.Linear(width, 6 * width)
        self.norm = nn.LayerNorm(width, elementwise_affine=False)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def attention(self, x: torch.Tensor) -> torch.Tensor:
        qkv = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if self.is_parallel:
            qkv = traded(qkv, divided=2, joined=3)
        y = nn.functional.scaled_dot_product_attention(*qkv)
        if self.is_parallel:
            y = traded(y, divided=2, joined=1)
        return self.out(y.transpose(1, 2).flatten(2))

    def forward(self, x: torch.Tensor, time: torch.Tensor) -> torch.Tensor:
        shift, scale, gate, shift_2, scale_2, gate_2 = self.modulation(time)[:, None].chunk(6, -1)
        x = x + gate * self.attention(self.norm(x) * (1 + scale) + shift)
        return x + gate_2 * self.mlp(self.norm(x) * (1 + scale_2) + shift_2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=4096)
    parser.add_argument("--width", type=int, default=1024)
    parser.add_argument("--heads", type=int, default=16)
    parser.add_argument("--device", help="one that all the ranks share; else each has its own GPU")
    arguments = parser.parse_args()
    dist.init_process_group("gloo")  # It only hands NCCL's id around.
    rank, ranks = dist.get_rank(), dist.get_world_size()
    if arguments.device:  # NCCL lets ranks share a GPU if it takes them for different hosts.
        os.environ["NCCL_HOSTID"] = f"rank-{rank}"
    device = arguments.device or f"cuda:{os.environ['LOCAL_RANK']}"

    torch.manual_seed(0)
    block = Block(arguments.width, arguments.heads).requires_grad_(False)
    x, time = torch.randn(1, arguments.tokens, arguments.width), torch.randn(1, arguments.width)
    expected = block(x, time).chunk(ranks, 1)[rank]

    block.is_parallel = True
    own = x.chunk(ranks, 1)[rank]
    engine = ingot.torch.export(
        block, (own, time), precision="model" if device == "cpu" else "fp16"
    )
    model = ingot.load(engine, device=device, **ingot.torch.rank_options())
    actual = torch.from_numpy(model(own.numpy(), time.numpy())["output"])
    error = (actual - expected).norm() / expected.norm()
    dist.all_reduce(error, dist.ReduceOp.MAX)
    if rank == 0:
        print(f"{ranks} ranks with {own.shape[1]} tokens each differ from one by {error:.1e}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
