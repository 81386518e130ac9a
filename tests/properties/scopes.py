"""Writes NodeDefs into a graph, a v1 branch or loop, or a function. TensorFlow's own builders are too slow for this."""

import dataclasses
import functools
import itertools

import numpy as np
import tensorflow as tf
from tensorflow.core.framework import function_pb2

from support.graphs import v1


@functools.cache
def op_def(op):
    return tf.Graph().op_def_for_type(op)


@dataclasses.dataclass(frozen=True)
class Value:
    node: str
    port: int
    dtype: tf.DType
    shape: tuple
    scope: "Scope"
    op: str

    @property
    def name(self):
        return f"{self.node}:{self.port}" if self.port else self.node

    def at(self, port, **changes):
        return dataclasses.replace(self, port=port, **changes)


def set_attr(attr, value):
    match value:
        case bool():
            attr.b = value
        case int():
            attr.i = value
        case float():
            attr.f = value
        case str():
            attr.s = value.encode()
        case tf.DType():
            attr.type = value.as_datatype_enum
        case tf.TensorShape():
            attr.shape.CopyFrom(value.as_proto())
        case np.ndarray():
            attr.tensor.CopyFrom(tf.make_tensor_proto(value))
        case function_pb2.FunctionDef():
            attr.func.name = value.signature.name
        case list():
            for each in value:
                set_attr(item := v1.AttrValue(), each)
                field = item.WhichOneof("value")
                getattr(attr.list, field).append(getattr(item, field))


class Scope:
    """The top level of a graph."""

    parent = None
    pivot = None  # What nodes with no input of their own wait for.

    def __init__(self, random, graph, counter=None):
        self.random, self.graph, self.nodes = random, graph, graph.node
        self.counter = counter or itertools.count()
        self.values, self.guards = [], []

    def chance(self, probability):
        return self.random.random() < probability

    def edge(self, value):
        return value.name

    def capture(self, value):
        return value

    def visible(self):
        return self.values + (self.parent.visible() if self.parent else [])

    def write(self, op, inputs, like, shape=None, dtype=None, controls=(), **attrs):
        """Adds exactly this node. Its result has the shape and type of `like`, unless they are given."""
        node = self.nodes.add(name=f"{op.lower()}_{next(self.counter)}", op=op)
        node.input.extend([*map(self.edge, inputs), *(f"^{name}" for name in dict.fromkeys(controls))])
        for key, value in attrs.items():
            set_attr(node.attr[key], value)
        for attr in op_def(op).attr:
            if attr.name == "T" and attr.type == "type" and "T" not in attrs:
                node.attr["T"].type = like.dtype.as_datatype_enum
            elif attr.name not in attrs and attr.HasField("default_value") and self.chance(0.5):
                node.attr[attr.name].CopyFrom(attr.default_value)
        return Value(node.name, 0, dtype or like.dtype, tuple(like.shape if shape is None else shape), self, op)

    def add(self, op, *inputs, like=None, **options):
        """Adds a node that runs within this scope, now and then with a control edge, a device or a colocation."""
        controls = [self.pivot.node] if self.pivot and all(each.scope is not self for each in inputs) else []
        inputs = [self.capture(each) for each in inputs]
        others = [each.node for each in self.values if each.op not in ("Switch", "_Arg")]
        if self.guards and self.chance(0.15):
            controls.append(self.random.choice(self.guards))
        if others and self.chance(0.06):
            controls.append(self.random.choice(others))
        value = self.write(op, inputs, like or inputs[0], controls=controls, **options)
        if self.chance(0.05):
            self.nodes[-1].device = self.random.choice(["/device:CPU:0", "/cpu:0"])
        if others and self.chance(0.04):
            set_attr(self.nodes[-1].attr["_class"], [f"loc:@{self.random.choice(others)}"])
        if op_def(op).output_arg:
            self.values.append(value)
        return value

    def constant(self, value, dtype=tf.int32):
        array = np.asarray(value, dtype.as_numpy_dtype)
        result = self.add("Const", like=Value("", 0, dtype, array.shape, self, ""), value=array)
        set_attr(self.nodes[-1].attr["dtype"], dtype)
        return result


class Inner(Scope):
    def __init__(self, parent):
        super().__init__(parent.random, parent.graph, parent.counter)
        self.parent, self.captured = parent, {}
        self.nodes, self.edge = parent.nodes, parent.edge

    def capture(self, value):
        if value.scope is not self and value not in self.captured:
            self.captured[value] = self.let_in(self.parent.capture(value))
        return self.captured.get(value, value)


class Branch(Inner):
    """One side of a v1 conditional."""

    def __init__(self, parent, predicate, side):
        super().__init__(parent)
        self.predicate, self.side = predicate, side
        self.pivot = self.write("Identity", [self.capture(predicate)], predicate)

    def let_in(self, value):
        return self.write("Switch", [value, self.predicate], value).at(self.side)


class Loop(Inner):
    """The frame of a v1 loop."""

    def __init__(self, parent):
        super().__init__(parent)
        self.frame = f"frame_{next(self.counter)}"

    def let_in(self, value):
        # It keeps the outer scope, since it arrives on the last pass too and so cannot stand in for the pivot.
        return dataclasses.replace(self.enter(value, is_constant=True), scope=self.parent)

    def enter(self, value, **attrs):
        return self.write("Enter", [value], value, frame_name=self.frame, **attrs)


class Function(Scope):
    """A function of the library, whose arguments are like the given values."""

    def __init__(self, caller, likes):
        super().__init__(caller.random, caller.graph, caller.counter)
        self.definition = self.graph.library.function.add()
        self.definition.signature.name = f"function_{next(self.counter)}"
        self.nodes = self.definition.node_def
        self.arguments = [Value(f"arg{i}", 0, like.dtype, like.shape, self, "_Arg") for i, like in enumerate(likes)]
        self.values += self.arguments
        for each in self.arguments:
            self.definition.signature.input_arg.add(name=each.node, type=each.dtype.as_datatype_enum)

    def edge(self, value):
        if value.op == "_Arg":
            return value.node
        outputs = op_def(value.op).output_arg
        if len(outputs) == 1:
            return f"{value.node}:{outputs[0].name}:{value.port}"
        return f"{value.node}:{outputs[value.port].name}:0"

    def returns(self, *results):
        for i, each in enumerate(results):
            self.definition.signature.output_arg.add(name=f"result{i}", type=each.dtype.as_datatype_enum)
            self.definition.ret[f"result{i}"] = self.edge(each)
        for guard in self.guards:
            self.definition.signature.is_stateful = True
            self.definition.signature.control_output.append(guard)
            self.definition.control_ret[guard] = guard
        return self.definition
