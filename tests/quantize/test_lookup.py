"""Finding layers by name. data/ holds graphs built with TensorFlow 1.15, and what its tf.contrib returned for them."""

import json
from pathlib import Path

import pytest
import tensorflow as tf

from graph_transforms.quantize import common
from support.graphs import load, v1

DATA = Path(__file__).with_name("data")
RECORDED = {
    f"{record.parent.name}/{meta}": expected
    for record in sorted(DATA.glob("*/expected.json"))
    for meta, expected in json.loads(record.read_text()).items()
}


def recorded_graph(name):
    return load(v1.MetaGraphDef.FromString((DATA / name).read_bytes()).graph_def)


def graph_of(*names):
    with tf.Graph().as_default() as graph:
        for name in names:
            x, ones = tf.ones([1, 1, 1, 1]), tf.ones([1])
            if "FusedBatchNorm" in name:
                v1.nn.fused_batch_norm(x, ones, ones, name=name)
            else:
                tf.sigmoid(x, name=name)
    return graph


@pytest.mark.parametrize("name", RECORDED)
def test_results_are_those_of_tf_contrib(name):
    graph, expected = recorded_graph(name), RECORDED[name]
    assert common.BatchNormGroups(graph) == expected["BatchNormGroups"]
    for prefix, activation in expected["GetEndpointActivationOp"].items():
        found = common.GetEndpointActivationOp(graph, prefix)
        assert (found and found.name) == activation


def test_fused_layers_have_the_scopes_of_their_unfused_twins():
    assert common.BatchNormGroups(recorded_graph("conv_fused_bn/eval.meta"), fused=True) == ["conv1/", "fc1/"]


@pytest.mark.parametrize(
    ("name", "plain", "with_fused"),
    [
        ("BatchNorm/batchnorm/mul", [""], [""]),
        ("a/BatchNorm/batchnorm/b/BatchNorm/batchnorm/mul", ["a/BatchNorm/batchnorm/b/"], ["a/BatchNorm/batchnorm/b/"]),
        ("b/MyBatchNorm/batchnorm/mul", ["b/My"], ["b/My"]),
        ("gradients_1/a/BatchNorm/batchnorm/mul", ["gradients_1/a/"], ["gradients_1/a/"]),
        ("gradients/a/BatchNorm/batchnorm/mul", [], []),
        ("Const_net/BatchNorm/batchnorm/mul", [], []),
        ("conv1/BatchNorm_1/batchnorm/mul", [], []),
        ("batch_normalization/batchnorm/mul", [], []),
        ("conv1/BatchNorm/cond/FusedBatchNormV3", [], ["conv1/"]),
        ("batch_normalization/FusedBatchNormV3", [], ["batch_normalization/"]),
        ("b/MyBatchNorm/FusedBatchNormV3", [], ["b/MyBatchNorm/"]),
        ("BatchNorm/FusedBatchNormV3", [], [""]),
        ("FusedBatchNormV3", [], [""]),
        ("gradients/BatchNorm/FusedBatchNormV3", [], []),
    ],
)
def test_the_scope_of_a_batch_norm(name, plain, with_fused):
    graph = graph_of(name)
    assert common.BatchNormGroups(graph) == plain
    assert common.BatchNormGroups(graph, fused=True) == with_fused


def test_groups_are_distinct_and_in_graph_order():
    graph = graph_of("z/BatchNorm/batchnorm/mul", "m/FusedBatchNorm", "a/BatchNorm/batchnorm", "z/BatchNorm/batchnorm")
    assert common.BatchNormGroups(graph, fused=True) == ["z/", "m/", "a/"]


def test_activations_are_chosen_by_name_in_a_fixed_order():
    graph = graph_of("a/Identity", "a/Relu", "a/Relu6", "b/Identity", "b/Relu", "c/Identity")
    found = [common.GetEndpointActivationOp(graph, prefix).name for prefix in ("a/", "b/", "c/")]
    assert found == ["a/Relu6", "b/Relu", "c/Identity"]


def test_a_tensor_name_is_not_a_prefix():
    with pytest.raises(ValueError, match="a:0"):
        common.GetEndpointActivationOp(graph_of("a"), "a:0")


def test_a_graph_def_is_refused_with_advice():
    with pytest.raises(TypeError, match="import_graph_def"):
        common.BatchNormGroups(v1.GraphDef())
    with pytest.raises(TypeError, match="import_graph_def"):
        common.GetEndpointActivationOp(v1.GraphDef(), "")


@pytest.mark.parametrize(("prefix", "expected"), [("a/", "a/b"), ("b", "a/a/b"), ("", "a/a/b")])
def test_one_leading_prefix_is_dropped(prefix, expected):
    assert common.DropStringPrefix("a/a/b", prefix) == expected
