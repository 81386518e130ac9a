from support import graphs


def test_omitted_attributes_are_filled_in_and_given_ones_kept(net):
    y = net.conv(net.image(), use_cudnn_on_gpu=False)
    result = net.transform("add_default_attributes", y, edit=graphs.without_defaults)
    assert "dilations" not in result.before()["conv"].attr
    assert result["conv"] == y.op.node_def
    assert result.graph.node == result.original().graph.node
