"""Runs a frozen digits model: prints its accuracy, or with --calibrate runs it on images set aside for that."""

import argparse
from pathlib import Path

import numpy as np
import tensorflow as tf

CALIBRATION_IMAGES = 100  # The first of the held-out images. Accuracy is measured on the others.
CALIBRATION_BATCH = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path)
    parser.add_argument("--calibrate", action="store_true")
    arguments = parser.parse_args()

    data = np.load(Path(__file__).with_name("digits_test.npz"))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(arguments.graph.read_bytes()), name="")
        if arguments.calibrate:
            for start in range(0, CALIBRATION_IMAGES, CALIBRATION_BATCH):
                session.run("probabilities:0", {"image:0": data["image"][start : start + CALIBRATION_BATCH]})
            return
        probabilities = session.run("probabilities:0", {"image:0": data["image"][CALIBRATION_IMAGES:]})
    right = probabilities.argmax(axis=1) == data["label"][CALIBRATION_IMAGES:]
    print(f"{right.mean():.2%} ({right.sum()} of {right.size})")


if __name__ == "__main__":
    main()
