import os
import signal

# Both are read once, as TensorFlow loads. oneDNN rewrites graphs at run time, differently on each CPU.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ["GRAPH_TRANSFORMS_SELF_CHECK"] = "1"  # After each transform, both ends of every edge must agree.

import pytest
import tensorflow as tf

# A shell's `&` makes a program ignore Ctrl-C, and so would the commands that some tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)
pytest.register_assert_rewrite("support")


@pytest.fixture
def net(tmp_path):
    """An empty default graph, with the means to fill it, transform it and check the result."""
    from support.net import Net  # Imported late, so that pytest explains its failed assertions.

    with tf.Graph().as_default():
        yield Net(tmp_path)
