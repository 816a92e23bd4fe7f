"""The process group whose collectives an engine makes. An engine has one communicator."""

import os
import sys
from collections.abc import Iterable
from typing import Any

import torch
from torch.fx import Node
from torch.utils import _pytree

from ..runtime import nccl_id


def rank_options(group: Any = None) -> dict[str, object]:
    """The options that make a `Runtime` this process's rank in the group, by default the world.
    All its ranks must call this together, and again for each further runtime."""
    rank = torch.distributed.get_rank(group)
    ids = [nccl_id() if rank == 0 else None]
    torch.distributed.broadcast_object_list(ids, group=group, group_src=0)
    return {"rank": rank, "ranks": torch.distributed.get_world_size(group), "nccl_id": ids[0]}


def allow_export_of_dtensors() -> None:
    """`torch.export` must be told that a DTensor's placements are constants."""
    module = sys.modules.get("torch.distributed.tensor._dtensor_spec")
    if module and module.DTensorSpec not in _pytree.SUPPORTED_NODES:
        _pytree.register_constant(module.DTensorSpec)


def group_named(name: Any) -> Any:
    resolve = torch.distributed.distributed_c10d._resolve_process_group
    return resolve(name) if isinstance(name, str) else name


def is_wait(node: Node) -> bool:
    return str(node.target).startswith("_c10d_functional.wait_tensor")


def group_of(node: Node) -> Any:
    """None unless it is a collective."""
    if not str(node.target).startswith(("_c10d_functional.", "_dtensor.")):
        return None
    given = dict(zip((x.name for x in node.target._schema.arguments), node.args, strict=False))
    name = (given | node.kwargs).get("group_name")
    return group_named(name.meta["val"] if isinstance(name, Node) else name)


def groups_in(nodes: Iterable[Node]) -> list[Any]:
    """In the order of their first use."""
    return [group for group in dict.fromkeys(map(group_of, nodes)) if group is not None]


def has_nccl(group: Any, device: torch.device) -> bool:
    """Or whatever the user has named in its place."""
    is_usual = device.type == "cuda" and "nccl" in torch.distributed.get_backend(group)
    return is_usual or bool(os.environ.get("INGOT_NCCL"))
