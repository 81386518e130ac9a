"""A net in the style of MobileNetV3, trained on scikit-learn's digits. Call these in a child process only."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tools.benchmark.inference import Array

EPOCHS = 20
HELD_OUT = 797


def digits() -> tuple[Array, Array, Array, Array]:
    """The images to train on, those that are held out, and the labels of both."""
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    data = load_digits()
    images = (data.images[..., None] / 16).astype(np.float32)
    train, test, train_labels, test_labels = train_test_split(images, data.target, test_size=HELD_OUT, random_state=0)
    return train, test, train_labels, test_labels


def network() -> Any:
    import keras
    from keras import layers

    def normalized(h: Any, layer: Any, activation: str | None) -> Any:
        return layers.Activation(activation)(layers.BatchNormalization(momentum=0.9)(layer(h)))

    def block(x: Any, expanded: int, channels: int, stride: int, activation: str) -> Any:
        h = normalized(x, layers.Conv2D(expanded, 1, use_bias=False), activation)
        h = normalized(h, layers.DepthwiseConv2D(3, stride, "same", use_bias=False), activation)
        squeezed = layers.Conv2D(expanded // 4, 1, activation="relu")(layers.GlobalAveragePooling2D(keepdims=True)(h))
        h = h * layers.Conv2D(expanded, 1, activation="hard_sigmoid")(squeezed)
        h = normalized(h, layers.Conv2D(channels, 1, use_bias=False), None)
        return x + h if x.shape == h.shape else h

    image = keras.Input((8, 8, 1), name="image")
    h = normalized(image, layers.Conv2D(16, 3, padding="same", use_bias=False), "hard_swish")
    h = block(block(h, 48, 16, 1, "relu6"), 64, 32, 2, "relu6")
    h = block(block(h, 128, 32, 1, "hard_swish"), 128, 48, 2, "hard_swish")
    h = layers.GlobalAveragePooling2D()(normalized(h, layers.Conv2D(192, 1, use_bias=False), "hard_swish"))
    return keras.Model(image, layers.Dense(10, activation="softmax")(h))


def write(path: Path) -> None:
    """A SavedModel from `image` to `probabilities`."""
    import keras

    keras.utils.set_random_seed(0)
    images, _, labels, _ = digits()
    model = network()
    rate = keras.optimizers.schedules.CosineDecay(5e-3, EPOCHS * len(images) // 50)
    model.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy")
    model.fit(images, labels, batch_size=50, epochs=EPOCHS, verbose=0)
    archive = keras.export.ExportArchive()
    archive.track(model)
    signature = [tf.TensorSpec([None, 8, 8, 1], name="image")]
    archive.add_endpoint("serving_default", lambda image: {"probabilities": model(image, training=False)}, signature)
    archive.write_out(str(path), verbose=False)
