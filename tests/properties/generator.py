"""Seeded valid graphs, with the inputs and outputs to list and the values to feed."""

import dataclasses
import random

import numpy as np
import tensorflow as tf

from properties import layers
from properties.scopes import Branch, Function, Loop, Scope, Value, set_attr
from support.graphs import v1

DEEPEST = 3
LOWER = "_lower_using_switch_merge"


@dataclasses.dataclass
class Example:
    graph: v1.GraphDef
    inputs: list
    outputs: list
    feeds: list  # Alternatives, between which every fed predicate flips.
    initializers: list = ()


def block(s, x, depth):
    """A few steps that keep x's shape and type, or x itself, or a constant in its place."""
    if s.chance(0.08):
        return s.add("Mul", s.add("ZerosLike", x), layers.weights(s, x, ()))
    for _ in range(s.random.choice([0, 1, 1, 2])):
        x = step(s, x, depth)
    return x


def step(s, x, depth):
    if depth == DEEPEST or not s.chance(0.3):
        return s.random.choice(layers.KEEP_SHAPE)(s, x)
    kinds = [call, call, functional_if, functional_while]
    if not isinstance(s, Function):  # TensorFlow returned an empty tensor from a function with a v1 conditional.
        kinds += [conditional, conditional, conditional, loop, loop]
    return s.random.choice(kinds)(s, x, depth + 1)


def predicate(s, x):
    known = [v for v in s.visible() if (v.dtype, v.shape) == (tf.bool, ())]
    if known and s.chance(0.6):
        value = s.random.choice(known)
        return s.add(s.random.choice(["LogicalNot", "Identity"]), value) if s.chance(0.3) else value
    if s.chance(0.3):
        size = s.add("Size", x, shape=(), dtype=tf.int32)
        return s.add("Less", size, s.constant(s.random.choice([0, 30, 1000])), dtype=tf.bool)
    return s.constant(s.chance(0.5), tf.bool)


def own(s, value):
    """A value that exists exactly when the scope runs."""
    return value if value.scope is s else s.add("Identity", value)


def conditional(s, x, depth):
    flag = own(s, predicate(s, x))
    sides = [Branch(s, flag, side) for side in s.random.sample([0, 1], 2)]
    results = [side.capture(block(side, x, depth)) for side in sides]
    merge = s.write("Merge", results, x, N=2)
    s.values.append(merge)
    if s.chance(0.15):
        return s.add("AddV2", merge, layers.cast(s, merge.at(1, dtype=tf.int32, shape=()), x.dtype))
    return merge


def loop(s, x, depth):
    starts = [s.constant(0), own(s, x)]
    frame = Loop(s)
    merges, nodes = [], []
    for start in starts:
        merges.append(frame.write("Merge", [frame.enter(start)], start, N=2))
        nodes.append(frame.nodes[-1])
    frame.pivot = merges[0]
    limit = s.random.choice([s, frame]).constant(s.random.randrange(3))
    go_on = frame.add("LoopCond", frame.add("Less", merges[0], limit, dtype=tf.bool))
    switches = [frame.write("Switch", [merge, go_on], merge) for merge in merges]
    exits = [dataclasses.replace(frame.write("Exit", [each], each), scope=s) for each in switches]
    count, state = [frame.write("Identity", [each.at(1)], each) for each in switches]
    frame.values, frame.pivot = [count, state], count
    if frame.chance(0.3):
        frame.add("Less", count, frame.constant(1), dtype=tf.bool)  # A predicate that changes between passes.
    results = [frame.add("AddV2", count, frame.constant(1)), own(frame, block(frame, state, depth))]
    for node, result in zip(nodes, results, strict=True):
        node.input.append(frame.edge(frame.write("NextIteration", [result], result)))
    s.values += exits
    return exits[1]


def function(s, arguments, depth):
    body = Function(s, arguments)
    return body.returns(block(body, body.arguments[0], depth), layers.peer(body, body.arguments[0]))


def functional(s, op, stateless_op, inputs, x, functions, **attrs):
    """A node with two results like x, in its stateful form if a function needs that."""
    stateful = any(each.signature.is_stateful for each in functions) or s.chance(0.3)
    if "Call" not in op and s.chance(0.5):
        attrs[LOWER] = True
    return s.add(op if stateful else stateless_op, *inputs, like=x, **attrs)


