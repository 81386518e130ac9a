import pytest

from support.graphs import EIGHT_BIT

RANGE = "dense/eightbit/requant_range"
LOGGING = 'insert_logging(op=RequantizationRange, show_name=true, message="__requant_min_max:")'


def line(low, high, name=RANGE):
    return f"I0101 logging_ops.cc:79] ;{name}__print__;__requant_min_max:[{low}][{high}]\n"


def freeze(net, log, parameters=""):
    path = net.folder / "ranges.log"
    path.write_text(log)
    return f'quantize_nodes freeze_requantization_ranges(min_max_log_file="{path}"{parameters and ", "}{parameters})'


def frozen(result):
    return [result.value(f"{RANGE}/frozen_{end}") for end in ("min", "max")]


def test_the_log_of_a_real_session_is_frozen(net, capfd):
    y = net.dense(net.dense(net.input(4, 8)))
    net.apply(f"quantize_nodes {LOGGING}", y).run()
    result = net.transform(freeze(net, capfd.readouterr().err), y, tolerance=EIGHT_BIT)
    assert result.lacks("RequantizationRange")
    assert result["dense/eightbit/requantize"].input[3] == f"{RANGE}/frozen_min"
    assert result.waits_for(result["dense/eightbit/requantize"].input[4], f"{RANGE}/frozen_max")


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ("", [-28, 30]),
        ("min_percentile=0, max_percentile=0", [-30, 30]),
        ("min_percentile=25, max_percentile=25", [-22, 24]),
        ("min_percentile=12.5, max_percentile=100", [-26, 1]),
    ],
)
def test_percentiles_pick_from_separately_sorted_ends(net, parameters, expected):
    log = "".join(line(-(i * 7 % 30) - 1, i + 1) for i in range(30))
    result = net.apply(freeze(net, log, parameters), net.dense(net.input(4, 8)))
    assert frozen(result) == frozen(result.original()) == expected


def test_an_index_past_the_end_is_clamped(net):
    transforms = freeze(net, line(-1, 3) + line(-2, 4), "min_percentile=100, max_percentile=0")
    assert frozen(net.apply(transforms, net.dense(net.input(4, 8)))) == [-1, 4]


def test_other_lines_are_skipped_and_other_nodes_stay(net):
    useful = f"{RANGE}__print__;__requant_min_max:[-1.5e-1][2.5]"
    log = "noise\n\n" + line(-9, "9][9") + line("low", 9) + f";{RANGE}__print__;__requant_min_max:[-9]\n" + useful
    result = net.apply(freeze(net, log), net.dense(net.dense(net.input(4, 8))))
    assert frozen(result) == pytest.approx([-0.15, 2.5])
    assert [node.name for node in result.graph.node if node.op == "RequantizationRange"] == [
        "dense_1/eightbit/requant_range"
    ]


@pytest.mark.parametrize(
    ("log", "named"),
    [
        ("nothing useful\n", ["ranges.log"]),
        (line(0, 1, "ghost") + line(0, 1) + line(0, 1, "phantom"), ["ghost", "phantom"]),
        (line(0, 1, "dense/eightbit/requantize"), ["dense/eightbit/requantize"]),
    ],
    ids=["no_records", "missing_nodes", "other_op"],
)
def test_a_log_of_something_else_is_refused(net, log, named):
    message = net.refusal(freeze(net, log), net.dense(net.input(4, 8)))
    assert [name for name in named if name in message] == named


def test_the_log_file_must_be_given_and_exist(net):
    y = net.dense(net.input(4, 8))
    assert "min_max_log_file" in net.refusal("freeze_requantization_ranges", y, error=ValueError)
    missing = f'freeze_requantization_ranges(min_max_log_file="{net.folder}/absent.log")'
    assert "absent.log" in net.refusal(missing, y, error=RuntimeError)


def test_a_node_that_the_log_lacks_is_named(net):
    result = net.apply(freeze(net, line(-1, 3)), net.dense(net.dense(net.input(4, 8)), name="last"))
    assert result.declined_because("the log has no range")
    assert "'last/eightbit/requant_range'" in result.report.warnings[0]
