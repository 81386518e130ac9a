"""Models pruned by TensorFlow 1.15's tf.contrib and by tensorflow-model-optimization, and the results that they gave.

Each folder of data/ holds a model, a case.json that describes it, and an io.npz with its inputs and outputs.
"""

import json
import logging
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from graph_transforms import pruning
from models.saving import VARIABLES, all_ops, frozen
from support import graphs
from support.commands import command, failure, python

DATA = Path(__file__).parent / "data"
MODELS = sorted(folder.name for folder in DATA.iterdir())
PLAIN = DATA / "resource_vars"


def case_of(name):
    return json.loads((DATA / name / "case.json").read_text())


def assert_as_recorded(name, graph_def, tolerance=1e-4):
    arrays = {tuple(key.split(":")[:2]): array for key, array in np.load(DATA / name / "io.npz").items()}
    feeds = {f"{node}:0": array for (side, node), array in arrays.items() if side == "in"}
    expected = {node: array for (side, node), array in arrays.items() if side == "out"}
    found = graphs.evaluate(graph_def, expected, feeds)
    graphs.assert_close(expected.values(), found, case_of(name).get("tolerance", tolerance))


def stripped(name, folder, transforms="strip_pruning_vars", **options):
    return frozen(DATA / name, folder, outputs=case_of(name)["outputs"], transforms=transforms, **options)


def strip(folder, model=PLAIN, **flags):
    return command(
        "strip_pruning_vars", checkpoint_dir=model, output_dir=folder, **{"output_node_names": "softmax"} | flags
    )


@pytest.mark.parametrize("name", MODELS)
def test_each_masked_weight_becomes_one_constant(tmp_path, name):
    result, sparsity = stripped(name, tmp_path), case_of(name)["sparsity"]
    assert all_ops(result.graph).isdisjoint(VARIABLES)
    own = {"attention/mask", "attention/threshold"} if "attention" in name else set()
    assert {node for node in result.names() if node.endswith(("/mask", "/threshold"))} == own
    reported = {layer.name: layer.zeros / layer.values for layer in result.report.masked}
    assert len(result.report.masked) == len(sparsity)
    assert reported == pytest.approx({key.removesuffix(":0"): share for key, share in sparsity.items()}, abs=0.02)
    assert {layer: (result.value(layer) == 0).mean() for layer in reported} == pytest.approx(reported)
    assert result.graph.versions.producer > 0
    if name == "contrib_op_needed":
        assert result.ops()["Resampler"] == 1  # TensorFlow 2 cannot run it.
    else:
        assert_as_recorded(name, result.graph)


@pytest.mark.parametrize("name", MODELS)
def test_two_steps_give_the_same_and_a_third_changes_nothing(tmp_path, name):
    outputs = case_of(name)["outputs"]
    with_masks = pruning.graph_def_from_checkpoint(DATA / name, outputs)
    assert all_ops(with_masks).isdisjoint(VARIABLES)
    assert any(node.name.endswith("mask") for node in with_masks.node) == ("tfmot" not in name)
    result = pruning.strip_pruning_vars_fn(with_masks, outputs)
    assert result == stripped(name, tmp_path).graph
    assert pruning.strip_pruning_vars_fn(result, outputs) == result


@pytest.mark.parametrize(
    "name", ["conv_bn", "function_library", "lstm_dynamic", "mask_in_while", "tfmot_saved_model_stale"]
)
def test_one_pipeline_strips_folds_and_quantizes(tmp_path, name):
    transforms = "strip_pruning_vars optimize_for_inference quantize_weights(minimum_size=8)"
    result = stripped(name, tmp_path, transforms, verify=True)
    assert result.report.verification.status == "passed", result.report.verification.reason
    assert result.report.masked
    assert_as_recorded(name, result.graph, graphs.EIGHT_BIT)


def test_other_nodes_keep_their_names_and_the_raw_weights_go(tmp_path):
    before = pruning.graph_def_from_checkpoint(DATA / "moved_dir", ["softmax"])
    gone = {node.name for node in before.node} - set(stripped("moved_dir", tmp_path).names())
    assert gone == {f"{a}/{b}{c}" for a in ("fc1", "logits") for b in ("mask", "weights") for c in ("", "/read")}


def test_training_mode_is_announced(tmp_path):
    (warning,) = stripped("conv_bn_training_mode", tmp_path).report.warnings
    assert "training mode" in warning
    assert "FusedBatchNorm" in warning


