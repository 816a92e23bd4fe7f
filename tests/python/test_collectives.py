"""Collectives as layers: on the CPU with a double of NCCL, and on a GPU with NVIDIA's."""

import json

import ml_dtypes
import numpy as np
import pytest
import ranks as programs

import ingot as package

REDUCTIONS = {"sum": np.sum, "product": np.prod, "max": np.max, "min": np.min, "mean": np.mean}


def expectations(x, rank):
    """The operators with their attributes, and what they give a rank of those that hold `x`."""
    count, last = len(x), len(x) - 1

    def own(whole, axis):
        return np.split(whole, count, axis)[rank]

    def at_root(whole):
        return whole * (rank == last)

    return [
        *(("AllReduce", {"reduction": name}, how(x, 0)) for name, how in REDUCTIONS.items()),
        ("Reduce", {"root": last, "reduction": "max"}, at_root(x.max(0))),
        ("ReduceScatter", {}, own(x.sum(0), 0)),
        ("ReduceScatter", {"axis": -1, "reduction": "min"}, own(x.min(0), -1)),
        ("AllGather", {}, np.concatenate(x)),
        ("AllGather", {"axis": 1}, np.concatenate(x, 1)),
        ("Gather", {"root": last, "axis": 2}, at_root(np.concatenate(x, 2))),
        ("Scatter", {"root": 1}, own(x[1], 0)),
        ("Broadcast", {"root": last}, x[last]),
        ("AllToAll", {}, np.concatenate([own(y, 0) for y in x])),
        (
            "AllToAll",
            {"split_axis": 2, "concat_axis": 1},
            np.concatenate([own(y, 2) for y in x], 1),
        ),
        ("Shard", {"axis": 2}, own(x[rank], 2)),
    ]


def exchange(builder, op, *inputs, ranks=2, **attributes):
    return builder.add(op, *inputs, domain="ingot", ranks=ranks, **attributes)


def summing(path, shape=("n",), gain=2):
    builder = package.Builder()
    x = builder.input("x", "float32", shape)
    builder.output("y", exchange(builder, "AllReduce", x * gain, name="sum") + 1)
    engine = builder.build()
    engine.save(path)
    return engine


@pytest.mark.parametrize("count", [2, 3, 4])
def test_each_agrees_with_numpy(count, team, normal):
    builder = package.Builder()
    x = builder.input("x", "float32", [12, "n", 24])
    for i, (op, attributes, _) in enumerate(expectations(normal(count, 12, 1, 24), 0)):
        builder.output(str(i), exchange(builder, op, x, ranks=count, **attributes))
    builder.output("rank", exchange(builder, "Rank", ranks=count))
    builder.build().save(team.folder / "engine")
    rounds = [{"x": normal(count, 12, n, 24)} for n in (5, 5, 0, 300, 5, 5)]
    for rank, (results, report) in enumerate(team(count, programs.run_all, "engine", rounds)):
        for given, result in zip(rounds, results, strict=True):
            assert result["rank"] == rank
            for i, (op, _, expected) in enumerate(expectations(given["x"], rank)):
                np.testing.assert_allclose(
                    result[str(i)], expected, 1e-5, 1e-5, True, op, strict=True
                )
        assert report["collectives"] == 15 and report["graph"] == (team.device != "cpu")


def test_any_type_moves_and_numbers_add_up(team):
    numbers = ["int8", "uint8", "int32", "int64", "float16", "bfloat16", "float64"]
    builder, values = package.Builder(), np.arange(14).reshape(2, 7)
    given = {x: values.astype(getattr(ml_dtypes, x, x)) for x in [*numbers, "bool", "int16"]}
    for name in given:
        x = builder.input(name, name, [7])
        builder.output(f"all {name}", exchange(builder, "AllGather", x))
        if name in numbers:
            builder.output(f"sum {name}", exchange(builder, "AllReduce", x))
    builder.build().save(team.folder / "engine")
    for (result,), _ in team(2, programs.run_all, "engine", [given]):
        for name, x in given.items():
            np.testing.assert_array_equal(result[f"all {name}"], x.ravel(), strict=True)
        for name in numbers:
            assert result[f"sum {name}"].tolist() == values.sum(0).tolist()


def test_a_loop_may_hold_one(team):
    builder = package.Builder()
    x = builder.input("x", "float32", [2])
    _, goes_on, state = builder.begin_graph(3)
    body = builder.end_graph(goes_on, exchange(builder, "AllReduce", state))
    builder.output("y", builder.add("Loop", 4, None, x, body=body))
    builder.build().save(team.folder / "engine")
    for (result,), _ in team(2, programs.run_all, "engine", [{"x": np.float32([[1, 2], [0, 1]])}]):
        assert result["y"].tolist() == [8, 24]


