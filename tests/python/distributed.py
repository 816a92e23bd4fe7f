"""What test_distributed.py has torchrun start. It takes the device."""

import os
import sys
import warnings

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch import nn
from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import ingot
import ingot.torch


class Collectives(nn.Module):
    def forward(self, x):
        world = dist.group.WORLD
        return [
            functional.all_reduce(x * 2, "sum", world) + 1,
            functional.all_reduce(x, "max", world),
            functional.all_gather_tensor(x.sin(), 0, world),
            functional.reduce_scatter_tensor(x, "sum", 0, world),
            functional.all_to_all_single(x, None, None, world),
            functional.broadcast(x, 1, world),
            *functional.all_reduce_coalesced([x, x[0]], "min", world),
        ]


def expected_of(x, rank):
    """`x` has both ranks' inputs."""
    return [
        2 * x.sum(0) + 1,
        x.amax(0),
        torch.cat([*x.sin()]),
        x.sum(0).chunk(2)[rank],
        torch.cat([each.chunk(2)[rank] for each in x]),
        x[1],
        x.amin(0),
        x.amin(0)[0],
    ]


def exported(model, x):
    engine = ingot.torch.export(model, x)
    assert engine.describe()["ranks"] == 2
    model = ingot.load(engine, device=str(x.device), tf32=False, **ingot.torch.rank_options())
    return list(model(x).values())


def check(device):
    rank, mesh = dist.get_rank(), init_device_mesh(device, (2,))
    x = torch.randn(2, 4, 16, device=device)
    compiled = torch.compile(Collectives(), backend="ingot", fullgraph=True)
    torch.testing.assert_close(compiled(x[rank]), expected_of(x, rank))
    torch.testing.assert_close(exported(Collectives(), x[rank]), expected_of(x, rank))
    if rank == 0:  # One rank alone compiles it again.
        torch.compiler.reset()
    torch.testing.assert_close(compiled(x[rank]), expected_of(x, rank))

    mlp = nn.Sequential(nn.Linear(16, 64), nn.GELU(), nn.Linear(64, 16)).to(device)
    expected = mlp(x)
    parallelize_module(mlp, mesh, {"0": ColwiseParallel(), "2": RowwiseParallel()})
    torch.testing.assert_close(torch.compile(mlp, backend="ingot", fullgraph=True)(x), expected)
    torch.testing.assert_close(exported(mlp, x), [expected])

    @torch.compile(backend="ingot", fullgraph=True)
    def reshard(rows):
        columns = (rows + 1).redistribute(mesh, [Shard(2)])
        return columns.cumsum(1).redistribute(mesh, [Replicate()]).to_local()

    torch.testing.assert_close(reshard(distribute_tensor(x, mesh, [Shard(1)])), (x + 1).cumsum(1))

    other = dist.new_group()

    @torch.compile(backend="ingot", fullgraph=True)
    def in_two_groups(y):
        return functional.all_reduce(functional.all_reduce(y, "sum", mesh) + 1, "sum", other) * 3

    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.testing.assert_close(in_two_groups(x[rank]), 6 * (x.sum(0) + 1))
    assert any("one process group" in str(warning.message) for warning in caught)


if __name__ == "__main__":
    os.environ |= {"NCCL_HOSTID": f"host{os.environ['RANK']}", "LOCAL_RANK": "0"}
    dist.init_process_group("gloo" if sys.argv[1] == "cpu" else "nccl")
    warnings.simplefilter("error", ingot.torch.FallbackWarning)
    torch.manual_seed(0)
    with torch.no_grad():
        check(sys.argv[1])
    dist.destroy_process_group()
