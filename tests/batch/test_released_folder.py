"""A folder that release 0.1.0 wrote still opens and resumes.

It came from `export_graphs --manifest=models.toml --out_dir=exported --explain`. Never write it again.
"""

import json
import shutil
from pathlib import Path

import pytest

from graph_transforms import export
from graph_transforms.batch import BatchReport


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "data/written_by_0.1.0", tmp_path / "copy"))
    Path("exported/served/variables").mkdir(exist_ok=True)  # Git keeps no empty folder.


def run(out_dir="exported"):
    return export(manifest="models.toml", out_dir=out_dir, explain=True)


def statuses(report):
    return [model.status for model in report.models]


def test_its_report_opens():
    report = BatchReport.from_json(Path("exported/report.json").read_text())
    net, _, declined, missing = report.models
    assert statuses(report) == ["ok", "ok", "ok", "failed"]
    assert (net.before.nodes, net.after.nodes, net.verification.status) == (4, 3, "passed")
    assert declined.declined[0].node == "read"
    assert missing.path in report._repr_html_()


def test_a_new_report_keeps_every_field_of_the_old():
    def fields(value, prefix=""):
        items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else []
        nested = (fields(item, f"{prefix}{key}.") for key, item in items if key not in ("ops", "notes"))
        return {(prefix, type(value))}.union(*nested)

    old = json.loads(Path("exported/report.json").read_text())
    run()
    new = json.loads(Path("exported/report.json").read_text())
    assert new["format_version"] == old["format_version"]
    assert fields(old) <= fields(new)


def test_its_outputs_are_replaced_once_since_another_build_made_them():
    assert statuses(run()) == ["ok", "ok", "ok", "failed"]
    assert statuses(run()) == ["skipped", "skipped", "skipped", "failed"]


def test_its_records_are_still_understood():
    """Given this build's fingerprint, their checksums vouch for the old outputs and their figures come back."""
    run("fresh")
    for record in Path("exported/.export_graphs/records").iterdir():
        fingerprint = Path("fresh/.export_graphs/records", record.name).read_text().partition("\n")[0]
        record.write_text(fingerprint + "\n" + record.read_text().partition("\n")[2])
    old, new = BatchReport.from_json(Path("exported/report.json").read_text()), run()
    assert statuses(new) == ["skipped", "skipped", "skipped", "failed"]
    for field in "before", "after", "verification", "declined":
        assert [getattr(model, field) for model in new.models] == [getattr(model, field) for model in old.models]
