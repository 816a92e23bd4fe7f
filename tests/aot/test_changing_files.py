"""Files that change under Ingot, and files that Ingot replaces."""

import itertools
import json
import os
import signal
import stat
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import ingot as package

SIZE = 1 << 21
GRAPH = f"g (float[{SIZE}] x) => (float[] y) {{ a = Mul(x, v)  y = Add(a, w) }}"
MEGABYTE = 1 << 20


def weights(value):
    return {name: np.full(SIZE, value, np.float32) for name in "vw"}


def values_in(engine):
    return set(np.unique([engine.weight(name) for name in "vw"]).tolist())


def export(ingot, kind, value):
    """Writes weights that are all `value`, in place. Gives the file to open."""
    path = ingot.folder / kind
    model = ingot.folder / ingot.save(GRAPH, "model", **weights(value))
    if kind == "engine":
        path.write_bytes(package.build(model).to_bytes())
    elif kind == "external":
        (ingot.folder / "data").write_bytes(b"")
        onnx.save(onnx.load(model), path, save_as_external_data=True, location="data")
    elif kind == "safetensors":
        spans = {"v": [0, 4 * SIZE], "w": [4 * SIZE, 8 * SIZE]}
        facts = {n: {"dtype": "F32", "shape": [SIZE], "data_offsets": x} for n, x in spans.items()}
        header = json.dumps(facts).encode()
        elements = np.full(2 * SIZE, value, np.float32).tobytes()
        path.write_bytes(len(header).to_bytes(8, "little") + header + elements)
    return path


def weightless():
    builder = package.Builder()
    v, w = (builder.placeholder(name, "float32", [SIZE]) for name in "vw")
    builder.output("y", builder.input("x", "float32", [SIZE]) * v + w)
    return builder.build()


READERS = {
    "open": package.Engine.open,
    "build": package.build,
    "lazy build": lambda path: package.Builder.from_onnx(path, load_weights=False).build(),
    "refit": lambda path: weightless().refit(path),
}
WAYS = [
    ("open", "engine"),
    *itertools.product(["build", "lazy build", "refit"], ["model", "external"]),
    ("refit", "safetensors"),
]


def in_python(ingot, program):
    environment = os.environ | {"PYTHONPATH": str(Path(package.__file__).parents[1])}
    command = [sys.executable, "-c", "import os, ingot\n" + program]
    return subprocess.run(command, cwd=ingot.folder, env=environment).returncode


@pytest.mark.parametrize("kind", ["model", "external"])
def test_a_builder_keeps_the_weights_that_it_read(ingot, kind):
    builder = package.Builder.from_onnx(export(ingot, kind, 1))
    export(ingot, kind, 2)
    assert values_in(builder.build()) == {1}


@pytest.mark.parametrize(("reader", "kind"), WAYS)
def test_so_does_an_engine(ingot, reader, kind):
    engine = READERS[reader](export(ingot, kind, 1))
    export(ingot, kind, 2)
    assert values_in(engine) == {1}


def test_an_engine_runs_after_its_file_is_cut_off(ingot):
    export(ingot, "engine", 3)
    program = f"""import numpy as np
engine = ingot.Engine.open("engine")
os.truncate("engine", 0)
outputs = ingot.Runtime(device="cpu").load(engine)(np.ones({SIZE}, np.float32))
assert (outputs["y"] == 6).all()"""
    assert in_python(ingot, program) == 0


@pytest.mark.parametrize(("reader", "kind"), WAYS)
def test_a_change_at_any_moment_gives_one_state_or_an_error(ingot, reader, kind):
    path = export(ingot, kind, 2)
    victim = ingot.folder / "data" if kind == "external" else path
    new = victim.read_bytes()
    export(ingot, kind, 1)
    old = victim.read_bytes()
    errors = 0
    for moment in itertools.count():
        victim.write_bytes(old)
        moments = itertools.count()

        def overwrite(*_, moment=moment, moments=moments):
            if next(moments) == moment:
                with victim.open("r+b") as file:
                    file.write(new)

        try:
            with package.progress(overwrite):
                engine = READERS[reader](path)
            assert values_in(engine) in ({1}, {2})
        except package.FileError as error:
            assert f"{victim.name}' changed while Ingot was reading it" in str(error)
            errors += 1
        if next(moments) <= moment:
            break
    assert errors > 0


def test_an_engine_that_is_renamed_over_while_it_is_read_stays_whole(ingot):
    newer = export(ingot, "engine", 2).rename(ingot.folder / "newer")
    path = export(ingot, "engine", 1)
    with package.progress(lambda *_: newer.rename(path) if newer.exists() else None):
        assert values_in(package.Engine.open(path)) == {1}


