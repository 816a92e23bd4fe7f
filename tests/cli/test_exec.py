"""ingot-exec, as scripts that were written for trtexec use it."""

import json
import re
import subprocess

import numpy as np
import pytest

MODEL = """g (float[n, 8] "in:0", float gain) => (float[n, 8] y) {
    t = MatMul("in:0", w)
    y = Mul(t, gain)
}"""
BRIEFLY = ["--warmUp=0", "--duration=0"]
NUMBER = r"[-+.e\d]+"
STATISTICS = ", ".join(
    f"{name} = {NUMBER} ms"
    for name in ["min", "max", "mean", "median", *(rf"percentile\({p}%\)" for p in (90, 95, 99))]
)


class Exec:
    def __init__(self, ingot):
        self.program, self.folder = ingot.program.with_name("ingot-exec"), ingot.folder

    def attempt(self, *flags):
        return subprocess.run(
            [self.program, *flags], cwd=self.folder, capture_output=True, text=True
        )

    def __call__(self, *flags):
        result = self.attempt(*BRIEFLY, *flags)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def export(self, kind, *flags):
        self(f"--export{kind}=export.json", *flags)
        return json.loads((self.folder / "export.json").read_text())


@pytest.fixture
def run(ingot):
    ingot.save(MODEL, w=np.eye(8, dtype=np.float32)[::-1].copy())
    return Exec(ingot)


def test_prints_the_lines_that_scripts_parse(run):
    first, *middle, last = run("--onnx=model.onnx").splitlines()
    assert first.startswith("&&&& RUNNING Ingot") and last.startswith("&&&& PASSED Ingot")
    lines = [re.fullmatch(r"\[\d\d/\d\d/\d{4}-\d\d:\d\d:\d\d] \[I] (.*)", x)[1] for x in middle]
    times = ["Latency", "Enqueue Time", "H2D Latency", "GPU Compute Time", "D2H Latency"]
    patterns = [
        "=== Performance summary ===",
        f"Throughput: {NUMBER} qps",
        *(f"{name}: {STATISTICS}" for name in times),
        f"Total Host Walltime: {NUMBER} s",
        f"Total GPU Compute Time: {NUMBER} s",
    ]
    assert re.fullmatch(f"Engine built in {NUMBER} sec.", lines[0])
    assert re.fullmatch("\n".join(patterns), "\n".join(lines[-len(patterns) :]))


def test_runs_a_saved_engine_on_raw_inputs(run):
    run("--onnx=model.onnx", "--saveEngine=engine", "--buildOnly")
    np.arange(16, dtype=np.float32).tofile(run.folder / "x.bin")
    np.float32(2).tofile(run.folder / "gain.bin")
    flags = [
        "--loadEngine=engine",
        "--shapes='in:0':2x8,gain:scalar",
        "--loadInputs=in*:x.bin,gain:gain.bin",
    ]
    values = (np.arange(16).reshape(2, 8)[:, ::-1] * 2).ravel().tolist()
    assert run.export("Output", *flags) == [{"name": "y", "dimensions": "2x8", "values": values}]
    assert "y: (2x8)" in run("--dumpOutput", *flags)


def test_building_flags_reach_the_engine(run, ingot):
    ranges = [
        "--minShapes=in*:1x8",
        "--optShapes=in*:4x8",
        "--maxShapes=in*:9x8",
        "--profile=1",
        "--optShapes=in*:20x8",
    ]
    run(
        "--onnx=model.onnx",
        "--saveEngine=engine",
        "--fp16",
        "--outputIOFormats=fp16:chw",
        "--computeCapabilities=75,120",
        *ranges,
    )
    engine = ingot("inspect", "engine")
    assert engine["outputs"][0]["type"] == engine["weights"][0]["type"] == "float16"
    assert [profile["in:0"]["most"] for profile in engine["profiles"]] == [[9, 8], [20, 8]]
    assert run.export("Output", "--loadEngine=engine", "--useProfile=1")[0]["dimensions"] == "20x8"


def test_a_stripped_engine_is_timed_but_gives_no_outputs(run):
    run("--onnx=model.onnx", "--saveEngine=engine", "--stripWeights", "--refit")
    assert "Throughput" in run("--loadEngine=engine")
    assert "has no weights" in run.attempt("--loadEngine=engine", "--dumpOutput").stderr


def test_iterations_and_duration_are_minimums(run):
    times = run.export(
        "Times", "--onnx=model.onnx", "--iterations=7", "--infStreams=2", "--includeDataTransfers"
    )
    assert len(times) >= 7
    for query in times:
        assert query["latencyMs"] == pytest.approx(
            query["h2dMs"] + query["computeMs"] + query["d2hMs"]
        )
        assert (
            query["startH2dMs"]
            <= query["startEnqMs"]
            <= query["endEnqMs"]
            <= query["endComputeMs"]
            <= query["endD2hMs"]
        )
    output = run("--onnx=model.onnx", "--duration=0.1", "--percentile=50")
    assert float(re.search(f"Walltime: ({NUMBER})", output)[1]) >= 0.099
    assert "percentile(50%)" in output and "percentile(90%)" not in output


