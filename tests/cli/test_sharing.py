"""Handles of Vulkan and Direct3D 12, against a double of the driver."""

import subprocess

import pytest


@pytest.fixture
def share(ingot, mock_gpu, root):
    """Gives what the app prints, and what the driver hears of handles."""
    mock_gpu("MOCK_LOG", "log")

    def run(*kinds):
        app = [root / "build/bin/ingot_sharing_app", *map(str, kinds)]
        said = subprocess.check_output(app, cwd=ingot.folder, text=True)
        heard = (ingot.folder / "log").read_text().splitlines()
        return said, [line for line in heard if line.startswith(("import", "await", "signal"))]

    return run


def test_the_driver_gets_each_kind_as_a_descriptor(share):
    in_order = ["await, 5", "signal, 6"]
    assert share(1, 2, 5, 6) == (
        "",
        ["import memory, 1, 77, 64, 0", "import memory, 1, 77, 64, 1"]
        + ["import semaphore, 1, 77", *in_order, "import semaphore, 9, 77", *in_order],
    )


def test_kinds_that_are_not_for_this_system_are_refused(share):
    said, heard = share(3, 4, 7, 0, 8)
    assert said.count("only on Windows") == 3 and said.count("is not a kind") == 2 and not heard


def test_a_wrong_handle_does_not_count_as_a_lost_gpu(share, mock_gpu):
    mock_gpu("MOCK_REFUSE", "cuImportExternalMemory")
    mock_gpu("MOCK_ERROR", "999")
    assert "check its kind, its size" in share(1)[0]


def test_a_trace_holds_the_calls_and_replays_without_the_handles(ingot, share, mock_gpu):
    mock_gpu("INGOT_CAPTURE", "trace")
    share(1, 5)
    log = (ingot.folder / "trace/1.jsonl").read_text()
    for call in ["buffer_import", "semaphore_import", "context_signal", "semaphore_destroy"]:
        assert f'"{call}"' in log
    assert ingot("replay", "trace")["differences"] == 0
