"""A run's options are declared once, and mean the same to the commands and to Python."""

import pytest

from graph_transforms import export, transform_file
from tools import write_options


def test_the_python_copy_of_the_table_is_current():
    assert write_options.MODULE.read_text() == write_options.module_text(), "run tools/write_options.py"


def test_transform_file_prints_only_what_is_asked_for(batch, capsys):
    def printed(**options):
        transform_file(batch.model("a"), batch.out, transforms="remove_nodes(op=Identity)", outputs="y,read", **options)
        return capsys.readouterr().err

    assert printed() == printed(quiet=True) == ""
    assert printed(explain=True).startswith("remove_nodes declined 'read'")
    assert "nodes" in printed(quiet=False)
    assert "declined" not in printed(quiet=False)


def test_an_unknown_keyword_or_a_wrong_value_is_named(batch):
    with pytest.raises(TypeError, match="no option 'output'"):
        transform_file(batch.model("a"), batch.out, output="y")
    with pytest.raises(ValueError, match="verify_tolerance must be a number, 0 or more"):
        transform_file(batch.model("a"), batch.out, verify_tolerance=-1)


def test_turning_verification_off_wins_over_its_settings(batch):
    options = {"verify": False, "verify_tolerance": 0.1, "verify_inputs": batch.model("not_npz")}
    assert transform_file(batch.model("a"), batch.folder / "a.pb", **options).verification is None
    (model,) = export(batch.model("a"), batch.out, **options).models
    assert (model.status, model.verification) == ("ok", None)


def test_a_list_of_names_may_be_given_in_parts(batch):
    batch.run(batch.model("a"), "--outputs=y", "--outputs=read", "--no_verify")
    assert batch.report()["a"]["outputs"] == ["y", "read"]


def test_a_model_that_cannot_be_checked_fails_only_if_verification_was_asked_for(batch):
    model = batch.model("a", op="NoSuchOp")
    assert export(model, batch.out).models[0].not_verified
    assert "not verified" in export(model, batch.out, verify=True).models[0].error