def test_a_change_is_noticed_although_the_time_is_set_back(ingot):
    path = export(ingot, "model", 1)
    before = path.stat()
    builder = package.Builder.from_onnx(path, load_weights=False)
    os.utime(export(ingot, "model", 2), ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(package.FileError, match="changed while"):
        builder.build()


@pytest.mark.parametrize(
    ("kind", "look"),
    [
        ("engine", lambda path: package.Engine.open(path, load_weights=False)),
        ("engine", lambda path: package.validate(path, device="cpu")),
        *itertools.product(
            ["model", "external"],
            [package.check, lambda path: package.build(path, strip_weights=True)],
        ),
    ],
)
def test_weights_that_are_not_needed_are_not_read(ingot, kind, look):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    path = export(ingot, kind, 1)
    look(path)  # It may load libraries.
    before = bytes_read()
    look(path)
    assert bytes_read() - before < MEGABYTE


def test_a_stripped_build_reads_what_it_needs_from_afar(ingot, normal):
    graph = """g (float[1, 1, 200, 200] x, int64[20000] i) => (float[] y, int64[] j) {
        a = Add(x, before)  b = Resize(a, "", scales)  y = Add(b, after)  j = Gather(table, i) }"""
    model = ingot.save(
        graph,
        before=normal(200, 200),
        scales=np.float32([1, 1, 2, 2]),
        after=normal(400, 400),
        table=np.arange(50_000),
    )
    ingot("build", model, "-o", "lazy", "--strip-weights")
    eager = package.Builder.from_onnx(ingot.folder / model).build(strip_weights=True)
    assert (ingot.folder / "lazy").read_bytes() == eager.to_bytes()


def test_a_model_may_have_more_files_than_a_process_may_open(ingot):
    names = [f"w{i}" for i in range(40)]
    graph = f"g (float[20000] x) => (float[] y) {{ y = Sum(x, {', '.join(names)}) }}"
    path = ingot.folder / ingot.save(graph, **dict.fromkeys(names, np.ones(20000, np.float32)))
    onnx.save(onnx.load(path), path, save_as_external_data=True, all_tensors_to_one_file=False)
    ingot.launcher = ["prlimit", "--nofile=20"]
    for flags in [[], ["--strip-weights", "--precision=fp16"]]:
        ingot("build", path, "-o", "engine", *flags)


NEGATE = "g (float[2] x) => (float[2] y) { y = Neg(x) }"


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_file_that_is_replaced_keeps_its_permissions(ingot, mode):
    (ingot.folder / "out").mkdir()
    files = [ingot.folder / "engine", ingot.folder / "out/y.npy"]
    for file in files:
        file.touch()
        file.chmod(mode)
    ingot("build", ingot.save(NEGATE), "-o", "engine")
    ingot.gives("engine", {"x": np.float32([1, 2])}, np.float32([-1, -2]))
    assert [stat.S_IMODE(file.stat().st_mode) for file in files] == [mode] * 2


def test_it_keeps_its_access_control_list(ingot):
    owner, user, group, mask, others = 0x01, 0x02, 0x04, 0x10, 0x20
    entries = [(owner, 6, -1), (user, 4, 4242), (group, 0, -1), (mask, 4, -1), (others, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    (ingot.folder / "engine").touch()
    os.setxattr(ingot.folder / "engine", "system.posix_acl_access", acl)
    ingot("build", ingot.save(NEGATE), "-o", "engine")
    assert os.getxattr(ingot.folder / "engine", "system.posix_acl_access") == acl


@pytest.mark.parametrize("is_dangling", [False, True])
def test_a_link_stays_and_its_target_is_replaced(ingot, is_dangling):
    (ingot.folder / "links").mkdir()
    (ingot.folder / "links/latest").symlink_to("../target")
    if not is_dangling:
        (ingot.folder / "target").write_text("old")
    ingot("build", ingot.save(NEGATE), "-o", "links/latest")
    assert (ingot.folder / "links/latest").is_symlink()
    assert ingot("check", "target")["ok"]


def test_a_name_may_be_as_long_as_the_system_allows(ingot):
    for _ in range(2):
        ingot("build", ingot.save(NEGATE), "-o", "e" * 255)


@pytest.mark.parametrize("killer", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("name", ["new", "old"])
def test_a_save_that_is_killed_leaves_nothing(ingot, killer, name):
    ingot.save(NEGATE)
    (ingot.folder / "old").write_text("precious")
    program = f"""import signal
signal.signal(signal.SIGINT, signal.SIG_DFL)
engine = ingot.build("model.onnx")
with ingot.progress(lambda *_: os.kill(os.getpid(), {int(killer)})):
    engine.save("{name}")"""
    assert in_python(ingot, program) == -killer
    assert {path.name for path in ingot.folder.iterdir()} == {"model.onnx", "old"}
    assert (ingot.folder / "old").read_text() == "precious"
