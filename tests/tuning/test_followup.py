import shlex
from dataclasses import replace

import pytest

from ablation.errors import InputError
from ablation.study.files import SHIPPED
from ablation.workflows import ledger
from ablation.workflows.confirm import confirm_study, write_confirmation
from ablation.workflows.post_processing import tune_post_processing
from ablation.workflows.run import run_study
from ablation.workflows.workspace import Request, Workspace

GATE = """
from torch import nn

class Gate(nn.Module):
    def __init__(self, shape, gain=1.0):
        super().__init__()
        self.gain = gain

    def forward(self, x):
        return x * self.gain
"""


def as_printed(command):
    _, _, study, *words = shlex.split(command)
    pairs = list(zip(words[::2], words[1::2], strict=True))
    options = {option.removeprefix("--"): value for option, value in pairs if option != "--set"}
    return Request(study, overrides=[value for option, value in pairs if option == "--set"], **options)


def confirmation(space, name, folder):
    return write_confirmation(space, space.study.baseline, space.study.variant(name), "picked", folder / "next")


def assert_confirms(space, name, folder):
    again = Workspace(as_printed(confirmation(space, name, folder).command))
    names = [space.study.baseline.name, name]
    assert list(again.plan.lineups) == names
    assert [again.plan.variants[own].key for own in names] == [space.plan.variants[own].key for own in names]
    return again


@pytest.mark.parametrize("study", ["patch_sizes", "ssn_groups", "se_placement", "kim2022_ensembles", "joint_se"])
def test_the_last_variant_of_a_shipped_study_is_written_as_it_is(ask, tmp_path, study):
    space = Workspace(replace(ask(""), study=SHIPPED / f"{study}.yaml"))
    assert assert_confirms(space, space.study.variants[-1].name, tmp_path).study.seeds == range(12, 14)


@pytest.mark.parametrize("profile", ["tiny", "demo", "paper"])
def test_every_kind_of_winner_keeps_its_very_settings(ask, tmp_path, profile):
    study = """
        runs: 20
        model: {attention: [{kind: "gate:Gate", gain: 2}], norm: {kind: ssn, groups: 2}}
        variants:
          baseline: {}
          "1e3": {model.norm.groups: 4, evaluation.decoding.median: 9, training.augmentation.frequency_mask: true}
          "a: 'b' # é": {model.attention.1.gain: 0.00001, model.norm: batch}
        grid: {model.rnn_width: [257, 258, 259]}
        leave_one_out: [mixup]
    """
    overrides = "training.epochs=2", "runs=3", "first_seed=4", "title=Mine"
    request = ask(study, *overrides, profile=profile, workdir="work here")
    (request.study.parent / "gate.py").write_text(GATE)
    space = Workspace(request)
    for variant in space.study.variants[1:]:
        assert assert_confirms(space, variant.name, tmp_path / "else" / "where").study.seeds == range(20, 23)


def test_fresh_seeds_pass_those_of_an_earlier_command_and_then_stay(ask, tmp_path):
    study = "variants: {baseline: {}, se: {model.attention: [se]}}"
    for overrides in (["runs=24"], ["first_seed=30", "runs=5"], []):
        ledger.remember(Workspace(ask(study, *overrides)))
    space = Workspace(ask(study))
    for _ in range(2):
        ledger.remember(again := assert_confirms(space, "se", tmp_path))
        assert again.study.seeds == range(35, 37)

    child = space.study.outline.path.with_stem("child")
    child.write_text("extends: mine.yaml")
    assert assert_confirms(Workspace(replace(space.request, study=child)), "se", tmp_path).study.seeds[0] == 35


def test_a_file_with_other_content_is_never_overwritten(ask, tmp_path):
    space = Workspace(ask("variants: {baseline: {}, se: {model.attention: [se]}}"))
    (tmp_path / "next.yaml").write_text("# mine")
    assert [confirmation(space, "se", tmp_path).path.name for _ in range(2)] == ["next-2.yaml"] * 2
    assert (tmp_path / "next.yaml").read_text() == "# mine"


@pytest.mark.parametrize("workflow", [confirm_study, tune_post_processing])
def test_an_unfinished_study_is_refused(ask, workflow):
    with pytest.raises(InputError, match=r"not finished.* ablation run "):
        workflow(ask("grid: {model.dropout: [0.1, 0.2]}"))


@pytest.mark.slow
def test_post_processing_and_confirmation_of_a_trained_study(ask, tmp_path):
    study = """
        primary: segment_f1
        variants: {baseline: {}, small: {training.batch.strong: 6}, relu: {model.activation: relu}}
    """
    request = ask(study, "runs=1", "evaluation.decoding.median=9", "evaluation.decoding.threshold=0.6")
    first = run_study(request)
    trained = {path: path.read_bytes() for path in tmp_path.glob("outputs/runs/*/attempts.json")}
    validation = {name: first.findings.summaries[name]["segment_f1"].validation for name in ("small", "relu")}
    found = confirm_study(request)
    assert list(found.ranking.items()) == sorted(validation.items(), key=lambda item: -item[1])
    assert list(Workspace(as_printed(found.study.command)).plan.variants) == ["baseline", next(iter(found.ranking))]

    tuned = tune_post_processing(request, variant="small")
    assert tuned.after.scores["segment_f1"] > tuned.before.scores["segment_f1"]
    second = run_study(as_printed(tuned.study.command))
    assert {path: path.read_bytes() for path in tmp_path.glob("outputs/runs/*/attempts.json")} == trained
    assert second.findings.summaries["small"] == first.findings.summaries["small"]
    for name, setting in (("small", tuned.before), ("small, tuned", tuned.after)):
        assert second.findings.summaries[name]["segment_f1"].validation == pytest.approx(setting.scores["segment_f1"])
    decoding = second.evidence.rows[1].settings["evaluation"]["decoding"]
    assert (decoding["class_medians"], decoding["class_thresholds"]) == (tuned.after.medians, tuned.after.thresholds)
