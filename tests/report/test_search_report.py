import json
from dataclasses import replace

from ablation.report.search import Objective, SearchFacts, Trial, write_search_report

SEARCH = SearchFacts(
    objectives=(Objective("psds1", "maximize"), Objective("parameters", "minimize")),
    trials=(
        Trial(0, "complete", {"training.learning_rate": "0.001"}, (0.41, 4_400_000)),
        Trial(1, "pruned", {"training.learning_rate": "0.1"}),
        Trial(2, "complete", {"training.learning_rate": "#x $y$"}, (0.45, 5_000_000)),
        Trial(3, "rejected", {"model.norm.groups": "3"}, reason="3 groups do not divide 128 bins"),
        Trial(4, "complete", {"training.learning_rate": "0.0001"}, (0.30, 6_000_000)),
    ),
    importance={"training.learning_rate": 0.8, "model.norm.groups": 0.2},
    best=2,
    pareto=(0, 2),
    synthetic_demo=True,
)


def test_a_search_report_names_its_best_trial_as_a_validation_score(tmp_path, pdf_text):
    write_search_report(SEARCH, tmp_path)
    text = pdf_text(tmp_path / "report.pdf")
    assert text.startswith("Syntheticdemo")
    for words in ("not for publication", "best is trial 2, with PSDS1 0.450", "#x $y$", "do not divide 128"):
        assert words.replace(" ", "") in text
    names = {path.stem for path in (tmp_path / "figures").glob("*.png")}
    assert names == {"search_history", "search_importance", "search_pareto"}


def test_a_search_without_a_complete_trial_has_no_best(tmp_path):
    write_search_report(SearchFacts(SEARCH.objectives[:1], (Trial(0, "failed", {}),)), tmp_path)
    assert "None can be called the best" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_study_report_shows_the_search_behind_it(made_up, render):
    single = replace(SEARCH, objectives=SEARCH.objectives[:1], trials=(Trial(2, "complete", {}, (0.45,)),), pareto=())
    folder = render(made_up(examples=0), single)
    assert {path.stem for path in folder.glob("figures/search_*.png")} == {"search_history", "search_importance"}
    assert json.loads((folder / "results.json").read_bytes())["search"]["best"] == 2
