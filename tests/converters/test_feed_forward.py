"""Feed-forward models convert at least as well after optimize_for_inference as before it."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from keras import layers, ops
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from converters.converting import lite_ops, onnx_ops, opencv_ops
from graph_transforms import transform_file
from models import saving

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # From Keras and TensorFlow Lite, about themselves.

IMAGE, SEQUENCE = (8, 8, 4), (12, 8)


def normalized(x, activation="relu"):
    return layers.Activation(activation)(layers.BatchNormalization()(x))


def classes(x):
    return layers.Dense(3)(layers.GlobalAveragePooling2D()(x))


def squeeze_and_excite(x):
    x = normalized(layers.Conv2D(8, 3, 2, "same")(layers.Rescaling(0.5, -1)(x)), "hard_swish")
    x = normalized(layers.DepthwiseConv2D(3, 2)(layers.ZeroPadding2D(((0, 1), (0, 1)))(x)))
    gate = layers.Reshape((1, 1, 8))(layers.GlobalAveragePooling2D()(x))
    gate = layers.Conv2D(8, 1, activation="hard_sigmoid")(layers.Conv2D(2, 1, activation="relu")(gate))
    return classes(layers.Conv2D(4, 5, padding="same")(x * gate))


def pre_activation(x):
    x = layers.Conv2D(4, 3, 2)(layers.ZeroPadding2D()(x))
    for _ in range(2):
        y = normalized(layers.Conv2D(6, 1)(normalized(x)))
        x = x + layers.Conv2D(4, 3)(layers.ZeroPadding2D()(y))
    return classes(normalized(x))


def padded(x):
    x = layers.Conv2D(4, 3, 2, activation="relu")(layers.ZeroPadding2D()(x))
    x = layers.Conv2D(4, 1)(layers.ZeroPadding2D(((2, 0), (1, 3)))(x))
    return layers.Conv2D(4, 2)(layers.ZeroPadding2D(((1, 0), (0, 2)))(x))


def grouped(x):
    x = normalized(layers.Conv2D(8, 3, padding="same", groups=4)(x))
    return layers.Conv2D(4, 3, padding="same", groups=2, activation="relu")(x)


def dilated(x):
    x = normalized(layers.Conv2D(4, 3, padding="same", dilation_rate=2)(x))
    return normalized(layers.DepthwiseConv2D(3, padding="same", dilation_rate=2)(x))


def u_net(x):
    skip = normalized(layers.Conv2D(4, 3, padding="same")(x))
    x = layers.Conv2DTranspose(4, 2, 2, activation="relu")(layers.MaxPooling2D()(skip))
    return normalized(layers.SeparableConv2D(2, 3, padding="same")(layers.Concatenate()([x, skip])))


def upsampling(x):
    return layers.Conv2D(2, 3, padding="same")(layers.UpSampling2D()(layers.Conv2D(4, 1)(x)))


def leaky(x):
    x = layers.PReLU(shared_axes=[1, 2])(layers.BatchNormalization()(layers.Conv2D(4, 3)(x)))
    x = layers.Conv2D(4, 3)(x)
    return layers.Dense(3)(layers.Flatten()(layers.BatchNormalization()(ops.maximum(x, 0.2 * x))))


def dense_blocks(x):
    for _ in range(2):
        x = layers.Concatenate()([x, layers.Conv2D(2, 3, padding="same")(normalized(x))])
    return layers.Dense(3, "softmax")(layers.Flatten()(layers.AveragePooling2D(2)(normalized(x))))


def causal(x):
    for rate in 1, 2, 4:
        x = x + normalized(layers.Conv1D(8, 3, padding="causal", dilation_rate=rate)(x))
    return layers.Dense(3)(layers.Flatten()(layers.MaxPooling1D(4)(x)))


def dilated_sequence(x):
    x = normalized(layers.DepthwiseConv1D(3, padding="same", dilation_rate=2)(x))
    return normalized(layers.Conv1D(4, 3, padding="same", dilation_rate=3)(x))


def written_out_attention(x):
    def heads(order):
        return ops.transpose(layers.Reshape((12, 2, 4))(layers.Dense(8)(x)), order)

    keys = ops.transpose(heads((0, 2, 1, 3)), (0, 1, 3, 2))
    weights = ops.softmax(heads((0, 2, 1, 3)) @ keys / 2 + 1e-9)
    return layers.Dense(3)(layers.Reshape((12, 8))(ops.transpose(weights @ heads((0, 2, 1, 3)), (0, 2, 1, 3))))


def similarities(x):
    a, b = (layers.Dense(8, "tanh")(x - 0.5 + 0.25) for _ in range(2))
    joined = layers.Concatenate()([layers.Concatenate()([a, b]), x * 1.0])
    scores = ops.softmax(joined @ ops.transpose(ops.tanh(joined), (0, 2, 1)))
    rows = ops.mean(ops.transpose(scores @ ops.softmax(a), (0, 2, 1)), 1)
    return rows @ ops.transpose(np.linspace(-1, 1, 36, dtype="f").reshape(3, 12))


def attention(x):
    y = layers.LayerNormalization()(x)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(y, y))
    return layers.Dense(3)(x + layers.Dense(8)(layers.Dense(16, "gelu")(x)))


SHAPES = dict.fromkeys(
    [squeeze_and_excite, pre_activation, padded, grouped, dilated, u_net, upsampling, leaky, dense_blocks], IMAGE
) | dict.fromkeys([causal, dilated_sequence, written_out_attention, similarities, attention], SEQUENCE)


def trained(model, shape):
    """Leaves no weight at 0 or 1. Returns an input and its output."""
    random = np.random.RandomState(0)
    for weight in model.weights:
        low, high = (0.5, 1.5) if "gamma" in weight.name or "variance" in weight.name else (-0.5, 0.5)
        weight.assign(random.uniform(low, high, weight.shape))
    x = random.randn(1, *shape).astype("f")
    return x, np.asarray(model(x))


def export(folder, network, batch):
    """Returns the SavedModel, an input and its output."""
    x = keras.Input(SHAPES[network], batch)
    model = keras.Model(x, network(x))
    sample = trained(model, x.shape[1:])
    model.export(folder / "saved", verbose=False, input_signature=[tf.TensorSpec(x.shape, name="x")])
    return folder / "saved", *sample


# TensorFlow Lite takes every network. These say what the others take before it is optimised.
NOT_FOR_ONNX = [grouped, attention]  # It lacks compiled functions, and the Erfc of exact GELU.
FOR_OPENCV = [squeeze_and_excite, pre_activation, padded, dilated, leaky, dense_blocks]
# The least that OpenCV needs done to a SavedModel.
FREEZE = (
    "inline_partitionedcall strip_unused_nodes remove_control_dependencies remove_nodes(op=Identity) fold_constants"
)


@pytest.mark.parametrize("batch", [None, 1])
@pytest.mark.parametrize("network", SHAPES)
def test_each_converter_makes_no_more_ops(tmp_path, network, batch):
    path, *sample = export(tmp_path, network, batch)
    folder, graph, plain = tmp_path / "optimized", tmp_path / "optimized.pb", tmp_path / "plain.pb"
    transform_file(path, folder, output_format="saved_model", verify=False)
    transform_file(path, graph, verify=False)
    assert lite_ops(folder, *sample).total() <= lite_ops(path, *sample).total()
    after = onnx_ops(graph, *sample)
    assert network in NOT_FOR_ONNX or after.total() <= onnx_ops(path, *sample).total()
    if network in FOR_OPENCV:
        transform_file(path, plain, transforms=FREEZE, verify=False)
        assert opencv_ops(graph, *sample).total() <= opencv_ops(plain, *sample).total()


@pytest.mark.parametrize("padding", ["same", "valid"])
def test_opencv_still_enlarges_an_image_of_any_size(tmp_path, padding):
    model = tf_keras.Sequential([tf_keras.Input((None, None, 4)), tf_keras.layers.Conv2DTranspose(3, 2, 2, padding)])
    sample = trained(model, IMAGE)
    function = tf.function(lambda x: model(x), autograph=False).get_concrete_function(tf.TensorSpec(model.input_shape))
    before, after = tmp_path / "frozen.pb", tmp_path / "optimized.pb"
    before.write_bytes(convert_variables_to_constants_v2(function).graph.as_graph_def().SerializeToString())
    transform_file(before, after, inputs="x", outputs="Identity", verify=False)
    assert opencv_ops(after, *sample).total() <= opencv_ops(before, *sample).total()


def test_the_attention_of_keras_2_makes_no_more_ops(tmp_path):
    old = tf_keras.layers
    x = tf_keras.Input(SEQUENCE)
    y = old.LayerNormalization()(x)
    model = tf_keras.Model(x, old.Dense(3)(old.LayerNormalization()(x + old.MultiHeadAttention(2, 4)(y, y))))
    sample, spec = trained(model, SEQUENCE), tf.TensorSpec((None, *SEQUENCE), name="x")
    path = saving.v2_saved_model(tmp_path, lambda x: model(x), spec, model=model)
    result = tmp_path / "optimized"
    transform_file(path, result, output_format="saved_model", verify=False)
    for convert in lite_ops, onnx_ops:
        assert convert(result, *sample).total() <= convert(path, *sample).total()
