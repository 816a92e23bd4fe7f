"""torch.distributed's collectives and DTensor, and the sample of them, under torchrun."""

import os
import subprocess
import sys

import pytest


def torchrun(*arguments):
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "GLOO_SOCKET_IFNAME": "lo"}
    result = subprocess.run(
        [*command, "--local-addr=127.0.0.1", *arguments],
        env=environment,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.slow
def test_collectives_and_dtensor_compile_and_export(team, root):
    torchrun(root / "tests/python/distributed.py", team.device.partition(":")[0])


@pytest.mark.slow
def test_the_sample_of_context_parallel_attention_matches_one_rank(team, root):
    sample = [root / "samples/parallel_attention.py", "--tokens=64", "--width=64", "--heads=4"]
    words = torchrun(*sample, f"--device={team.device}").split()
    assert float(words[-1]) < (1e-5 if team.device == "cpu" else 2e-3)
