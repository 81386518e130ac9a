import pytest
import tensorflow as tf

from graph_transforms.quantize.common import CreateOrGetQuantizationStep
from support.graphs import session, v1


def three_runs(fetches):
    with session() as run:
        run.run(v1.global_variables_initializer())
        return [run.run(fetches) for _ in range(3)]


def test_the_step_counts_runs_from_one():
    with tf.Graph().as_default():
        step = CreateOrGetQuantizationStep()
        assert (step.name, step.dtype) == ("fake_quantization_step/Identity:0", tf.int64)
        assert [variable.name for variable in v1.global_variables()] == ["fake_quantization_step:0"]
        assert not v1.trainable_variables()
        assert three_runs(step) == [1, 2, 3]


@pytest.mark.parametrize("reuse", [False, True, v1.AUTO_REUSE])
def test_every_scope_shares_one_counter_at_the_root(reuse):
    with tf.Graph().as_default():
        steps = []
        for scope in ("a", "a", "b"):
            with v1.variable_scope(scope, reuse=reuse), tf.name_scope("inner"):
                steps.append(CreateOrGetQuantizationStep())
        assert [variable.name for variable in v1.global_variables()] == ["fake_quantization_step:0"]
        assert three_runs(steps) == [[1, 1, 1], [2, 2, 2], [3, 3, 3]]


def test_a_counter_first_made_in_a_branch_serves_the_whole_graph():
    with tf.Graph().as_default():
        inside = tf.cond(tf.constant(True), CreateOrGetQuantizationStep, lambda: tf.constant(0, tf.int64))
        assert three_runs([inside, CreateOrGetQuantizationStep()]) == [[1, 1], [2, 2], [3, 3]]


@pytest.mark.parametrize(
    "call",
    [
        CreateOrGetQuantizationStep,
        tf.function(CreateOrGetQuantizationStep, autograph=False),
        lambda: v1.wrap_function(CreateOrGetQuantizationStep, []),
    ],
    ids=["eager", "function", "wrap_function"],
)
def test_without_a_graph_the_error_says_what_to_do(call):
    with pytest.raises(RuntimeError, match=r"tf\.Graph\(\)\.as_default.*iterations"):
        call()
