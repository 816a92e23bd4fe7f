import json

import numpy as np
import pytest


@pytest.fixture
def engine(ingot, normal):
    graph = "m (float[n,64] x) => (float[n,64] y) { y = MatMul(x, w) }"
    ingot("build", ingot.save(graph, w=normal(64, 64)), "-o", "engine")
    return ingot.folder / "engine"


def obstacles(ingot, *arguments):
    result = ingot.attempt("validate", *arguments, "--json")
    kinds = [obstacle["kind"] for obstacle in json.loads(result.stdout)["obstacles"]]
    assert (result.returncode == 0) == (not kinds)
    return kinds


def test_gives_every_reason(ingot, engine, mock_gpu):
    assert obstacles(ingot, engine) == []
    engine.write_bytes(engine.read_bytes()[:-1])
    mock_gpu("INGOT_NVRTC", "nowhere")
    mock_gpu("MOCK_BYTES", "1000")
    assert obstacles(ingot, engine) == ["damage", "memory", "nvrtc"]
    assert obstacles(ingot, engine, "--weight-budget=0") == ["damage", "nvrtc"]
    mock_gpu("MOCK_ARCHITECTURES", "61")
    assert obstacles(ingot, engine, "--full") == ["damage", "capability", "nvrtc"]
    mock_gpu("MOCK_CUDA", "11080")
    assert obstacles(ingot, engine) == ["damage", "driver", "nvrtc"]


def test_reads_and_plans_all_when_asked(ingot, engine):
    full = [engine, "--device=cpu", "--full"]
    assert obstacles(ingot, *full, "--shape=x=9x64") == []
    assert obstacles(ingot, *full, "--shape=x=9000000000x64") == ["memory"]
    contents = np.fromfile(engine, np.uint8)
    contents[-100] ^= 1
    contents.tofile(engine)
    assert obstacles(ingot, engine, "--device=cpu") == []
    assert obstacles(ingot, *full) == ["damage"]
