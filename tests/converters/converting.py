"""Each function converts a model, checks what the conversion gives for `x`, and counts its ops."""

import collections

import cv2
import onnxruntime
import tensorflow as tf
import tf2onnx
from tensorflow.lite.tools import flatbuffer_utils

from support import graphs


def lite_ops(folder, x, expected):
    """The ops of a SavedModel's conversion, whose result is checked."""
    content = tf.lite.TFLiteConverter.from_saved_model(str(folder)).convert()
    interpreter = tf.lite.Interpreter(model_content=content)
    graphs.assert_close([expected], interpreter.get_signature_runner("serving_default")(x=x).values())
    model = flatbuffer_utils.convert_bytearray_to_object(content)
    operators = (operator for graph in model.subgraphs for operator in graph.operators or [])
    return collections.Counter(flatbuffer_utils.opcode_to_name(model, each.opcodeIndex) for each in operators)


def onnx_ops(path, x, expected):
    """The same through tf2onnx, for a SavedModel or a GraphDef."""
    if path.is_dir():
        graph, inputs, outputs = tf2onnx.tf_loader.from_saved_model(str(path), None, None)
    else:
        graph, inputs, outputs = tf2onnx.tf_loader.from_graphdef(str(path), ["x:0"], ["output_0:0"])
    model, _ = tf2onnx.convert.from_graph_def(graph, input_names=inputs, output_names=outputs, opset=17)
    graphs.assert_close([expected], onnxruntime.InferenceSession(model.SerializeToString()).run(None, {inputs[0]: x}))
    nodes = list(model.graph.node)
    for node in nodes:
        nodes += [inner for attribute in node.attribute for inner in attribute.g.node]
    return collections.Counter(node.op_type for node in nodes)


def opencv_ops(path, x, expected):
    """The same in OpenCV, for a GraphDef. It keeps the channels of an image first."""

    def channels_first(array):
        return array.transpose(0, 3, 1, 2).copy() if array.ndim == 4 else array

    net = cv2.dnn.readNetFromTensorflow(str(path))
    net.setInput(channels_first(x))
    graphs.assert_close([channels_first(expected)], [net.forward()])
    ops = collections.Counter(net.getLayer(name).type for name in net.getLayerNames())
    del ops["Identity"]
    return ops
