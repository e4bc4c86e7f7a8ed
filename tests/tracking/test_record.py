import shutil

import numpy as np
import pytest

from ablation.errors import AblationError
from ablation.tracking.record import RunRecord, StudyRecord, VariantRecord, report_files


def study(metrics=None, key="k", variant_key="v", summary=None, report=None):
    variant = VariantRecord("base", variant_key, {"a": (1, 2)}, (RunRecord(0, "r", metrics or {}),), summary or {})
    return StudyRecord("../study", key, (variant,), report)


def newest(workdir):
    return StudyRecord.load_all(workdir)[-1]


def test_a_start_keeps_the_scores_summary_and_report_of_the_last_end(workdir, train, tmp_path):
    train(workdir, "r", [0.5])
    study({"f1": np.float32(0.25)}, summary={"mean": 0.25}, report="report").save(workdir)
    study().save(workdir)
    (record,) = StudyRecord.load_all(workdir)
    assert record.variants[0].runs[0].metrics == {"f1": 0.25}
    assert record.variants[0].summary == {"mean": 0.25}
    assert record.report == str(tmp_path / "report")


def test_scores_follow_the_variant_key_and_reports_the_study_key(workdir, train):
    train(workdir, "r", [0.5])
    study({"f1": 0.25}, report="report").save(workdir)
    study(key="longer").save(workdir)
    assert (newest(workdir).variants[0].runs[0].metrics, newest(workdir).report) == ({"f1": 0.25}, None)
    study(variant_key="other filter").save(workdir)
    assert newest(workdir).variants[0].runs[0].metrics == {}


def test_a_retrained_run_inherits_no_scores(workdir, train):
    folder = train(workdir, "r", [0.5])
    study({"f1": 0.25}, summary={"mean": 0.25}).save(workdir)
    shutil.rmtree(folder.path)
    train(workdir, "r", [0.4])
    study().save(workdir)
    assert (newest(workdir).variants[0].runs[0].metrics, newest(workdir).variants[0].summary) == ({}, {})


def test_a_damaged_record_is_named(workdir):
    study().save(workdir)
    (path,) = workdir.studies.rglob("*.json")
    path.write_text("{")
    with pytest.raises(AblationError, match=f"{path.name} is damaged"):
        StudyRecord.load_all(workdir)


def test_other_files_beside_a_report_are_not_part_of_it(tmp_path):
    (tmp_path / "figures").mkdir()
    for name in ("report.html", "figures/f1.svg", "draft.docx"):
        (tmp_path / name).touch()
    assert set(report_files(tmp_path)) == {"report.html", "figures/f1.svg"}
