"""Finding a checkpoint, and refusing one that is damaged."""

import shutil

import pytest
import tensorflow as tf

from graph_transforms._transform import files_read_by, native_request
from models import saving
from models.saving import frozen, refusal, variable
from support import graphs
from support.graphs import v1

PREFIX, DATA = "model.ckpt-7", "model.ckpt-7.data-00000-of-00001"


@pytest.fixture
def saved(net):
    return saving.checkpoint(net, net.input(2, 4) @ variable(4, 4))


def assert_reads(saved, path):
    graphs.assert_close([saved.expected], frozen(path, saved.path.parent).run("y", feeds=saved.feeds))


def add_older_checkpoint(net, folder):
    with saving.trained(net) as session:
        v1.train.Saver().save(session, str(folder / "model.ckpt-10"), write_state=False)


@pytest.mark.parametrize("name", [".", "checkpoint", PREFIX, f"{PREFIX}.meta", f"{PREFIX}.index", DATA])
def test_any_of_its_files_stands_for_the_checkpoint(net, saved, name, monkeypatch):
    add_older_checkpoint(net, saved.path)
    assert_reads(saved, saved.path / name)
    monkeypatch.chdir(saved.path)
    assert_reads(saved, name)
    assert {file.name for file in files_read_by(native_request(in_graph=name))} >= {
        f"{PREFIX}.meta",
        f"{PREFIX}.index",
        DATA,
    }


@pytest.mark.parametrize("old_folder", ["/no/longer/there/", "C:\\\\Users\\\\Ren\\303\\251\\\\", "run/"])
def test_a_folder_that_was_moved(saved, old_folder):
    (saved.path / "checkpoint").write_text(f'model_checkpoint_path: "{old_folder}{PREFIX}"\n')
    assert_reads(saved, saved.path)


def test_a_copy_does_not_read_the_folder_that_it_was_copied_from(net, saved):
    copy = shutil.copytree(saved.path, net.folder / "copy")
    (saved.path / DATA).write_bytes(b"overwritten")
    assert_reads(saved, copy)


def test_without_a_state_file_the_only_checkpoint_is_taken(net, saved):
    (saved.path / "checkpoint").unlink()
    assert_reads(saved, saved.path)
    add_older_checkpoint(net, saved.path)
    assert "several checkpoints" in refusal(saved.path)


def test_a_meta_file_in_text(saved):
    meta = saved.path / f"{PREFIX}.meta"
    meta.write_text(str(v1.MetaGraphDef.FromString(meta.read_bytes())))
    assert_reads(saved, saved.path)


DAMAGE = {
    "missing": None,
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "flipped": lambda data: data[:20] + bytes(byte ^ 0xFF for byte in data[20:24]) + data[24:],
}


@pytest.mark.parametrize(
    ("name", "damage"),
    [(name, damage) for name in (f"{PREFIX}.index", DATA) for damage in DAMAGE]
    + [(f"{PREFIX}.meta", damage) for damage in ("missing", "empty", "truncated")],
)
def test_a_damaged_file_is_named(saved, name, damage):
    file = saved.path / name
    if DAMAGE[damage]:
        file.write_bytes(DAMAGE[damage](file.read_bytes()))
    else:
        file.unlink()
    assert (f"{PREFIX}': its data file" if name == DATA and DAMAGE[damage] else name) in refusal(
        saved.path, outputs="y"
    )


@pytest.mark.parametrize(
    "others", [{"w": [1.0, 2.0]}, {"w": [[1] * 4] * 4}, {"other": 1.0}], ids=["shape", "type", "name"]
)
def test_values_from_another_model_are_refused(saved, others):
    values = [tf.constant(value) for value in others.values()]
    save = tf.raw_ops.SaveV2(
        prefix=str(saved.path / PREFIX), tensor_names=list(others), shape_and_slices=[""], tensors=values
    )
    with graphs.session() as session:
        session.run(save)
    assert all(words in refusal(saved.path, outputs="y") for words in ("'w'", PREFIX))


def test_a_checkpoint_of_tensorflow_2_is_told_what_to_save_instead(tmp_path):
    tf.train.Checkpoint(w=tf.Variable(1.0)).save(str(tmp_path / "run/ckpt"))
    assert "tf.saved_model.save" in refusal(tmp_path / "run")


@pytest.mark.parametrize("spelling", [b"-2 2 0,1:-", b"9999999999999 9999999999999 0,1:-", b"2 2 5,9:-"])
def test_a_slice_that_no_variable_can_have_is_refused(saved, spelling):
    path = saved.path / f"{PREFIX}.meta"
    meta = v1.MetaGraphDef.FromString(path.read_bytes())
    [slices] = (node for node in meta.graph_def.node if node.name == "save/RestoreV2/shape_and_slices")
    values = slices.attr["value"].tensor.string_val
    values[:] = [spelling] * len(values)
    path.write_bytes(meta.SerializeToString())
    assert "variable 'w'" in refusal(saved.path)
