import re
import subprocess


def test_plans_keep_to_a_cap_on_shared_memory(ingot):
    graph = """<ir_version: 10, opset_import: ["": 23]>
        m (float16[2,8,2048,128] x) => (float16[2,8,2048,128] y, float16[2,8,2048,2048] z) {
        y = Attention(x, x, x)  t = Transpose <perm = [0, 1, 3, 2]> (y)  z = MatMul(x, t) }"""

    def most_shared(*flags):
        steps = ingot("inspect", ingot.save(graph), *flags)["plan"]["steps"]
        return max(step["shared_bytes"] for step in steps)

    assert most_shared("--target=sm_90") > 48 << 10
    for target in ["sm_75", "sm_86", "sm_90", "sm_120"]:
        assert most_shared(f"--target={target}", "--shared-memory=48K") <= 48 << 10


def test_the_library_is_small_and_stands_alone(root, tmp_path):
    library = tmp_path / "libingot.so"
    subprocess.check_call(["strip", root / "build/lib/libingot.so", "-o", library])
    assert library.stat().st_size < 15e6
    needed = re.findall(
        r"NEEDED +(\S+)", subprocess.check_output(["objdump", "-p", library], text=True)
    )
    assert all(re.match(r"(lib(c|m|gcc_s|stdc\+\+)\.so|ld-linux)", name) for name in needed)


def test_a_profiler_sees_ranges(ingot, root, monkeypatch):
    monkeypatch.setenv("NVTX_INJECTION64_PATH", str(root / "build/lib/libingot_mock_profiler.so"))
    model = ingot.save("m (float[4] x) => (float[4] y) { y = Neg(x) }")
    ranges = set(ingot.attempt("bench", model, "--no-cache").stderr.splitlines())
    assert ranges >= {"build", "plan", "compile kernel", "load weights", "enqueue"}
