"""What Ingot knows of GeForce cards, and what it asks of them. The driver is a double."""

import json

import numpy as np
import pytest

from ingot import Builder


@pytest.fixture
def layer(ingot, normal):
    """Builds a float16 product, with these options."""
    graph = "m (float16[n, 1024] x) => (float16[n, 2048] y) { y = MatMul(x, w) }"
    model = ingot.save(graph, w=np.float16(normal(1024, 2048)))
    return lambda *flags: ingot("build", model, "-o", "engine", *flags)


def plan(ingot, target, rows, *flags):
    return ingot("inspect", "engine", f"--target={target}", f"--shape=x={rows}x1024", *flags)[
        "plan"
    ]


def product_of(ingot, target, rows, *flags):
    steps = plan(ingot, target, rows, "--source", *flags)["steps"]
    (step,) = (x for x in steps if x["family"] == "matmul")
    return step


@pytest.mark.parametrize("card", ["rtx2060", "rtx3060", "rtx4060", "rtx5090"])
def test_an_estimate_is_a_little_above_what_the_cards_rates_allow(ingot, layer, card):
    layer()
    report = plan(ingot, card, 16384, "--no-fp16-sums")
    floor_ms = 1000 * 2 * 16384 * 1024 * 2048 / report["peak_flops"]
    assert report["card"] == card and floor_ms < report["estimated_ms"] < 1.5 * floor_ms
    assert report["estimated_ms"] == pytest.approx(report["steps"][0]["estimated_us"] / 1000)
    assert floor_ms == pytest.approx(report["steps"][0]["floor_us"] / 1000)
    assert plan(ingot, card, 16384)["estimated_ms"] < floor_ms


def test_weights_that_outgrow_the_cache_come_from_dram(ingot, layer):
    layer()
    small, large = (plan(ingot, card, 1) for card in ("rtx3060", "rtx4060"))
    assert large["peak_bytes"] < small["peak_bytes"]
    assert large["estimated_ms"] < 1000 * 2**22 / small["peak_bytes"] < small["estimated_ms"]


def test_an_estimate_is_marked_and_an_unknown_card_is_refused(ingot, layer):
    layer()
    inspect = ["inspect", "engine", "--shape=x=1x1024"]
    assert "not measured" in ingot.attempt(*inspect, "--target=rtx4060").stdout
    ingot.fails(2, "rtx4060", *inspect, "--target=rtx4061")


@pytest.mark.parametrize(
    ("target", "flags", "expected"),
    [("sm_86", [], True), ("sm_86", ["--no-fp16-sums"], False), ("a100", [], False)],
)
def test_float16_sums_are_the_default_where_they_gain(ingot, layer, target, flags, expected):
    layer()
    assert ("HalfSumLoop" in product_of(ingot, target, 512, *flags)["source"]) == expected


@pytest.mark.parametrize(
    ("codes", "target", "element"),
    [
        ("int4", "sm_86", "int8"),
        ("fp8", "sm_89", "float8_e4m3"),
        ("nvfp4", "sm_120", "float4_e2m1"),
    ],
)
def test_many_rows_are_rounded_on_request(ingot, layer, codes, target, element):
    layer(f"--quantize={codes}")
    words = f"using Element = {element};"
    assert words in product_of(ingot, target, 512, "--round-activations")["source"]
    assert words not in product_of(ingot, target, 8, "--round-activations")["source"]
    assert words not in product_of(ingot, target, 512)["source"]


@pytest.mark.parametrize(("name", "size"), [("mxfp4", 32 * 17), ("nvfp4", 16 * 36)])
def test_four_bit_floats_of_gguf_go_to_the_tensor_cores(name, size):
    builder = Builder()
    codes = builder.constant("w", np.random.default_rng(0).integers(0, 120, 512 * size, np.uint8))
    w = builder.add("DequantizePacked", codes, format=f"gguf:{name}", shape=[512, 1024])
    x = builder.input("x", "float32", [256, 1024])
    builder.output("y", builder.add("Gemm", x, w, transB=1))
    steps = builder.build().plan(target="sm_120", round_activations=True)["steps"]
    assert "scaled" in steps[-1]["tactic"]


