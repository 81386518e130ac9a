"""Files as people have them: each is read as what it is, or refused with what is accepted."""

import bz2
import gzip
import io
import lzma
import shutil
import tarfile
import zipfile

import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf import saved_model_pb2

from graph_transforms import transform_file
from models import saving
from models.saving import frozen, refusal, variable
from support import graphs

TEXT = """node {
  name: "x"
  op: "Placeholder"
  attr { key: "dtype" value { type: DT_FLOAT } }
}
node { name: "y" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
"""
GRAPH = graphs.parse(TEXT)
BINARY = GRAPH.SerializeToString()
BOM = b"\xef\xbb\xbf"
SPELLINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "byte_order_mark": lambda text: BOM + text.encode(),
    "comments": lambda text: ("# Modèle {v2}\n\n \n" + text.replace("\n", "  # note\n\n")).encode(),
    "all": lambda text: BOM + ("\n# note\n" + text).replace("\n", "\r\n").encode(),
}


def written(folder, name, content):
    (folder / name).write_bytes(content)
    return folder / name


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("config.json", data)
    return buffer.getvalue()


def tarred(data):
    (entry := tarfile.TarInfo("model.pb")).size = len(data)
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_an_untidy_text_graph_reads_like_a_clean_one(tmp_path, spelling):
    assert (
        frozen(written(tmp_path, "model.pbtxt", SPELLINGS[spelling](TEXT)), transforms="remove_device").graph == GRAPH
    )


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_an_untidy_state_file_or_text_saved_model(net, spelling):
    y = net.input(4) * variable(4)
    saved = saving.v1_saved_model(net, y)
    text = text_format.MessageToString(saved_model_pb2.SavedModel(meta_graphs=[saving.meta_graph(saved.path)]))
    (saved.path / "saved_model.pb").unlink()
    written(saved.path, "saved_model.pbtxt", SPELLINGS[spelling](text))
    saved.freeze()
    saved = saving.checkpoint(net, y)
    written(saved.path, "checkpoint", SPELLINGS[spelling]((saved.path / "checkpoint").read_text()))
    saved.freeze()


LOG = ";dense/eightbit/requant_range__print__;__requant_min_max:[-2][3]\n"


@pytest.fixture
def calibrated(net):
    """Gives the graph that results from a range log with this content."""
    eight_bit = net.apply("quantize_nodes", y=net.dense(net.input(2, 4))).graph
    model = written(net.folder, "model.pb", eight_bit.SerializeToString())

    def calibrate(content):
        log = written(net.folder, "ranges.log", content)
        result = frozen(model, transforms=f'freeze_requantization_ranges(min_max_log_file="{log}")')
        assert result.lacks("RequantizationRange")
        return result.graph

    return calibrate


def test_an_untidy_range_log_reads_like_a_clean_one(calibrated):
    for spell in SPELLINGS.values():
        assert calibrated(spell(LOG)) == calibrated(LOG.encode())
    with pytest.raises(ValueError, match="UTF-16"):
        calibrated(LOG.encode("utf-16"))


def test_a_commented_line_of_a_range_log_does_not_count(calibrated):
    assert calibrated((LOG + "# " + LOG.replace("[3]", "[90]")).encode()) == calibrated(LOG.encode())


@pytest.mark.parametrize(("name", "content"), [("model.pb", TEXT.encode()), ("model.pbtxt", BINARY), ("model", BINARY)])
def test_the_content_decides_the_format_and_not_the_name(tmp_path, name, content):
    assert frozen(written(tmp_path, name, content), transforms="remove_device").graph == GRAPH


def test_a_binary_graph_of_printable_bytes_is_still_binary(tmp_path):
    graph = graphs.parse(f'node {{ name: "{"n" * 40}" op: "{"O" * 40}" }}')
    assert frozen(written(tmp_path, "model.pb", graph.SerializeToString()), transforms="remove_device").graph == graph


def test_a_binary_output_with_a_text_name_gets_a_warning(tmp_path):
    (warning,) = transform_file(written(tmp_path, "model.pb", BINARY), tmp_path / "out.pbtxt").warnings
    assert "--output_as_text" in warning


FOREIGN = {
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
    ".keras": zipped("{}"),
    "gzip": gzip.compress(BINARY),
    "bzip2": bz2.compress(BINARY),
    "xz": lzma.compress(BINARY),
    "tar": tarred(BINARY),
    "UTF-16": TEXT.encode("utf-16"),
    "UTF-16 text": TEXT.encode("utf-16-be"),
    ".tflite": b"\x1c\0\0\0TFL3" + bytes(64),
    "ONNX": b"\x08\x08\x12\x07pytorch\x3a\x0c\x0a\x0a\x0a\x01x\x12\x01y\x22\x02Or\x42\x02\x10\x11",
    "line 1": b"<!DOCTYPE html>\n<html>Sign in</html>",
    "line 7": (TEXT + "node { nome: 'z' }").encode(),
    "empty": b"# Nothing yet.\n",
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_another_kind_of_file_is_told_what_is_accepted(tmp_path, kind):
    message = refusal(written(tmp_path, "download.pb", FOREIGN[kind]))
    assert all(words in message for words in (kind, "download.pb", "GraphDef", "SavedModel", "checkpoint"))


@pytest.mark.parametrize("part", ["saved_model.pb", "variables.index", "variables.data-00000-of-00001"])
def test_a_git_lfs_pointer_inside_a_model(net, part):
    path = saving.v1_saved_model(net, net.input(4) * variable(4)).path
    next(path.rglob(part)).write_bytes(FOREIGN["Git LFS"])
    assert all(words in refusal(path) for words in ("Git LFS", part))


def test_saved_model_pb_stands_for_its_folder_even_from_inside(net, monkeypatch):
    saved = saving.v1_saved_model(net, net.input(4) * variable(4))
    expected = saved.freeze("optimize_for_inference").graph
    monkeypatch.chdir(saved.path)
    for spelling in (saved.path / "saved_model.pb", "saved_model.pb", ".", "../saved/"):
        assert frozen(spelling, net.folder).graph == expected


def test_a_saved_model_pb_without_its_variables_says_what_is_missing(net):
    path = saving.v1_saved_model(net, net.input(4) * variable(4)).path
    shutil.rmtree(path / "variables")
    assert "variables/variables.index" in refusal(path)
    assert "saved_model.pb" in refusal(net.folder / "saved/..")


def test_paths_may_hold_spaces_accents_and_wildcards(net):
    saved = saving.v1_saved_model(net, tf.negative(net.input(4) * variable(4)))
    saved.path = saved.path.rename(net.folder / "mon modèle 100%d")
    expected = saved.freeze("optimize_for_inference").graph
    saving.assert_serves(saving.resaved(saved.path, "été 2/modèle"), {"x": net.feeds["x:0"]}, {"y": saved.expected})
    assert frozen(saved.path.rename(net.folder / "[v1]*")).graph == expected


def test_a_comment_does_not_swallow_lines_that_end_in_a_carriage_return(tmp_path):
    text = TEXT.replace("node { name", "# The output\nnode { name").replace("\n", "\r")
    assert "carriage return" in refusal(written(tmp_path, "old_mac.pbtxt", text.encode()))


@pytest.mark.parametrize("inner", ["2", "saved_model/1"])
def test_a_folder_of_versions_points_to_one(tmp_path, inner):
    (tmp_path / "model" / inner).mkdir(parents=True)
    (tmp_path / "model" / inner / "saved_model.pb").touch()
    assert f"such as '{tmp_path / 'model' / inner}'" in refusal(tmp_path / "model")
