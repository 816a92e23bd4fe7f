"""Each of ONNX's own test cases is right, or falls under a limit that the manual states."""

import re

import onnx
import pytest
from node_cases import CASES, as_written, expect_right, expected_of, inputs_of, model_of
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

# One of each kind of lowering that the cases in tests/support do not reach.
SAMPLE = [
    "test_affine_grid_2d_expanded",
    "test_attention_4d_gqa_causal",
    "test_cast_FLOAT_to_FLOAT8E4M3FN",
    "test_compress_0",
    "test_convtranspose_pads",
    "test_cumsum_2d_axis_1",
    "test_deform_conv_with_mask_bias",
    "test_dequantizepacked_q5_1",
    "test_det_nd",
    "test_dft",
    "test_einsum_batch_matmul",
    "test_gridsample_bicubic",
    "test_gru_seq_length",
    "test_if",
    "test_loop13_seq",
    "test_lstm_with_peepholes",
    "test_maxpool_2d_ceil",
    "test_nonmaxsuppression_two_classes",
    "test_nonzero_example",
    "test_qlinearconv",
    "test_quantizelinear_int4",
    "test_reflect_pad",
    "test_resize_upsample_scales_cubic",
    "test_roialign_aligned_true",
    "test_scan9_sum",
    "test_scatternd_add",
    "test_slice_neg_steps",
    "test_top_k",
    "test_unique_not_sorted_without_axis",
]


def each_of(cases):
    return pytest.mark.parametrize("case", list(cases), ids=lambda case: case.name)


@each_of(RIGHT)
def test_is_right(case, ingot):
    expect_right(case, ingot.run(ingot.save(model_of(case)), inputs_of(case), "--no-tf32"))


@each_of(case for case in RIGHT if case.name in SAMPLE)
def test_is_right_on_the_emulator(case, root, tmp_path):
    with Runner(root / "build/bin/ingot_run_models", "emulator", "sm_86") as runner:
        runner.load(model_of(case), tmp_path)
        expect_right(case, map(as_written, runner.run(inputs_of(case), tmp_path)))


@each_of(case for case in CASES if case.name in REFUSED)
def test_is_refused(case, ingot):
    ingot.fails(3, "of the domain", "build", ingot.save(model_of(case)), "-o", "engine")


@each_of(case for case in CASES if case.name in RANDOM)
def test_has_the_shapes_and_types_of_its_answer(case, ingot):
    actual = ingot.run(ingot.save(model_of(case)), inputs_of(case))
    assert [(x.shape, x.dtype) for x in actual] == [(x.shape, x.dtype) for x in expected_of(case)]


def test_the_lists_name_cases_and_the_manual_counts_them(root):
    assert REFUSED | RANDOM | set(SAMPLE) <= {case.name for case in CASES}
    manual = (root / "docs/operators.md").read_text()
    assert re.search(f"Of the {len(CASES):,} node cases .* {len(RIGHT):,} ", manual)


def test_no_numeric_operator_is_missing(ingot):
    ours = {operator["name"] for operator in ingot("operators")["operators"]}
    theirs = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    assert all(re.match("String|Regex|ImageDecoder", name) for name in theirs - ours)


def test_the_manual_has_todays_table(ingot, root):
    assert ingot.attempt("operators").stdout in (root / "docs/operators.md").read_text()
