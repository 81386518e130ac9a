"""Pipes, links and folders that do not exist yet."""

import os
import stat

import pytest
import tensorflow as tf

from graph_transforms import transform_file
from models import saving
from support.commands import command


@pytest.fixture
def model(net):
    tf.negative(net.dense(net.input(2, 200), 200), name="y")  # More than a pipe holds.
    return net.save()


@pytest.fixture
def expected(model):
    transform_file(model, model.parent / "expected.pb", transforms="remove_device")
    return (model.parent / "expected.pb").read_bytes()


def run(in_graph, out_graph, **options):
    flags = {"in_graph": in_graph, "out_graph": out_graph, "transforms": "remove_device"}
    done = command("transform_graph", options={"text": False} | options, **flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_graph_goes_from_pipe_to_pipe(model, expected):
    assert run("/dev/stdin", "/dev/stdout", input=model.read_bytes()) == expected


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"])
def test_standard_output_may_be_redirected_to_a_file(model, expected, name):
    with (model.parent / "redirected.pb").open("w+b") as file:
        run(model, name, stdout=file)
        file.seek(0)
        assert file.read() == expected


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_is_written_through(model, expected, exists):
    link, target = model.parent / "latest.pb", model.parent / "versions/2.pb"
    target.parent.mkdir()
    if exists:
        target.write_text("old")
    link.symlink_to("versions/2.pb")
    transform_file(model, link, transforms="remove_device")
    assert link.is_symlink()
    assert target.read_bytes() == expected


def test_a_link_to_a_saved_model_is_written_through(model):
    target = saving.resaved(model, "1", transforms="rename_node(old_node_name=y, new_node_name=old)")
    (model.parent / "latest").symlink_to("1")
    assert saving.resaved(model, "latest").is_symlink()
    assert list(saving.meta_graph(target).signature_def["serving_default"].outputs) == ["y"]


def test_a_link_to_itself_is_refused(model):
    (model.parent / "refused").symlink_to("refused")
    assert "refused" in saving.refusal(model)


@pytest.mark.parametrize(("name", "output_format"), [("out.pb", "graph_def"), ("out/", "saved_model")])
def test_missing_folders_are_made_and_permissions_follow_the_umask(model, name, output_format):
    previous = os.umask(0o022)
    try:
        transform_file(model, f"{model.parent}/new/déjà vu/{name}", output_format=output_format)
    finally:
        os.umask(previous)
    assert [path.name for path in (model.parent / "new/déjà vu").iterdir()] == [name.rstrip("/")]
    for path in (model.parent / "new").rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) == (0o755 if path.is_dir() else 0o644)


def test_a_replaced_file_keeps_its_permissions(model):
    model.chmod(0o600)
    transform_file(model, model)
    assert stat.S_IMODE(model.stat().st_mode) == 0o600


def test_a_name_that_is_not_utf_8(model, expected):
    odd = model.rename(model.parent / os.fsdecode(b"mod\xe8le.pb"))
    transform_file(odd, odd, transforms="remove_device")
    assert odd.read_bytes() == expected
    assert "le.pb.missing" in saving.refusal(odd.with_name(odd.name + ".missing"))
