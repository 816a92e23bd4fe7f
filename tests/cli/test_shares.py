"""A share of one GPU, and several GPUs, on the double of the driver. It has 28 SMs, in fours."""

import numpy as np
import pytest

LAYERS = """g (float16[2048, 256] x) => (float16[] y) {
    a = MatMul(x, w)  b = Relu(a)  c = MatMul(b, v)  d = Relu(c)  y = Softmax(d) }"""


@pytest.fixture
def run(ingot, normal, mock_gpu):
    """Gives the report, and what the driver heard."""
    weights = {name: normal(256, 256).astype(np.float16) for name in "wv"}
    ingot("build", ingot.save(LAYERS, **weights), "-o", "engine")
    mock_gpu("MOCK_LOG", "log")

    def bench(*flags, device="cuda"):
        (ingot.folder / "log").write_text("")
        report = ingot("bench", "engine", f"--device={device}", *flags)
        return report, (ingot.folder / "log").read_text().splitlines()

    return bench


@pytest.mark.parametrize(("most", "given", "groups"), [(11, 8, "5 6"), (1, 4, "6")])
def test_a_green_context_gets_whole_groups(most, given, groups, run, mock_gpu, ingot):
    mock_gpu("MOCK_STREAMS", "streams")
    report, heard = run(f"--sms={most}")
    assert (report["confined"], report["sms"], report["why_not_confined"]) == (True, given, None)
    assert f"groups {groups}" in heard
    assert min(map(int, (ingot.folder / "streams").read_text().split())) > 0x100000


@pytest.mark.parametrize(
    ("most", "setting", "words"),
    [
        (28, ("MOCK_CUDA", "13000"), "all the SMs"),
        (8, ("MOCK_REFUSE", "cuGreenCtxCreate"), "green context"),
    ],
)
def test_the_report_says_why_kernels_are_not_confined(most, setting, words, run, mock_gpu):
    mock_gpu(*setting)
    report, _ = run(f"--sms={most}")
    assert (report["confined"], report["sms"]) == (False, most)
    assert words in report["why_not_confined"]


@pytest.mark.parametrize("flags", [[], ["--sms=8"]])
def test_streams_take_the_priority(flags, run, ingot):
    assert "priority, -3" in run("--priority=3", *flags)[1]
    assert not any(line.startswith("priority") for line in run(*flags)[1])
    ingot.fails(2, "from 0 to 5", "bench", "engine", "--priority=6")


def test_two_cards_get_kernels_and_weights_of_their_own(run, mock_gpu, ingot):
    mock_gpu("MOCK_ARCHITECTURES", "120 75")
    report, heard = run("--split=1,1", device="cuda:0,cuda:1")
    assert {"open 0", "open 1"} <= set(heard)
    assert [x["target"] for x in report["devices"]] == ["sm_120a", "sm_75"]
    assert [x["weight_bytes"] for x in report["devices"]] == [256 * 256 * 2] * 2
    assert report["crossing_bytes"] == 2048 * 256 * 2
    ingot.fails(2, "one for each", "bench", "engine", "--device=cuda:0,cuda:1", "--split=1,2,3")
    ingot.fails(2, "cpu", "bench", "engine", "--device=cuda:0,cpu")