def test_exports_the_profile_and_the_layers(run):
    count, *kernels = run.export("Profile", "--onnx=model.onnx", "--dumpProfile")
    assert sum(kernel["percentage"] for kernel in kernels) == pytest.approx(100)
    assert kernels[0]["timeMs"] == pytest.approx(kernels[0]["averageMs"] * count["count"])
    layers = run.export("LayerInfo", "--onnx=model.onnx", "--skipInference")["Layers"]
    assert [layer["Name"] for layer in layers] == ["t + y"]


def test_takes_the_other_flags_of_scripts(run):
    flags = """
        --noTF32 --verbose --memPoolSize=workspace:1G,tacticSharedMem:48K --workspace=64 --useGpu
        --runtimeCacheFile=kernels --specializeStrategyDS=none --rtxCudaGraphStrategy=disable
        --noCudaGraph --avgRuns=5 --allowWeightStreaming --weightStreamingBudget=50% --useCudaGraph
        --useCudaGraph --builderOptimizationLevel=5 --useSpinWait --noDataTransfers --stronglyTyped
        --separateProfileRun --explicitBatch --timingCacheFile=t --profilingVerbosity=detailed"""
    assert "Average on 5 runs" in run("--onnx=model.onnx", *flags.split())
    assert (run.folder / "kernels").exists()


def test_one_line_names_the_flags_that_only_tune_tensorrt(run):
    flags = """--maxAuxStreams=2 --noSpinWait --sparsity=enable --tacticSources=-CUDNN,+CUBLAS
        --avgTiming=8 --tilingOptimizationLevel=3 --noBuilderCache --versionCompatible"""
    result = run.attempt("--onnx=model.onnx", "--skipInference", *flags.split() * 2)
    names = " ".join(flag.partition("=")[0] for flag in flags.split())
    assert result.returncode == 0
    assert result.stderr.partition("] ")[2] == f"[W] These have no effect in Ingot: {names}\n"


def test_best_is_fp16(run):
    for flag in ["best", "fp16"]:
        run("--onnx=model.onnx", f"--{flag}", f"--saveEngine={flag}", "--skipInference")
    assert (run.folder / "best").read_bytes() == (run.folder / "fp16").read_bytes()


@pytest.mark.parametrize("flags", [["--int8"], ["--int8", "--fp16"], ["--best"]])
def test_int8_runs_a_quantized_model(run, ingot, flags):
    ingot.save("""g (float[2] x) => (float[2] y) <float scale = {0.5}, int8 zero = {0}> {
        q = QuantizeLinear(x, scale, zero)  y = DequantizeLinear(q, scale, zero) }""")
    np.float32([1.1, 100]).tofile(run.folder / "x.bin")
    (y,) = run.export("Output", "--onnx=model.onnx", "--loadInputs=x:x.bin", *flags)
    assert y["values"] == [1, 63.5]


@pytest.mark.parametrize("size", ["2048B", "2K", "2KiB", "2kb", "0.001953125MiB", "0.001953125"])
def test_sizes_count_in_powers_of_1024(run, mock_gpu, size):
    """Less shared memory than any card has is refused, in words that give the size."""
    result = run.attempt("--onnx=model.onnx", f"--memPoolSize=tacticSharedMem:{size},workspace:4GB")
    assert "2048" in result.stderr


@pytest.mark.parametrize(
    ("flag", "cure"),
    [
        ("--int8", "give a quantized model to --onnx"),
        ("--useDLACore=0", "use --device"),
        ("--workspace=4XB", "such as 512, 48K or 4GiB"),
        ("--nonsense", "--help"),
        ("--fp16=yes", "write it as --fp16"),
        ("--iterations=many", "iterations"),
        ("--shapes=other:1x8", "other"),
        ("--shapes=in*:1x7", "in:0"),
        ("--inputIOFormats=fp16:chw32", "use TYPE:chw"),
        ("--computeCapabilities=61", "use 75 and later"),
        ("--loadInputs=gain:model.onnx", "takes 4"),
    ],
)
def test_a_flag_that_cannot_be_honoured_fails(run, flag, cure):
    result = run.attempt("--onnx=model.onnx", *BRIEFLY, flag)
    assert result.returncode == 1 and result.stdout.splitlines()[-1].startswith("&&&& FAILED")
    assert cure in result.stderr.split("[E] ")[1]
