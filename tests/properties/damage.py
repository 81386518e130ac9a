"""Ways to make a graph wrong while it stays parseable. Each changes the GraphDef in place, if it finds a place to."""

import tensorflow as tf

from support.graphs import v1

INTEGERS = [0, -1, -2, 1, 2, 3, 5, 64, 2**31 - 1, -(2**31), 2**40, 2**62, -(2**63)]
DTYPES = [0, 1, 2, 3, 7, 8, 9, 10, 12, 14, 19, 20, 21, 29, 77, 101, 103, 9999, -1]
OPS = ["Const", "Identity", "IdentityN", "Switch", "Merge", "Enter", "Exit", "NextIteration", "Conv2D", "MatMul", "Mul"]
OPS += ["BiasAdd", "FusedBatchNorm", "ConcatV2", "Reshape", "Shape", "ShapeN", "If", "Case", "PartitionedCall", "NoOp"]
OPS += ["Placeholder", "PlaceholderWithDefault", "Gather", "Dequantize", "Fill", "Pack", "_Arg", "_Retval", "Nope", ""]


def bodies(graph):
    return [graph.node, *(function.node_def for function in graph.library.function if function.node_def)]


def some_node(random, graph):
    return random.choice(graph.node if random.random() < 0.6 else random.choice(bodies(graph)))


def some_attr(random, graph):
    node = some_node(random, graph)
    return node, random.choice(sorted(node.attr) or ["T"])


def some_tensor(random, graph):
    constants = [node for body in bodies(graph) for node in body if node.op == "Const"]
    return random.choice(constants or graph.node).attr["value"].tensor


def some_shape(random):
    return {"dim": [{"size": random.choice(INTEGERS)} for _ in range(random.choice([0, 1, 2, 4, 4, 5, 300]))]}


def some_attr_value(random):
    integers = random.choices(INTEGERS, k=random.choice([0, 1, 2, 4, 4, 5]))
    fields = {
        "i": random.choice(INTEGERS),
        "f": random.choice([0.0, -1.0, float("nan"), float("inf")]),
        "b": random.random() < 0.5,
        "s": random.choice([b"", b"NCHW", b"NCHW_VECT_C", b"EXPLICIT", b"VALID", b"\xff"]),
        "type": random.choice(DTYPES),
        "shape": some_shape(random),
        "list": random.choice([{"i": integers}, {"type": random.choices(DTYPES, k=len(integers))}, {"s": [b"loc:@"]}]),
        "func": {"name": random.choice(["", "missing"])},
        "tensor": {"dtype": random.choice(DTYPES)},
        "placeholder": "T",
    }
    return {field: v1.AttrValue(**{field: value}) for field, value in fields.items()}


def attribute_type(random, graph):
    node, key = some_attr(random, graph)
    node.attr[key].CopyFrom(random.choice([v1.AttrValue(), *some_attr_value(random).values()]))


def attribute_value(random, graph):
    node, key = some_attr(random, graph)
    node.attr[key].CopyFrom(some_attr_value(random)[node.attr[key].WhichOneof("value") or "i"])


def missing_attribute(random, graph):
    node, key = some_attr(random, graph)
    node.attr.pop(key, None)


def stored_shapes(random, graph):
    shapes = [some_shape(random) for _ in range(random.randrange(3))]
    some_node(random, graph).attr["_output_shapes"].CopyFrom(v1.AttrValue(list={"shape": shapes}))


def missing_input(random, graph):
    inputs = some_node(random, graph).input
    del inputs[random.randint(0, max(len(inputs) - 1, 0)) :]


def extra_input(random, graph):
    inputs = some_node(random, graph).input
    inputs.insert(random.randint(0, len(inputs)), random.choice([*inputs, random.choice(graph.node).name]))


def other_input(random, graph):
    body = random.choice(bodies(graph))
    if inputs := random.choice(body).input:
        inputs[random.randrange(len(inputs))] = random.choice([e for node in body for e in node.input])


def bad_port(random, graph):
    if inputs := some_node(random, graph).input:
        slot = random.randrange(len(inputs))
        inputs[slot] = f"{inputs[slot].rsplit(':', 1)[0]}:{random.choice([1, 1, 2, 7, *INTEGERS, '', 'x'])}"


def other_op(random, graph):
    some_node(random, graph).op = random.choice(OPS + [f.signature.name for f in graph.library.function])


def bad_device(random, graph):
    some_node(random, graph).device = random.choice(["nowhere", "/device:GPU:9", "/cpu:-1"])


def tensor_length(random, graph):
    tensor = some_tensor(random, graph)
    content = tensor.tensor_content
    tensor.tensor_content = random.choice([b"", content[:1], content[:-4], content[: len(content) // 2], content * 2])


def tensor_shape(random, graph):
    tensor = some_tensor(random, graph)
    if tensor.tensor_shape.dim and random.random() < 0.6:
        random.choice(tensor.tensor_shape.dim).size = random.choice(INTEGERS)
    else:
        tensor.tensor_shape.CopyFrom(v1.AttrValue(shape=some_shape(random)).shape)
    if random.random() < 0.5:
        tensor.tensor_content = b""  # Which stands for zeros of any shape.


def tensor_type(random, graph):
    some_tensor(random, graph).dtype = random.choice(DTYPES)


def tensor_values(random, graph):
    tensor = some_tensor(random, graph)
    tensor.tensor_content = b""
    if tensor.dtype == tf.int32.as_datatype_enum:
        tensor.int_val[:] = random.choices([i for i in INTEGERS if -(2**31) <= i < 2**31], k=random.randint(1, 4))
    else:
        tensor.float_val[:] = random.choices([0, 3e38, -3e38, 1e-45, float("nan"), float("inf")], k=2)


def function(random, graph):
    if not graph.library.function:
        return
    victim = random.choice(graph.library.function)
    signature = victim.signature
    argument = random.choice([*signature.input_arg, *signature.output_arg] or [signature.input_arg.add()])
    match random.randrange(9):
        case 0:
            del random.choice([signature.input_arg, signature.output_arg, victim.node_def])[-1:]
        case 1:
            victim.ret["result0"] = random.choice(["", "missing", "arg0:9", "arg0:x:0", "^arg0"])
        case 2:
            victim.ret.clear()
        case 3:
            victim.control_ret["effect"] = random.choice(["missing", "arg0"])
        case 4:
            argument.type = random.choice(DTYPES)
        case 5:
            setattr(argument, random.choice(["name", "type_attr", "number_attr", "type_list_attr"]), "arg0")
        case 6:
            signature.name = random.choice(["", "Identity", graph.library.function[0].signature.name])
        case 7:
            victim.node_def.add(name="again", op=signature.name, input=[each.name for each in signature.input_arg])
        case 8:
            signature.output_arg.add(name="extra", type=1)


KINDS = [attribute_type, attribute_value, attribute_value, missing_attribute, stored_shapes, missing_input, extra_input]
KINDS += [other_input, other_input, bad_port, other_op, bad_device, tensor_length, tensor_shape, tensor_shape]
KINDS += [tensor_type, tensor_values, tensor_values, function, function]


def damage(random, graph):
    for kind in random.choices(KINDS, k=random.choice([1, 1, 2, 3])):
        kind(random, graph)