def bench(ingot, *flags):
    result = ingot.attempt(
        "bench", "engine", "--shape=x=512x1024", "--per-kernel", "--json", *flags
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout), result.stderr


def test_kernels_that_were_warmed_together_are_found_one_by_one(ingot, layer, mock_gpu):
    layer()
    warm = ["cache", "warm", "engine", "--target=sm_86", "--cache=warm", "--compile-threads=1"]
    count = ingot(*warm)["targets"][0]["kernels_compiled"]
    kinds = [x["kind"] for x in ingot("cache", "list", "--cache=warm")["list"]]
    assert kinds.count("kernel") == count > kinds.count("module") > 0
    mock_gpu("MOCK_ARCHITECTURES", "86")
    mock_gpu("INGOT_NVRTC", "nowhere")
    report, _ = bench(ingot, "--no-cache", "--shipped-cache=warm", "--compile-threads=8")
    assert report["kernels_compiled"] == 0 < report["kernels_cached"]


def test_a_card_that_fails_its_check_falls_back_with_no_nvrtc(ingot, layer, mock_gpu):
    """The double runs no kernels, so it fails every check."""
    layer()
    assert "tma" in product_of(ingot, "sm_120", 512)["tactic"]
    ingot("cache", "warm", "engine", "--target=sm_120", "--cache=warm")
    mock_gpu("MOCK_ARCHITECTURES", "120")
    mock_gpu("INGOT_NVRTC", "nowhere")
    report, log = bench(ingot, "--cache=own", "--shipped-cache=warm")
    assert "TMA is not used on this GPU" in log and report["kernels_compiled"] == 0
    assert report["steps"] and not any("tma" in step["tactic"] for step in report["steps"])

    assert "verdict" in {x["kind"] for x in ingot("cache", "list", "--cache=own")["list"]}
    again, log = bench(ingot, "--cache=own", "--shipped-cache=warm")
    assert "TMA is not used" in log and again["kernels_cached"] < report["kernels_cached"]


def test_a_full_card_gets_no_verdict(ingot, mock_gpu):
    mock_gpu("MOCK_ARCHITECTURES", "89")
    mock_gpu("MOCK_REFUSE", "cuMemAllocFromPoolAsync")
    mock_gpu("MOCK_ERROR", "2")
    (check,) = (x for x in ingot("doctor", "--cache=own")["checks"] if x["name"] == "kernels")
    assert not check["ok"] and "cannot allocate" in check["detail"]
    assert {x["kind"] for x in ingot("cache", "list", "--cache=own")["list"]} == {"kernel"}


@pytest.mark.parametrize(("architecture", "failures"), [("86", []), ("89", ["FP8 is not used"])])
def test_doctor_names_the_paths_that_fail(ingot, mock_gpu, architecture, failures):
    mock_gpu("MOCK_ARCHITECTURES", architecture)
    report = ingot("doctor", "--cache=own")
    assert report["ok"]
    assert [x["detail"].partition(",")[0] for x in report["checks"] if not x["ok"]] == failures


def test_the_benchmark_needs_a_gpu(ingot):
    result = ingot.attempt("doctor", "--benchmark", "--device=cpu")
    assert result.returncode == 4 and "the benchmark needs a GPU" in result.stdout


@pytest.mark.slow
def test_the_benchmark_reports_wrong_results(ingot, mock_gpu):
    mock_gpu("MOCK_ARCHITECTURES", "86")
    result = ingot.attempt("doctor", "--benchmark")
    (row,) = (x for x in result.stdout.splitlines() if x.startswith("| float16 product"))
    assert result.returncode == 4 and "WRONG" in row and "Estimated" in result.stdout
