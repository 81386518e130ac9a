"""Small Keras 3 networks, one of each common kind. Each function returns an input and the output made from it."""

from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor, layers, ops

from tools.benchmark.models import networks

Ends = tuple[KerasTensor, KerasTensor]


def activated(x: KerasTensor, activation: str = "relu") -> KerasTensor:
    return layers.Activation(activation)(layers.BatchNormalization()(x))


def convolved(x: KerasTensor, depth: int, size: int | tuple[int, int], stride: int = 1) -> KerasTensor:
    return activated(layers.Conv2D(depth, size, stride, "same", use_bias=False)(x))


def classified(x: KerasTensor) -> KerasTensor:
    return layers.Dense(10)(layers.Dropout(0.2)(layers.GlobalAveragePooling2D()(x)))


def densenet() -> Ends:
    image = keras.Input((64, 64, 3))
    x = activated(layers.Conv2D(32, 7, 2, use_bias=False)(layers.ZeroPadding2D(3)(image)))
    for _ in range(3):
        x = layers.AveragePooling2D(2)(layers.Conv2D(x.shape[-1] // 2, 1, use_bias=False)(activated(x)))
        for _ in range(4):
            grown = layers.Conv2D(16, 3, padding="same", use_bias=False)(convolved(activated(x), 64, 1))
            x = layers.Concatenate()([x, grown])
    return image, classified(activated(x))


def inception() -> Ends:
    image = keras.Input((64, 64, 3))
    x = convolved(layers.Rescaling(1 / 128, -1)(image), 32, 3, 2)
    for depth in 16, 24, 32:
        x = layers.MaxPooling2D(3, 2)(x)
        square = convolved(convolved(x, depth, 1), depth, 3)
        crossed = convolved(convolved(convolved(x, depth, 1), depth, (1, 5)), depth, (5, 1))
        pooled = convolved(layers.AveragePooling2D(3, 1, "same")(x), depth, 1)
        x = layers.Concatenate()([convolved(x, depth, 1), square, crossed, pooled])
    return image, classified(x)


def keyword_spotter() -> Ends:
    spectrogram = keras.Input((98, 40))
    x = layers.Conv1D(64, 5, 2, "same")(layers.BatchNormalization()(spectrogram))
    for size in 9, 11, 13, 15:
        y = layers.Conv1D(64, size, padding="same", groups=64, use_bias=False)(x)
        x = x + layers.Dropout(0.1)(activated(layers.Conv1D(64, 1)(y), "swish"))
    return spectrogram, layers.Dense(12)(layers.GlobalAveragePooling1D()(x))


def super_resolution() -> Ends:
    image = keras.Input((32, 32, 3))
    x = layers.Conv2D(16, 5, padding="same")(image)
    for _ in range(3):
        y = layers.BatchNormalization()(layers.Conv2D(16, 3, padding="same")(x))
        y = layers.PReLU(keras.initializers.Constant(0.25), shared_axes=[1, 2])(y)
        x = x + layers.BatchNormalization()(layers.Conv2D(16, 3, padding="same")(y))
    return image, layers.Conv2D(3, 3, padding="same")(layers.UpSampling2D()(x))


def vision_transformer() -> Ends:
    image = keras.Input((64, 64, 3))
    x = layers.Reshape((64, 96))(layers.Conv2D(96, 8, 8)(image)) + ops.sin(
        ops.outer(ops.arange(64.0), ops.arange(96.0))
    )
    for _ in range(3):
        y = layers.LayerNormalization()(x)
        x = x + layers.MultiHeadAttention(3, 32)(y, y)
        x = x + layers.Dense(96)(layers.Dense(192, "gelu")(layers.LayerNormalization()(x)))
    return image, layers.Dense(10)(layers.LayerNormalization()(x)[:, 0])


def tagger() -> Ends:
    tokens = keras.Input((40,), dtype="int32")
    x = layers.Bidirectional(layers.GRU(64, return_sequences=True))(layers.Embedding(1000, 48)(tokens))
    return tokens, layers.Dense(9)(x)


def forecaster() -> Ends:
    history = keras.Input((96, 7))
    x = activated(layers.Conv1D(32, 4, 2)(history))
    return history, layers.Dense(24)(layers.LSTM(64)(x))


def autoencoder() -> Ends:
    x = row = keras.Input((120,))
    for width in 96, 48, 16, 48, 96:
        x = layers.Dropout(0.1)(layers.LeakyReLU(0.1)(layers.BatchNormalization()(layers.Dense(width)(x))))
    return row, layers.Dense(120)(x)


ALL = [densenet, inception, keyword_spotter, super_resolution, vision_transformer, tagger, forecaster, autoencoder]


def sample(spec: tf.Tensor, batch: int) -> tf.Tensor:
    random, shape, dtype = np.random.default_rng(batch), (batch, *spec.shape[1:]), spec.dtype
    return tf.constant(random.normal(size=shape) if dtype.is_floating else random.integers(0, 1000, shape), dtype)


def export(build: Callable[[], Ends], folder: Path) -> None:
    keras.utils.set_random_seed(0)
    model = keras.Model(*build())
    if model.inputs[0].dtype == "float32":  # The one that reads tokens has no batch norm.
        networks.calibrate(model)
    networks.export(model, folder)
