"""The commands that pick a winner on validation clips, and write the study that tests it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ablation.analysis.wording import METRICS, counted, score_or_count
from ablation.cli.options import OUTPUTS, ChangedCode, Data, Engine, Jobs, Overrides, Profile, Study, Workdir
from ablation.cli.studies import requested
from ablation.cli.tables import print_table, say
from ablation.errors import AblationError, InputError

if TYPE_CHECKING:
    from ablation.workflows.confirm import Written
    from ablation.workflows.post_processing import TunedPostProcessing
    from ablation.workflows.tune import Searched

Folder = Annotated[Path | None, Option(metavar="DIR", help="Where to write; by default under reports/.")]
ON_FRESH_SEEDS = "A validation score that was picked as the best is not one to publish. To get one, on fresh seeds"


def tune(
    study: Study,
    post_processing: Annotated[
        bool, Option("--post-processing", help="Tune a finished variant's medians and thresholds. Trains nothing.")
    ] = False,
    variant: Annotated[
        str | None, Option(metavar="NAME", help="With --post-processing: the variant, by default the baseline.")
    ] = None,
    engine: Engine = "local",
    jobs: Jobs = None,
    out: Folder = None,
    changed_code: ChangedCode = None,
    data: Data = None,
    profile: Profile = None,
    workdir: Workdir = OUTPUTS,
    overrides: Overrides = None,
) -> None:
    """Search for the best settings on validation clips, and write the study that tests them."""
    if post_processing:
        from ablation.workflows.post_processing import tune_post_processing

        with requested(study, data, profile, workdir, overrides) as request:
            tuned = tune_post_processing(request, variant=variant, out=out)
        _show_post_processing(tuned)
        return
    if variant is not None:
        raise InputError("--variant goes with --post-processing. For a search, write --set tune.variant=NAME.")
    from ablation.workflows.tune import tune_study

    with requested(study, data, profile, workdir, overrides) as request:
        searched = tune_study(request, engine=engine, jobs=jobs, out=out, changed_code=changed_code)
    _show_search(searched)
    if searched.study:
        _show_next(searched.study, ON_FRESH_SEEDS, "" if engine == "local" else f" --engine {engine}")
    if searched.open_trials:
        raise AblationError(f"Trials that failed: {searched.open_trials}. The same command tries them again.")
    if not searched.study:
        raise AblationError("No trial finished. The report gives the reasons. Change the space, or raise tune.trials.")


def confirm(
    study: Study,
    out: Folder = None,
    data: Data = None,
    profile: Profile = None,
    workdir: Workdir = OUTPUTS,
    overrides: Overrides = None,
) -> None:
    """Write the study that tests a finished study's winner against the baseline, on fresh seeds."""
    from ablation.workflows.confirm import confirm_study

    with requested(study, data, profile, workdir, overrides) as request:
        found = confirm_study(request, out=out)
    head = f"Validation {METRICS[found.metric]}"
    print_table(["Variant", head], ([name, f"{score:.4f}"] for name, score in found.ranking.items()))
    if found.study:
        _show_next(found.study, ON_FRESH_SEEDS)
    else:
        say("\nThe baseline ranks first on the validation clips, so there is nothing to confirm.")


def _show_search(searched: "Searched") -> None:
    facts = searched.facts
    say(f"\n{counted(len(facts.trials), 'trial')}: {', '.join(facts.tally)}.")
    if best := facts.best_trial:
        scores = (f"{o.label} {score_or_count(v)}" for o, v in zip(facts.objectives, best.values, strict=True))
        say(f"The best is trial {best.number}, with {', '.join(scores)} on the validation clips.\n")
        print_table(["Setting", "Value"], best.settings.items(), (0, 1))
    if facts.pareto:
        say(f"\nOn the Pareto front: trials {', '.join(map(str, facts.pareto))}.")
    say(f"\nReport: {searched.folder / 'report.html'} and report.pdf")
    say(f"Optuna: the study {searched.optuna_study} in sqlite:///{searched.database}")


def _show_post_processing(tuned: "TunedPostProcessing") -> None:
    sides = tuned.before, tuned.after
    rows = (
        [label, *(str(side.medians[label]) for side in sides), *(f"{side.thresholds[label]:g}" for side in sides)]
        for label in tuned.before.medians
    )
    print_table(["Class", "Median before", "after", "Threshold before", "after"], rows)
    say(f"\nValidation scores of {tuned.variant}: the mean over {tuned.networks} networks")
    rows = ([METRICS[name], *(f"{side.scores[name]:.4f}" for side in sides)] for name in sides[0].scores)
    print_table(["Metric", "Before", "After"], rows)
    _show_next(tuned.study, "Scores on the clips that were tuned on flatter. For test scores of both, with no training")


def _show_next(written: "Written", purpose: str, options: str = "") -> None:
    say(f"\nWrote {written.path}\n{purpose}:\n  {written.command}{options}")