def call(s, x, depth):
    arguments = [x, layers.peer(s, x), predicate(s, x)]
    body = function(s, arguments, depth)
    attrs = {"f": body, "Tin": [each.dtype for each in arguments], "Tout": [x.dtype] * 2}
    for _ in range(s.random.choice([1, 1, 2])):
        arguments[0] = functional(s, "StatefulPartitionedCall", "PartitionedCall", arguments, x, [body], **attrs)
        s.values.append(arguments[0].at(1))
    return arguments[0]


def functional_if(s, x, depth):
    arguments = [x, predicate(s, x)]
    bodies = [function(s, arguments, depth) for _ in range(2)]
    attrs = {"Tin": [x.dtype, tf.bool], "Tout": [x.dtype] * 2}
    if s.chance(0.25):
        index = s.constant(s.random.randint(-1, 2)) if s.chance(0.6) else layers.cast(s, arguments[1], tf.int32)
        return functional(s, "Case", "StatelessCase", [index, *arguments], x, bodies, branches=bodies, **attrs)
    attrs |= {"Tcond": tf.bool, "then_branch": bodies[0], "else_branch": bodies[1]}
    return functional(s, "If", "StatelessIf", [predicate(s, x), *arguments], x, bodies, **attrs)


def functional_while(s, x, depth):
    arguments = [x, s.constant(0)]
    test, body = Function(s, arguments), Function(s, arguments)
    test.returns(test.add("Less", test.arguments[1], test.constant(s.random.randrange(3)), dtype=tf.bool))
    body.returns(block(body, body.arguments[0], depth), body.add("AddV2", body.arguments[1], body.constant(1)))
    attrs = {"T": [x.dtype, tf.int32], "cond": test.definition, "body": body.definition}
    return functional(s, "While", "StatelessWhile", arguments, x, [body.definition], **attrs)


def placeholder(s, dtype, shape, declared):
    value = s.write("Placeholder", [], Value("", 0, dtype, shape, s, ""))
    set_attr(s.nodes[-1].attr["dtype"], dtype)
    set_attr(s.nodes[-1].attr["shape"], tf.TensorShape(declared))
    s.values.append(value)
    return value


def example(seed):
    choose = random.Random(seed)
    s = Scope(choose, v1.GraphDef(versions={"producer": tf.version.GRAPH_DEF_VERSION}))
    shape = choose.choice([(2, 4), (1, 4, 4, 2), (2, 3, 4, 3), (2, 3, 3, 3)])
    x = placeholder(s, tf.float32, shape, choose.choice([shape, shape, (None, *shape[1:]), [None] * len(shape), None]))
    flags = [placeholder(s, tf.bool, (), ()) for _ in range(choose.randrange(3))]
    inputs = [x, *flags]
    for _ in range(choose.randint(1, 5)):
        x = choose.choice(layers.CHANGE_SHAPE)(s, x) if s.chance(0.25) else step(s, x, 0)

    # Integers hold sizes, so only floats are fed, with values that also suit a divisor or a variance.
    floats = [v for v in s.values if v.dtype.is_floating and v.op != "Placeholder"]
    fed = [choose.choice(floats)] if floats and s.chance(0.25) else []
    for node in s.nodes:
        if any(node.name == v.node for v in fed):
            node.attr.pop(LOWER, None)  # TensorFlow ignores a feed for a node that it lowers.
    # fold_constants refuses a tensor that is listed as both an input and an output.
    others = [v for v in s.values if v not in inputs + fed]
    outputs = [s.add("Identity", x) if x in inputs + fed else x]
    outputs += choose.sample(others, min(len(others), choose.choice([0, 0, 1, 2])))
    feeds = [
        {v.name: layers.numbers(choose, v.shape).astype(v.dtype.as_numpy_dtype) for v in inputs[:1]}
        | {v.name: layers.numbers(choose, v.shape, 0.5, 1).astype(v.dtype.as_numpy_dtype) for v in fed}
        | {v.name: np.bool_(s.chance(0.5)) for v in flags}
    ]
    if flags:
        feeds.append(feeds[0] | {v.name: ~feeds[0][v.name] for v in flags})
    if s.chance(0.3):
        nodes = [v1.NodeDef.FromString(node.SerializeToString()) for node in choose.sample([*s.nodes], len(s.nodes))]
        del s.nodes[:]
        s.nodes.extend(nodes)
    listed = inputs + fed if fed or s.chance(0.85) else []
    return Example(s.graph, [v.name for v in listed], list(dict.fromkeys(v.name for v in outputs)), feeds)
