import pytest
import tensorflow as tf

from graph_transforms.quantize.common import RerouteTensor
from support.graphs import session, v1


@pytest.fixture
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


def values(*tensors):
    with session() as run:
        return run.run(list(tensors))


def assert_refused(graph, error, message, *arguments):
    before = graph.as_graph_def()
    with pytest.raises(error, match=message):
        RerouteTensor(*arguments)
    assert graph.as_graph_def() == before


def test_every_edge_moves_and_counts_once(graph):
    a, b = tf.constant(2.0), tf.constant(3.0)
    square, negative = b * b, -b
    assert RerouteTensor(a, b) == 3
    assert values(square, negative) == [4, -2]


def test_other_outputs_of_the_same_op_keep_their_readers(graph):
    first, second = tf.unstack([1.0, 2.0])
    difference = first - second
    assert RerouteTensor(tf.constant(10.0), second) == 1
    assert values(difference) == [-9]


@pytest.mark.parametrize(
    "listed", [lambda y: [y.op], lambda y: {y.op}, lambda y: iter([y.op]), lambda y: [y], lambda y: [y, y.op]]
)
def test_can_modify_is_any_iterable_of_ops_or_tensors(graph, listed):
    a, b = tf.constant(2.0), tf.constant(3.0)
    before, chosen, after = b + 1, -b, b + 2
    assert RerouteTensor(a, b, can_modify=listed(chosen)) == 1
    assert values(before, chosen, after) == [4, -2, 5]


def test_an_empty_can_modify_means_no_op(graph):
    a, b = tf.constant(2.0), tf.constant(3.0)
    negative = -b
    assert RerouteTensor(a, b, can_modify=[]) == 0
    assert values(negative) == [-3]


def test_names_in_can_modify_are_refused(graph):
    a, b = tf.constant(2.0), tf.constant(3.0)
    assert_refused(graph, TypeError, "get_operation_by_name", a, b, [(-b).op.name])


def test_a_cycle_is_refused_and_the_advice_works(graph):
    b = tf.constant(3.0)
    negative = -b
    readers = b.consumers()
    spliced = tf.add(b, 1.0, name="first") * 2
    assert_refused(graph, ValueError, r"'first'.*cycle.*can_modify", spliced, b)
    assert RerouteTensor(spliced, b, readers) == 1
    assert values(negative) == [-8]


def test_a_cycle_through_a_control_edge_is_refused(graph):
    b = tf.constant(3.0)
    with tf.control_dependencies([-b]):
        later = tf.constant(2.0)
    assert_refused(graph, ValueError, "cycle", later, b)


def test_the_back_edge_of_a_while_loop_is_not_a_cycle(graph):
    def body(x):
        doubled = x * 2
        result = doubled + 1
        assert RerouteTensor(doubled * 10, doubled, [result]) == 1
        return result

    v1.disable_control_flow_v2()
    try:
        result = tf.while_loop(lambda x: x < 100, body, [1])
    finally:
        v1.enable_control_flow_v2()
    assert "NextIteration" in {op.type for op in graph.get_operations()}
    assert values(result) == [[421]]


def test_a_dtype_clash_is_refused(graph):
    b = tf.constant(3.0)
    tf.negative(b, name="reader")
    assert_refused(graph, ValueError, r"'reader'.*int32.*float32", tf.constant(2), b)


def test_a_reference_is_replaced_only_for_ops_that_just_read_it(graph):
    reference = tf.raw_ops.VariableV2(shape=[], dtype=tf.float32)
    negative = -reference
    tf.raw_ops.Assign(ref=reference, value=1.0, name="writer")
    a = tf.constant(2.0)
    assert_refused(graph, ValueError, r"'writer'.*float32_ref", a, reference)
    assert RerouteTensor(a, reference, [negative]) == 1
    assert values(negative) == [-2]


def test_a_shape_clash_is_refused(graph):
    b = tf.constant([1.0, 2.0])
    tf.negative(b)
    assert_refused(graph, tf.errors.InvalidArgumentError, "shapes", tf.constant([1.0, 2.0, 3.0]), b)


def test_a_tensor_of_another_graph_is_refused(graph):
    with tf.Graph().as_default():
        foreign = tf.constant(2.0)
    assert_refused(graph, ValueError, "different graphs", foreign, tf.constant(3.0))


def test_a_variable_is_refused_with_advice(graph):
    assert_refused(graph, TypeError, "t1 must be a tensor.*For a variable", tf.constant(2.0), tf.Variable(3.0))


def test_rerouting_works_while_a_function_is_traced():
    @tf.function(autograph=False)
    def function(a, b):
        square = b * b
        assert RerouteTensor(a, b, [square]) == 2
        return square

    assert function(tf.constant(2.0), tf.constant(3.0)) == 4


def returns_a_result(a, b):
    return -b


def returns_nothing(a, b):
    tf.print(b)


@pytest.mark.parametrize("body", [returns_a_result, returns_nothing])
def test_a_finished_function_is_refused_with_advice(body):
    graph = tf.function(body, autograph=False).get_concrete_function(tf.TensorSpec([]), tf.TensorSpec([])).graph
    with graph.as_default():
        assert_refused(graph, RuntimeError, "while it is being traced", *graph.inputs)


def test_eager_tensors_are_refused_with_advice():
    with pytest.raises(RuntimeError, match=r"eager tensor.*tf\.Graph"):
        RerouteTensor(tf.constant(2.0), tf.constant(3.0))
