"""Loop and Scan, and the sequences and optionals that they carry."""

import numpy as np
import pytest

FOREVER = np.iinfo(np.int64).max

COUNTS_UP = """g (int64 limit, bool starts, float[2] x) => (float[] y, float[] each)
    <float one = {1}, float ten = {10}> {
    y, each = Loop(limit, starts, x) <body = b (int64 i, bool c, float[] v)
        => (bool goes_on, float[] w, float[] shown) {
        w = Add(v, one)  shown = Neg(w)
        total = ReduceSum<keepdims = 0>(w)  goes_on = Less(total, ten) }> }"""


@pytest.mark.parametrize(
    ("limit", "starts", "trips"),
    [(FOREVER, True, 3), (2, True, 2), (0, True, 0), (-1, True, 0), (FOREVER, False, 0)],
)
def test_ends_at_its_condition_or_its_limit(ingot, limit, starts, trips):
    steps = np.float32([[2.2, 3.3]] + [[1, 1]] * trips).cumsum(0)
    inputs = {"limit": np.int64(limit), "starts": starts, "x": steps[0]}
    ingot.gives(ingot.save(COUNTS_UP), inputs, steps[-1], -steps[1:])


@pytest.mark.parametrize("trips", [0, 1, 6])
@pytest.mark.parametrize("size", ["0", "2", "n"])
def test_a_carried_value_grows(ingot, normal, size, trips):
    model = ingot.save(f"""g (int64 trips, float[{size}, 3] x, float[1, 3] row) => (float[] y) {{
        y = Loop(trips, "", x) <body = b (int64 i, bool c, float[] v) => (bool d, float[] w) {{
            d = Identity(c)  f = Cast<to = 1>(i)  r = Add(row, f)
            joined = Concat<axis = 0>(v, r)  w = Softmax<axis = 0>(joined) }}> }}""")
    x = normal(0 if size == "0" else 2, 3)
    ingot.agrees(model, {"trips": np.int64(trips), "x": x, "row": normal(1, 3)})


def test_loops_and_branches_nest_and_read_from_outside(ingot, normal):
    model = """g (int64 trips, float[n, 8] x) => (float[] y, float[] each) <int64 two = {2}> {
        outside = Tanh(x)
        y, each = Loop(trips, "", x) <body = a (int64 i, bool c, float[] u)
            => (bool d, float[] v, float[] top) {
            d = Identity(c)  odd = Mod(i, two)  is_odd = Cast<to = 9>(odd)
            inner = Loop(i, "", u) <body = b (int64 j, bool e, float[] p) => (bool f, float[] q) {
                f = Identity(e)  m = MatMul(p, w)  t = Tanh(m)  q = Add(t, outside) }>
            v = If(is_odd) <then_branch = s () => (float[] k) { k = Sub(inner, u) },
                            else_branch = z () => (float[] k) { k = Identity(inner) }>
            top = ReduceMax(v) }> }"""
    ingot.agrees(ingot.save(model, w=normal(8, 8) / 4), {"trips": np.int64(5), "x": normal(3, 8)})


@pytest.mark.parametrize(("trips", "has_loop"), [(1, False), (4, False), (5, True)])
def test_a_few_trips_are_written_out(ingot, normal, trips, has_loop):
    model = ingot.save(f"""g (float[n] x) => (float[] y, float[] each)
        <int64 trips = {{{trips}}}> {{
        y, each = Loop(trips, "", x) <body = b (int64 i, bool c, float[] v)
            => (bool c, float[] w, float[] top) {{
            f = Cast<to = 1>(i)  s = Add(v, f)  w = Concat<axis = 0>(s, v)
            top = ReduceMax(s) }}> }}""")
    ingot.agrees(model, {"x": normal(3)})
    assert (
        any(node["op"] == "loop" for node in ingot("inspect", model, "--graph")["nodes"])
        == has_loop
    )


def test_carried_values_may_trade_places(ingot):
    model = ingot.save("""g (int64 trips, int64 a, int64 b) => (int64 y, int64 z) {
        y, z = Loop(trips, "", a, b) <body = f (int64 i, bool c, int64 p, int64 q)
            => (bool c, int64 q, int64 r) { r = Add(p, q) }> }""")
    inputs = {"trips": np.int64(80), "a": np.int64(0), "b": np.int64(1)}
    ingot.gives(model, inputs, np.int64(23416728348467685), np.int64(37889062373143906))


