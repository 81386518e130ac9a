"""Trains the example model and writes digits.pb and digits_test.npz beside this file.

    tools/run python examples/train_digits.py

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits", by E. Alpaydin and C. Kaynak (1998),
from the UCI Machine Learning Repository: 1,797 labelled images of 8x8 pixels.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

v1 = tf.compat.v1

FOLDER = Path(__file__).parent
SEED = 0
EPOCHS = 30
BATCH_SIZE = 64
EPSILON = 1e-3


def batch_norm(x: tf.Tensor, training: bool) -> tf.Tensor:
    """One fused op after a convolution and plain arithmetic after a dense layer: real models have both forms."""
    with v1.variable_scope("batch_norm"):
        size = x.shape[-1]
        gamma = v1.get_variable("gamma", initializer=tf.ones(size))
        beta = v1.get_variable("beta", initializer=tf.zeros(size))
        mean = v1.get_variable("moving_mean", initializer=tf.zeros(size), trainable=False)
        variance = v1.get_variable("moving_variance", initializer=tf.ones(size), trainable=False)
        if training:
            moments = tf.nn.moments(x, axes=list(range(x.shape.rank - 1)))
            for moving, current in zip((mean, variance), moments, strict=True):
                v1.add_to_collection(v1.GraphKeys.UPDATE_OPS, moving.assign_sub(0.05 * (moving - current)))
            mean, variance = moments
        elif x.shape.rank == 4:
            return v1.nn.fused_batch_norm(x, gamma, beta, mean, variance, EPSILON, is_training=False)[0]
        return tf.nn.batch_normalization(x, mean, variance, beta, gamma, EPSILON)


def network(image: tf.Tensor, training: bool) -> tf.Tensor:
    """Returns the logits."""
    x = image
    for name in ("conv1", "conv2"):
        with v1.variable_scope(name):
            x = tf.nn.conv2d(x, v1.get_variable("weights", [3, 3, x.shape[-1], 32]), strides=1, padding="SAME")
            x = tf.nn.relu(batch_norm(x, training))
    x = tf.nn.max_pool2d(x, ksize=2, strides=2, padding="VALID", name="pool")
    x = tf.reshape(x, [-1, x.shape[1:].num_elements()], name="flatten")
    with v1.variable_scope("dense"):
        x = tf.nn.relu(batch_norm(tf.matmul(x, v1.get_variable("weights", [x.shape[-1], 112])), training))
        x = tf.nn.dropout(x, rate=0.4) if training else tf.identity(x, name="dropout")
    with v1.variable_scope("logits"):
        x = tf.matmul(x, v1.get_variable("weights", [x.shape[-1], 10]))
        x = tf.nn.bias_add(x, v1.get_variable("biases", initializer=tf.zeros(10)))
        return tf.debugging.check_numerics(x, "the logits are not finite")


def train(session: tf.compat.v1.Session, images: NDArray[np.float32], labels: NDArray[np.int64]) -> None:
    """Trains a second copy of the network, which shares its variables with the one that is frozen."""
    image, label = v1.placeholder(tf.float32, [None, 8, 8, 1]), v1.placeholder(tf.int64, [None])
    with v1.variable_scope(v1.get_variable_scope(), reuse=True):
        loss = v1.losses.sparse_softmax_cross_entropy(label, network(image, training=True))
    step = [v1.train.AdamOptimizer(2e-3).minimize(loss), v1.get_collection(v1.GraphKeys.UPDATE_OPS)]
    session.run(v1.global_variables_initializer())
    random = np.random.default_rng(SEED)
    for _ in range(EPOCHS):
        for batch in np.array_split(random.permutation(len(images)), len(images) // BATCH_SIZE):
            session.run(step, {image: images[batch], label: labels[batch]})


def main() -> None:
    digits = load_digits()
    pixels = (digits.images[..., np.newaxis] / 16).astype(np.float32)
    images, test_images, labels, test_labels = train_test_split(
        pixels, digits.target, test_size=0.25, random_state=SEED, stratify=digits.target
    )

    v1.disable_resource_variables()  # Freezes to the classic form: a Const and a `read` Identity for each variable.
    one_thread = v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)  # Sums in one order.
    with tf.Graph().as_default() as graph, v1.Session(config=one_thread) as session:
        v1.set_random_seed(SEED)
        image = v1.placeholder(tf.float32, [None, 8, 8, 1], name="image")
        probabilities = tf.nn.softmax(network(image, training=False), name="probabilities")
        train(session, images, labels)
        accuracy = np.mean(session.run(probabilities, {image: test_images}).argmax(axis=1) == test_labels)
        frozen = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["probabilities"])

    (FOLDER / "digits.pb").write_bytes(frozen.SerializeToString(deterministic=True))
    np.savez_compressed(FOLDER / "digits_test.npz", image=test_images, label=test_labels)
    print(f"Accuracy on {len(test_labels)} held-out images: {accuracy:.2%}")


if __name__ == "__main__":
    main()
