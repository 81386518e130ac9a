"""The transforms string. set_device stores its value in the graph, which shows how it was read."""

import pytest


@pytest.mark.parametrize(
    ("transforms", "value"),
    [
        ("set_device(device=aZ-0./_)", "aZ-0./_"),
        ('set_device(device="a:b, +*() c")', "a:b, +*() c"),
        (r'set_device(device="a\"b")', r"a\"b"),
        (r'set_device(device="a\\")', r"a\\"),
        ('set_device(device=a) set_device(device="")', ""),
        ('set_device(device=a")', "a"),
        ("set_device(device=a')", "a"),
        ("set_device(device=a\"')", "a"),
        ("set_device(,device=a)", "a"),
        ("set_device(if_default=true device=a)", "a"),
        ("set_device(if_default=1,device=a)", "a"),
        ("set_device(device=a)set_device(device=b)", "b"),
        ("\n\t set_device(\n  device=a)\r\n  remove_device()\n set_device(device=b)\n", "b"),
        ("set_device(device=a) remove_device", ""),
    ],
)
def test_the_syntax_of_the_original_is_read_alike(net, transforms, value):
    result = net.apply(transforms, y=net.input(3))
    assert result["y"].device == result.original()["y"].device == value


@pytest.mark.parametrize(
    "transforms",
    [
        "set_device(device=a )",
        "set_device(device = a)",
        "set_device(device=a , if_default=true)",
        'set_device( device="a"\n)',
        "remove_device( ) set_device(device=a)",
    ],
)
def test_harmless_spacing_is_accepted(net, transforms):
    assert net.apply(transforms, y=net.input(3))["y"].device == "a"


@pytest.mark.parametrize(
    ("transforms", "named"),
    [
        ("remove_nodes(op=Identity", "remove_nodes"),
        ("remove_device set_device(", "set_device"),
        ('set_device(device="open)', "device"),
        ("remove_device, sort_by_execution_order", ","),
        ("remove_device \\\n sort_by_execution_order", "\\"),
        ("set_device (device=a)", "("),
        ("remove_device)", ")"),
        ("set_device(device)", "device"),
        ("set_device(device=)", "device"),
        ("set_device(=a)", "="),
        ("set_device(device=a,,if_default=true)", ","),
        ("set_device(device=/cpu:0)", "/cpu:0"),
        ("set_device(device='a')", "'a'"),
        ("remove_nodes(op=*)", "*"),
        ("set_device(device=a, device=b)", "device"),
        ("set_device(if_default=True)", "True"),
        ("set_device(if_default=yes)", "yes"),
        ("round_weights(num_steps=many)", "many"),
        ("round_weights(num_steps=2.5)", "2.5"),
        ("round_weights(num_steps=99999999999999999999)", "99999999999999999999"),
        ("quantize_nodes(input_min=low, input_max=1)", "low"),
        ("remove_device(ignore_errors=1)", "ignore_errors"),
    ],
)
def test_bad_syntax_and_values_are_refused(net, transforms, named):
    assert named in net.refusal(transforms, y=net.input(3), error=ValueError)


def test_an_error_points_at_its_place(net):
    lines = net.refusal("remove_device\nset_device(device=+cpu)\nremove_device", y=net.input(3)).splitlines()
    (marker,) = (index for index, line in enumerate(lines) if line.strip().startswith("^"))
    assert lines[marker - 1][lines[marker].index("^") :].startswith("+cpu")


def test_invisible_spaces_from_a_file_or_a_web_page_are_skipped(net):
    transforms = "\ufeffremove_device\u00a0set_device(device=a\u00a0if_default=true)"
    assert net.apply(transforms, net.input(2))["x"].device == "a"