@pytest.mark.parametrize("starts", ['""', "starts"])
@pytest.mark.parametrize(("counter", "condition"), [("[1]", ""), ("", "[1]"), ("[1]", "[1]")])
def test_the_counter_and_the_condition_keep_their_declared_ranks(ingot, counter, condition, starts):
    model = ingot.save(f"""g (int64 trips, bool{condition} starts) => (int64[] y, bool[] z) {{
        y, z = Loop(trips, {starts}) <body = b (int64{counter} i, bool{condition} c)
            => (bool[] d, int64[] k, bool[] e) {{ d = Identity(c)  k = Neg(i)  e = Not(c) }}> }}""")
    ingot.agrees(model, {"trips": np.int64(3), "starts": [True] if condition else True})


def test_results_of_trips_must_have_one_shape(ingot):
    model = ingot.save("""g (int64 trips) => (int64[] y) <int64 zero = {0}, int64 one = {1}> {
        y = Loop(trips, "") <body = b (int64 i, bool c) => (bool c, int64[] r)
            { r = Range(zero, i, one) }> }""")
    flags = ingot.input_flags({"trips": np.int64(2)})
    ingot.fails(2, "one is [0] and another [1]", "run", model, *flags)


def test_scans_along_any_axis_in_either_direction(ingot, normal):
    model = ingot.save("""g (float[2] s, float[2, n] x, float[n, 2] z) => (float[] t, float[] y) {
        t, y = Scan(s, x, z) <num_scan_inputs = 2, scan_input_axes = [-1, 0],
            scan_input_directions = [1, 0], scan_output_axes = [1], scan_output_directions = [1],
            body = b (float[2] p, float[2] u, float[2] v) => (float[2] q, float[2] r)
                { m = Mul(p, u)  q = Add(m, v)  r = Neg(q) }> }""")
    ingot.agrees(model, {"s": normal(2), "x": normal(2, 7), "z": normal(7, 2)})


@pytest.mark.parametrize("shape", ["3, 7", "m, n"])
@pytest.mark.parametrize("place", [0, 2, -1])
def test_an_item_of_a_split_is_a_slice(ingot, normal, shape, place):
    model = ingot.save(f"""g (float[{shape}] x, int64 i) => (float[] y, int64 count)
        <int64 two = {{2}}> {{ s = SplitToSequence<axis = 1>(x, two)
                               y = SequenceAt(s, i)  count = SequenceLength(s) }}""")
    x = normal(3, 7)
    ingot.gives(
        model, {"x": x, "i": np.int64(place)}, np.split(x, [2, 4, 6], 1)[place], np.int64(4)
    )
    ingot.fails(2, "no place 4", "run", model, *ingot.input_flags({"x": x, "i": np.int64(4)}))


@pytest.mark.parametrize("new_axis", [0, 1])
def test_inserts_in_a_loop_and_then_joins(ingot, normal, new_axis):
    model = ingot.save(f"""g (int64 trips, float[2, n] x) => (float[] y) <int64 zero = {{0}}> {{
        none = SequenceEmpty<dtype = 1>()
        all = Loop(trips, "", none) <body = b (int64 i, bool c, seq(float[]) s)
            => (bool c, seq(float[]) t) {{
            f = Cast<to = 1>(i)  item = Add(x, f)  t = SequenceInsert(s, item, zero) }}>
        fewer = SequenceErase(all)
        y = ConcatFromSequence<axis = 1, new_axis = {new_axis}>(fewer) }}""")
    x = normal(2, 3)
    joined = (np.stack if new_axis else np.concatenate)([x + 3, x + 2, x + 1], 1)
    ingot.gives(model, {"trips": np.int64(4), "x": x}, joined)


def test_an_optional_that_holds_nothing_cannot_be_read(ingot):
    model = ingot.save("g (optional(float[1]) x) => (float[] y) { y = OptionalGetElement(x) }")
    inputs = {"x": np.float32([3]), "x.present": True}
    ingot.gives(model, inputs, inputs["x"])
    flags = ingot.input_flags(inputs | {"x.present": False})
    ingot.fails(2, "holds nothing", "run", model, *flags)


def test_check_looks_into_bodies(ingot):
    result = ingot.attempt("check", ingot.save(COUNTS_UP.replace("Neg(", "Mystery(")))
    assert result.returncode == 3 and result.stdout.count("Mystery 'shown'") == 1


def test_opens_engine_format_version_1_with_flow(ingot, root):
    inputs = {"limit": np.int64(FOREVER), "starts": True, "x": np.float32([3, 4])}
    engine = root / "tests/formats/engine_v1_flow.ingot"
    ingot.gives(engine, inputs, np.float32([5, 6]), np.float32([[-4, -5], [-5, -6]]))