def test_the_app_may_give_its_communicator(team):
    summing(team.folder / "engine")
    results = team(2, programs.run_with_own_communicator, "engine", np.float32([[1, 2], [3, 4]]))
    assert [result["y"].tolist() for result in results] == [[9, 13]] * 2


@pytest.mark.parametrize(
    ("mishap", "words"),
    [
        ("dies", ["has lost the other ranks", "has waited 4 s"]),
        ("hangs", ["has waited 4 s"]),
        ("never comes", ["has waited 4 s"]),
        ("other engine", ["run different engines"]),
        ("other shape", ["inputs of the same shapes", "has lost the other", "given other shapes"]),
    ],
)
def test_a_rank_hears_of_the_mishap_of_another(mishap, words, team):
    summing(team.folder / "engine"), summing(team.folder / "other", gain=3)
    x = np.ones(6, np.float32)
    (errors, seconds), _ = team(2, programs.run_with_a_mishap, "engine", x, mishap, rank_timeout=4)
    assert any(each in str(errors[0]) for each in words), errors
    assert len(errors) == 2 and seconds < 4 + 2.5


def test_one_rank_needs_no_nccl(monkeypatch):
    monkeypatch.setenv("INGOT_NCCL", "absent.so")
    builder = package.Builder()
    x = builder.input("x", "int32", [2])
    builder.output("y", exchange(builder, "AllReduce", x, ranks=1))
    assert package.load(builder.build())(np.int32([3, 4]))["y"].tolist() == [3, 4]


def test_refusals_name_the_cure(nccl, ingot, monkeypatch):
    engine = summing(ingot.folder / "engine")
    with pytest.raises(package.ArgumentError, match="for 2 ranks, and the runtime is one of 1"):
        package.load(engine)
    with pytest.raises(package.ArgumentError, match="256 hexadecimal digits"):
        package.load(engine, ranks=2, nccl_id="abc")(np.float32([1]))
    with pytest.raises(package.ArgumentError, match="'rank' is a number from 0 to 1"):
        package.Runtime(ranks=2, rank=2)
    for name, value in [("MOCK_NCCL_VERSION", "21400"), ("INGOT_NCCL", "absent.so")]:
        monkeypatch.setenv(name, value)
        with pytest.raises(package.UnsupportedError, match="NCCL 2.17.*by layers.*cuda:0,cuda:1"):
            package.load(engine, ranks=2)(np.float32([1]))
    obstacles = package.validate(ingot.folder / "engine", device="cpu", full=True)["obstacles"]
    assert [x["kind"] for x in obstacles] == ["nccl"]


@pytest.mark.parametrize(
    ("op", "dtype", "attributes", "words"),
    [
        ("Scatter", "float32", {}, "does not divide among 2 ranks"),
        ("Broadcast", "float32", {"root": 2}, "root is a rank from 0 to 1"),
        ("AllReduce", "float32", {"reduction": "xor"}, "reduction"),
        ("AllReduce", "bool", {}, "bool"),
        ("AllGather", "float32", {"ranks": 3}, "use one number"),
    ],
)
def test_a_wrong_layer_is_refused(op, dtype, attributes, words):
    builder = package.Builder()
    x = exchange(builder, "Broadcast", builder.input("x", dtype, [5]))
    with pytest.raises(package.Error, match=words):
        exchange(builder, op, x, **attributes)


def test_they_are_nodes_of_the_one_cuda_graph(nccl, mock_gpu, tmp_path):
    summing(tmp_path / "engine", [4])
    mock_gpu("MOCK_GRAPHS", str(tmp_path / "graphs"))
    rounds = [{"x": np.ones((2, 4), np.float32)}] * 3
    results = programs.Team(tmp_path, "cuda")(2, programs.run_all, "engine", rounds)
    assert [(report["graph"], report["collectives"]) for _, report in results] == [(True, 1)] * 2
    graphs = [json.loads(line) for line in (tmp_path / "graphs").read_text().splitlines()]
    assert len(graphs) == 6
    for nodes in graphs:
        assert [(x["function"] == "nccl", x["parents"]) for x in nodes] == [
            (False, []),
            (True, [0]),
            (False, [1]),
        ]


def test_the_tools_know_them(ingot, tmp_path):
    package.allow_capture()
    with package.capture(tmp_path / "trace"):
        summing(tmp_path / "engine", [4])
    report = ingot("inspect", "engine", "--target=sm_86")
    (collective,) = report["plan"]["collectives"]
    assert (report["ranks"], collective["bytes"], collective["after_steps"]) == (2, 16, 1)
    assert collective["origins"] == ["sum"]
    assert collective["name"] in ingot.attempt("inspect", "engine", "--target=sm_86").stdout
    assert (
        ingot("bundle", "engine", "-o", "app", "--nvrtc", "--cpu")["checks"][0]["result"]
        == "opened"
    )
    ingot("replay", "trace", "-o", "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "engine").read_bytes()