def test_a_training_flag_is_announced_and_the_advice_works(tmp_path):
    advice = "freeze_inputs(name=is_training, value=false)"
    (warning,) = stripped("conv_bn", tmp_path).report.warnings
    assert advice in warning
    result = stripped("conv_bn", tmp_path, f"{advice} strip_pruning_vars optimize_for_inference")
    assert not result.report.warnings
    assert result.lacks("Switch", "Merge")
    assert_as_recorded("conv_bn", result.graph)


def test_an_iterator_is_announced_and_can_be_cut_off(tmp_path):
    model = DATA / "estimator_iterator"
    assert all(words in strip(tmp_path, model).stderr for words in ("'IteratorGetNext'", "--input_node_names"))
    done = strip(tmp_path, model, input_node_names="IteratorGetNext")
    assert done.returncode == 0, done.stderr
    assert "warning" not in done.stderr
    result = graphs.read(tmp_path / "pruning_stripped.pb")
    assert not [op for op in all_ops(result) if "Iterator" in op or "Dataset" in op]
    assert_as_recorded("estimator_iterator", result)


def test_the_command_prints_a_row_for_each_layer_and_the_total(tmp_path):
    done = strip(tmp_path / "new", output_node_names=" softmax , input ", filename="model.pb")
    assert done.returncode == 0, done.stderr
    rows = [line.split() for line in done.stderr.splitlines() if line.endswith("%")]
    assert [row[0] for row in rows] == [*case_of(PLAIN.name)["sparsity"], "total"]
    assert int(rows[0][1]) + int(rows[1][1]) == int(rows[2][1])
    assert {row[2] for row in rows} == {"50.00%"}
    assert str(tmp_path / "new/model.pb") in done.stderr
    assert_as_recorded(PLAIN.name, graphs.read(tmp_path / "new/model.pb"))


def test_the_default_output_is_in_the_temporary_folder(tmp_path):
    flags = {"checkpoint_dir": PLAIN / "model.ckpt-40", "output_node_names": "softmax"}
    assert command("strip_pruning_vars", environment={"TMPDIR": str(tmp_path)}, **flags).returncode == 0
    assert_as_recorded(PLAIN.name, graphs.read(tmp_path / "pruning_stripped.pb"))


def test_the_function_logs_each_layer_and_the_path(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "graph_transforms"):
        assert pruning.strip_pruning_vars(str(PLAIN), "softmax", str(tmp_path), "model.pb") is None
    *layers, last = caplog.messages
    assert [line.split()[0] for line in layers if "50.00%" in line] == list(case_of(PLAIN.name)["sparsity"])
    assert str(tmp_path / "model.pb") in last


def test_stripping_does_not_import_tensorflow(tmp_path):
    code = """import sys; from graph_transforms.pruning import strip_pruning_vars
strip_pruning_vars(sys.argv[1], "softmax", sys.argv[2], "model.pb"); print("tensorflow" in sys.modules)"""
    assert python(code, PLAIN, tmp_path).stdout == "False\n"


def test_the_default_graph_is_left_alone(net):
    assert pruning.graph_def_from_checkpoint(PLAIN, ["softmax"]).node
    assert not tf.compat.v1.get_default_graph().get_operations()


@pytest.mark.parametrize(
    ("flags", "deleted", "named"),
    [
        ({"output_node_names": ""}, None, "output_node_names"),
        ({"output_node_names": "softmax,nope"}, None, "nope"),
        ({"colour": "red"}, None, "colour"),
        ({}, "*.meta", "model.ckpt-40.meta"),
        ({}, "*.data-*", "model.ckpt-40.data-00000-of-00001"),
        ({}, "*", "copy"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, flags, deleted, named):
    model = shutil.copytree(PLAIN, tmp_path / "copy")
    for file in list(model.glob(deleted)) if deleted else ():
        file.unlink()
    assert named in failure(strip(tmp_path / "out", model, **flags))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("names", ["", " , ", []])
def test_the_functions_need_output_names(tmp_path, names):
    for call in (
        lambda: pruning.strip_pruning_vars(PLAIN, names, tmp_path, "model.pb"),
        lambda: pruning.graph_def_from_checkpoint(PLAIN, names),
        lambda: pruning.strip_pruning_vars_fn(graphs.v1.GraphDef(), names),
    ):
        with pytest.raises(ValueError, match="output_node_names"):
            call()


@pytest.mark.parametrize("name", ["missing", "."])
def test_a_folder_without_a_checkpoint_is_a_value_error_as_it_always_was(tmp_path, name):
    with pytest.raises(ValueError, match=tmp_path.name):
        pruning.graph_def_from_checkpoint(tmp_path / name, ["softmax"])
