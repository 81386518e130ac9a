"""Runs examples/train_quantized_digits.py: from a float model to one that TensorFlow Lite runs in integers."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

EXAMPLE = Path(__file__).parents[2] / "examples/train_quantized_digits.py"


@pytest.mark.filterwarnings("ignore:(?s).*tf.lite.Interpreter is deprecated")
def test_the_example_ends_in_an_accurate_integer_model(tmp_path, monkeypatch, capsys, caplog):
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), str(tmp_path)])
    runpy.run_path(str(EXAMPLE), run_name="__main__")

    simulated, integer = map(float, re.findall(r"([\d.]+)% of 450", capsys.readouterr().out))
    assert simulated > 96
    assert integer == pytest.approx(simulated, abs=0.5)
    tensors = tf.lite.Interpreter(str(tmp_path / "digits.tflite")).get_tensor_details()
    assert {tensor["dtype"] for tensor in tensors} == {np.int8, np.int32}
    assert "float" not in caplog.text
