import importlib.resources

import pytest
import torch
from ranks import Team

import ingot as package

DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
    ),
]


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture
def nccl(root, monkeypatch, tmp_path_factory):
    """Its double."""
    monkeypatch.setenv("INGOT_NCCL", str(root / "build/mock-driver/libingot_mock_nccl.so"))
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("nccl")))


@pytest.fixture
def team(device, nccl, monkeypatch, tmp_path):
    """On a GPU they have the NCCL that came with PyTorch, and talk over the loopback."""
    if device == "cuda":
        library = importlib.resources.files("nvidia.nccl") / "lib/libnccl.so.2"
        monkeypatch.setenv("INGOT_NCCL", str(library))
        monkeypatch.setenv("NCCL_NET", "Socket")
        monkeypatch.setenv("NCCL_SOCKET_IFNAME", "lo")
    return Team(tmp_path, "cuda:0" if device == "cuda" else device)


@pytest.fixture(autouse=True)
def fresh_torch():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@pytest.fixture
def layer(normal):
    """y = relu(x w), for any number of rows."""
    builder = package.Builder()
    x = builder.input("x", "float32", ["rows", 4])
    builder.output(
        "y", builder.add("Relu", x @ builder.constant("w", normal(4, 3)), name="rectify")
    )
    return builder.build()
