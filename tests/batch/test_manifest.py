"""Manifests, as people write and save them."""

import pytest

from graph_transforms import export
from graph_transforms.batch.manifest import read_manifest
from graph_transforms.batch.options import Settings

MANIFEST = """[defaults]
outputs = ["y"]
transforms = '''
  strip_unused_nodes
  sort_by_execution_order'''
verify = false
[[models]]
path = "models/a.pbtxt"
[[models]]
path = "models/a.pbtxt"
name = "café"
format = "saved_model"
transforms = ["optimize_for_inference"]
"""


def read(path, data, **overrides):
    path.write_bytes(data)
    return read_manifest(path, Settings.of(overrides))[1]


def test_paths_are_relative_to_the_manifest_and_a_model_overrides_the_defaults(batch):
    batch.model("models/a")
    (batch.folder / "m.toml").write_text(MANIFEST, encoding="utf-8")
    report = export(batch.model("extra"), batch.out, manifest=batch.folder / "m.toml")
    found = [(model.output, model.after.nodes, model.verification) for model in report.models]
    assert found == [("a.pb", 4, None), ("café", 3, None), ("extra.pb", 4, None)]
    assert (batch.out / "café/saved_model.pb").exists()


def test_a_flag_overrides_the_defaults_but_not_a_model(tmp_path):
    models = read(tmp_path / "m.toml", MANIFEST.encode(), transforms="fold_constants")
    assert [model.options["transforms"] for model in models] == ["fold_constants", "optimize_for_inference"]


def test_every_kind_of_path_is_relative_to_the_manifest(tmp_path):
    text = b"""[[models]]
    path = "a.pb"
    verify_inputs = "x.npz"
    load_library = ["ops.so"]"""
    (model,) = read(tmp_path / "m.toml", text)
    assert (model.options["verify_inputs"], model.options["load_library"]) == (
        f"{tmp_path}/x.npz",
        [f"{tmp_path}/ops.so"],
    )


def test_a_path_in_the_transforms_is_relative_to_where_they_were_written(batch, monkeypatch):
    transforms = 'freeze_requantization_ranges(min_max_log_file="my ranges.log")'
    batch.model("listed/a")
    manifest = batch.folder / "listed/m.toml"
    manifest.write_text(f"[defaults]\ntransforms = '{transforms}'\n[[models]]\npath = 'a.pbtxt'")
    monkeypatch.chdir(batch.folder)
    assert f"'{batch.folder}/listed/my ranges.log'" in export([], "out", manifest=manifest).models[0].error
    overridden = export([], "out", manifest=manifest, transforms=transforms)
    assert f"'{batch.folder}/my ranges.log'" in overridden.models[0].error


@pytest.mark.parametrize(
    "text",
    [MANIFEST.replace("\n", "\r\n"), "\ufeff" + MANIFEST, MANIFEST.replace("[[models]]", "\n# next\n[[models]] # é")],
    ids=["crlf", "byte-order mark", "comments"],
)
def test_an_untidy_manifest_reads_like_a_clean_one(tmp_path, text):
    assert read(tmp_path / "m.toml", text.encode()) == read(tmp_path / "m.toml", MANIFEST.encode())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (MANIFEST.encode("utf-16"), "UTF-16.*save it as UTF-8"),
        (b"[[models]]\npath = a.pb", "not valid TOML.*line 2"),
        ("[[models]]\npath =\xa0'a.pb'".encode(), r"line 2.*path =\\xa0'a.pb'"),
        (b"[defaults]\nverify_tolerance = true", "verify_tolerance must be a number"),
        (b"[default]", "unknown key 'default'; did you mean 'defaults'"),
        (b"[defaults]\nname = 'a'", r"\[defaults\]: unknown key 'name'"),
        (b"[[models]]\npath = 'a'\n[[models]]\npath = 'b'\noutput = 'y'", "model 2: .*did you mean 'outputs'"),
        (b"[models]\npath = 'a'", "double brackets"),
        (b"[[defaults]]", "single brackets"),
        (b"[[models]]\nname = 'a'", "model 1: it needs path"),
        (b"[[models]]\npath = 'a'\nname = 1", "name must be a string"),
        (b"[[models]]\npath = 'a'\nname = '../a'", "'../a' cannot be the name"),
        (b"[[models]]\npath = 'a'\nname = 'report.json'\nformat = 'saved_model'", "cannot be the name"),
        (b"[[models]]\npath = 'a.pb'\n[[models]]\npath = 'b'\nname = 'a.pb'\nformat = 'saved_model'", "same output"),
        (b"[[models]]\npath = 'a'\ninputs = [1]", "inputs must be a string or a list of strings"),
        (b"[[models]]\npath = 'a'\nverify = 'no'", "verify must be true or false"),
        (b"[[models]]\npath = 'a'\nformat = 'onnx'", "graph_def or saved_model, not 'onnx'"),
        (b"", "no models"),
    ],
)
def test_a_bad_manifest_is_refused_before_any_work(tmp_path, data, message):
    (tmp_path / "m.toml").write_bytes(data)
    with pytest.raises(ValueError, match=message):
        export(manifest=tmp_path / "m.toml", out_dir=tmp_path / "out")
    assert not (tmp_path / "out").exists()
