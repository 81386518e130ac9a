"""What a test of a rule expects: a rewrite that leaves certain ops, or that the rule leaves the graph alone."""

from support import graphs


def _optimize(net, target, outputs):
    result = net.transform(f"optimize_for_inference(target={target})", **outputs)
    # A batch that was free stays free.
    for batch in 1, 3:
        feeds = {name: value[:1].repeat(batch, 0) for name, value in net.feeds.items()}
        if all(node.attr["shape"].shape.dim[0].size == -1 for node in result.graph.node if node.op == "Placeholder"):
            graphs.assert_close(result.before().run(feeds=feeds), result.run(feeds=feeds))
    return result


def rewrites(net, rule, ops, target="portable", **outputs):
    """`ops` names what is left, in any order, other than constants and inputs."""
    result = _optimize(net, target, outputs)
    assert rule in result.rules(), result
    assert sorted(op for op in result.ops().elements() if op not in ("Const", "Placeholder")) == sorted(ops.split())
    return result


def declines(net, rule, because=None, target="portable", **outputs):
    result = _optimize(net, target, outputs)
    assert rule not in result.rules(), result
    assert because is None or result.declined_because(because), result.report.declined
    return result
