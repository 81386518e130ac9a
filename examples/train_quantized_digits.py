"""Trains a digits model with quantization in the loop, and converts it to an integer TensorFlow Lite model.

    tools/run python examples/train_quantized_digits.py OUTPUT_FOLDER

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits", by E. Alpaydin and C. Kaynak (1998),
from the UCI Machine Learning Repository: 1,797 labelled images of 8x8 pixels.
"""

import argparse
from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from graph_transforms import quantize, transform_file

v1 = tf.compat.v1

SEED = 0
STEPS = 400
BATCH_SIZE = 64
BRIGHTEST = 16  # A pixel is a whole number from 0 to this. The model takes it divided by this.


def batch_norm(x: tf.Tensor, training: bool) -> tf.Tensor:
    size = x.shape[-1]
    gamma = v1.get_variable("gamma", initializer=tf.ones(size))
    beta = v1.get_variable("beta", initializer=tf.zeros(size))
    mean = v1.get_variable("moving_mean", initializer=tf.zeros(size), trainable=False)
    variance = v1.get_variable("moving_variance", initializer=tf.ones(size), trainable=False)
    if training:
        moments = tf.nn.moments(x, axes=[0, 1, 2])
        for moving, current in zip((mean, variance), moments, strict=True):
            v1.add_to_collection(v1.GraphKeys.UPDATE_OPS, moving.assign_sub(0.05 * (moving - current)))
        mean, variance = moments
    return tf.nn.batch_normalization(x, mean, variance, beta, gamma, variance_epsilon=1e-3)


def network(training: bool) -> tf.Tensor:
    """Builds the plain float model, from "image" to "probabilities", and returns its logits."""
    x = v1.placeholder(tf.float32, [None, 8, 8, 1], name="image")
    for name, stride in (("conv1", 1), ("conv2", 2)):
        with v1.variable_scope(name):
            x = tf.nn.conv2d(x, v1.get_variable("weights", [3, 3, x.shape[-1], 16]), stride, padding="SAME")
            x = tf.nn.relu(batch_norm(x, training))
    x = tf.reshape(x, [-1, x.shape[1:].num_elements()])
    with v1.variable_scope("dense"):
        x = tf.matmul(x, v1.get_variable("weights", [x.shape[-1], 10]))
        x = tf.nn.bias_add(x, v1.get_variable("biases", initializer=tf.zeros(10)))
    tf.nn.softmax(x, name="probabilities")
    return x


def train(images: NDArray[np.float32], labels: NDArray[np.int64], checkpoint: Path) -> None:
    one_thread = v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)  # Sums in one order.
    with tf.Graph().as_default(), v1.Session(config=one_thread) as session:
        v1.set_random_seed(SEED)
        label = v1.placeholder(tf.int64, [None])
        loss = v1.losses.sparse_softmax_cross_entropy(label, network(training=True))
        # Train in float at first, and at the end with the statistics that the deployed model will have.
        # TensorFlow Lite's int8 kernels need symmetric weights.
        quantize.experimental_create_training_graph(
            symmetric=True, quant_delay=STEPS // 2, freeze_bn_delay=STEPS * 3 // 4
        )
        step = [v1.train.AdamOptimizer(5e-3).minimize(loss), v1.get_collection(v1.GraphKeys.UPDATE_OPS)]

        session.run(v1.global_variables_initializer())
        for batch in np.random.default_rng(SEED).integers(len(images), size=(STEPS, BATCH_SIZE)):
            session.run(step, {"image:0": images[batch], label: labels[batch]})
        v1.train.Saver().save(session, str(checkpoint))


def save_for_inference(trained: Path, checkpoint: Path, images: NDArray[np.float32]) -> NDArray[np.float32]:
    """Saves the eval graph with the trained weights and ranges, and returns its results for `images`."""
    with tf.Graph().as_default(), v1.Session() as session:
        network(training=False)
        quantize.experimental_create_eval_graph(symmetric=True)
        saver = v1.train.Saver()
        saver.restore(session, str(trained))
        saver.save(session, str(checkpoint))
        return np.asarray(session.run("probabilities:0", {"image:0": images}))


def convert(frozen: Path) -> bytes:
    converter = v1.lite.TFLiteConverter.from_frozen_graph(str(frozen), ["image"], ["probabilities"])
    converter.inference_type = tf.int8
    # The model's input has no quantizer. This says that the integer q stands for (q - 0) / BRIGHTEST.
    converter.quantized_input_stats = {"image": (0, BRIGHTEST)}
    return bytes(converter.convert())


def run_lite(model: Path, pixels: NDArray[np.int8]) -> NDArray[np.int8]:
    interpreter = tf.lite.Interpreter(str(model))
    (image,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    interpreter.resize_tensor_input(image["index"], pixels.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(image["index"], pixels)
    interpreter.invoke()
    return np.asarray(interpreter.get_tensor(result["index"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the checkpoints, frozen.pb and digits.tflite go")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)

    digits = load_digits()
    images, test_images, labels, test_labels = train_test_split(
        (digits.images[..., np.newaxis] / BRIGHTEST).astype(np.float32),
        digits.target,
        test_size=0.25,
        random_state=SEED,
        stratify=digits.target,
    )

    train(images, labels, folder / "training")
    simulated = save_for_inference(folder / "training", folder / "inference", test_images)
    transform_file(
        folder / "inference",
        folder / "frozen.pb",
        inputs=["image"],
        outputs=["probabilities"],
        transforms="strip_unused_nodes",
    )
    (folder / "digits.tflite").write_bytes(convert(folder / "frozen.pb"))
    integer = run_lite(folder / "digits.tflite", (test_images * BRIGHTEST).astype(np.int8))

    for name, scores in (("Eval graph", simulated), ("TensorFlow Lite", integer)):
        print(f"{name}: {np.mean(scores.argmax(axis=1) == test_labels):.2%} of {len(test_labels)} held-out images")


if __name__ == "__main__":
    main()
