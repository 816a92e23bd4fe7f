"""Each of ONNX's own test cases is right, or falls under a limit that the manual states."""

import re

import onnx
import pytest
from node_cases import (
    CASES,
    as_written,
    expect_right,
    expected_of,
    inputs_of,
    model_of,
    operators_of,
)
from run_models import Runner

# In other domains.
REFUSED = {
    "test_ai_onnx_ml_array_feature_extractor",
    "test_ai_onnx_ml_binarizer",
    "test_ai_onnx_ml_tree_ensemble_set_membership",
    "test_ai_onnx_ml_tree_ensemble_single_tree",
    "test_flexattention",
    "test_flexattention_causal_mask",
    "test_flexattention_diff_head_sizes",
    "test_flexattention_double",
    "test_flexattention_fp16",
    "test_flexattention_gqa",
    "test_flexattention_prob_mod",
    "test_flexattention_relative_positional",
    "test_flexattention_scaled",
    "test_flexattention_score_mod",
    "test_flexattention_soft_cap",
}

# Their answers are NumPy's random numbers. test_random.py checks the distributions.
RANDOM = {
    "test_bernoulli",
    "test_bernoulli_double",
    "test_bernoulli_double_expanded",
    "test_bernoulli_expanded",
    "test_bernoulli_seed",
    "test_bernoulli_seed_expanded",
    "test_training_dropout",
    "test_training_dropout_default",
    "test_training_dropout_default_mask",
    "test_training_dropout_mask",
}

RIGHT = [case for case in CASES if case.name not in REFUSED | RANDOM]


def one_for_each_operator(cases):
    """The case of fewest nodes that has it, which is the operator alone if there is such a case."""
    chosen = {}
    for case in sorted(cases, key=lambda case: (len(case.model.graph.node), case.name)):
        for operator in operators_of(case):
            chosen.setdefault(operator, case.name)
    return set(chosen.values())


SAMPLE = one_for_each_operator(RIGHT)


def runner_on(*device):
    @pytest.fixture(scope="module")
    def runner(request):
        with Runner(request.config.rootpath / "build/bin/ingot_run_models", *device) as started:
            yield started

    return runner


cpu = runner_on("cpu")
emulator = runner_on("emulator", "sm_86")


def run_on(runner, case, folder):
    runner.load(model_of(case), folder)
    return map(as_written, runner.run(inputs_of(case), folder))


def each_of(cases, quick=None):
    """Given the names of the `quick` ones, the others are slow."""

    def marks_of(case):
        return [pytest.mark.slow] if quick is not None and case.name not in quick else []

    cases = [pytest.param(case, id=case.name, marks=marks_of(case)) for case in cases]
    return pytest.mark.parametrize("case", cases)


@each_of(RIGHT)
def test_is_right(case, cpu, tmp_path):
    expect_right(case, run_on(cpu, case, tmp_path))


@each_of(RIGHT, quick=SAMPLE)
def test_is_right_on_the_emulator(case, emulator, tmp_path):
    expect_right(case, run_on(emulator, case, tmp_path))


@each_of(RIGHT, quick=())
def test_is_right_from_the_command_line(case, ingot):
    expect_right(case, ingot.run(ingot.save(model_of(case)), inputs_of(case), "--no-tf32"))


@each_of(case for case in CASES if case.name in REFUSED)
def test_is_refused(case, ingot):
    ingot.fails(3, "of the domain", "build", ingot.save(model_of(case)), "-o", "engine")


@each_of(case for case in CASES if case.name in RANDOM)
def test_has_the_shapes_and_types_of_its_answer(case, ingot):
    actual = ingot.run(ingot.save(model_of(case)), inputs_of(case))
    assert [(x.shape, x.dtype) for x in actual] == [(x.shape, x.dtype) for x in expected_of(case)]


def test_the_lists_name_cases_and_the_manual_counts_them(root):
    assert {case.name for case in CASES} >= REFUSED | RANDOM
    manual = (root / "docs/operators.md").read_text()
    assert re.search(f"Of the {len(CASES):,} node cases .* {len(RIGHT):,} ", manual)


def test_no_numeric_operator_is_missing(ingot):
    ours = {operator["name"] for operator in ingot("operators")["operators"]}
    theirs = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    assert all(re.match("String|Regex|ImageDecoder", name) for name in theirs - ours)


def test_the_manual_has_todays_table(ingot, root):
    assert ingot.attempt("operators").stdout in (root / "docs/operators.md").read_text()
