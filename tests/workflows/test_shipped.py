import json
import shutil

import pytest
from pypdf import PdfReader

from ablation.study.files import SHIPPED

TABLE_1 = {
    "baseline": 4_427_956,
    "fdy": 11_061_468,
    "se": 4_537_012,
    "tse": 4_537_012,
    "fwse": 4_438_932,
    "tfwse": 4_438_932,
    "se+tfwse": 4_547_988,
    "tfwse+se": 4_547_988,
    "c2d": 4_428_820,
}


@pytest.fixture(scope="module")
def shared(new_project):
    return new_project()


def test_plan_gives_the_papers_sizes_and_writes_nothing(project):
    variants = json.loads(project.ablation("plan", "nam2023_table1", "--json").stdout)["variants"]
    assert {variant["name"]: variant["parameters"] for variant in variants} == TABLE_1
    assert [variant["macs"] for variant in variants[:2]] == pytest.approx([3.646e9, 11.93e9], rel=1e-3)
    assert {variant["output_frames"] for variant in variants} == {156}
    assert not list(project.folder.iterdir())


@pytest.mark.parametrize("name", sorted(path.stem for path in SHIPPED.glob("*.yaml")))
def test_every_shipped_study_runs_to_a_report(shared, name):
    shared.ablation("run", name, "--profile", "tiny")
    runs = json.loads(shared.ablation("status", name, "--profile", "tiny", "--json").stdout)["runs"]
    losses = {
        json.loads((shared.folder / f"outputs/runs/{run['id']}/history.json").read_bytes())[-1]["loss"] for run in runs
    }
    assert len(losses) == len(runs) == len(shared.results(f"{name}-tiny")["networks"]) / 2
    first_page = PdfReader(shared.folder / "reports" / f"{name}-tiny" / "report.pdf").pages[0].extract_text()
    assert "demo" in first_page.lower()


def test_a_forgotten_option_is_pointed_out(project):
    project.write("s.yaml", "runs: 1")
    corpus = shutil.copytree(project.corpus, project.folder / "real")
    (corpus / "mix.json").unlink()
    ran = project.ablation(
        "run", "s.yaml", "--data", "real", "--profile", "tiny", "--set", "training.learning_rate=1e-9"
    )
    assert "every network scores 0 in PSDS1" in ran.stdout
    options = f"--data {corpus} --profile tiny"
    assert options in project.ablation("status", "s.yaml", "--data", "real").stderr
    assert options in project.ablation("status", "s.yaml", "--profile", "tiny").stderr
    assert options in project.ablation("predict", "s.yaml", "real", "--profile", "tiny", status=2).stderr


def test_bench_and_measure_time_the_step(project):
    timing = json.loads(project.tiny("bench", "joint_se", "--variant", "fdy", "--steps", "2", "--json").stdout)
    assert timing["seconds_per_step"] > 0
    assert timing["peak_memory_bytes"] > 100e6
    plan = json.loads(project.tiny("plan", "joint_se", "--set", "only=[]", "--measure", "--json").stdout)
    assert plan["seconds"] == pytest.approx(2 * plan["variants"][0]["seconds_per_run"] / plan["runs_at_once"])
