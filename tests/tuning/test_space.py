import pytest
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.study import StudyDirection
from optuna.trial import TrialState, create_trial

from ablation.errors import InputError
from ablation.study.files import SHIPPED
from ablation.tuning.sampling import proposals
from ablation.workflows.workspace import Workspace

UP = [StudyDirection.MAXIMIZE]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("training.lerning_rate: {low: 0.1, high: 1}", 'Did you mean "learning_rate"'),
        ("trainig.learning_rate: {low: 0.1, high: 1}", 'Did you mean "training"'),
        ("model.norm.grups: [2, 4]", 'Did you mean "groups"'),
        ("model.attention.se.reduction: [2, 4]", 'has no "se"'),
        ("model.activation: [glu, glue]", "not 'glue'"),
        ("model.attention: [[se], [nowhere:Gate]]", 'no module "nowhere"'),
        ("model.dropout: {low: 0.5, high: 0.1}", "low must be below high"),
        ("model.dropout: {low: 0, high: 0.5, log: true}", "above 0"),
        ("model.dropout: {low: 0, high: 0.5, step: 0.2}", "do not lead"),
        ("model.dropout: {low: 0, hihg: 0.5}", 'Did you mean "high"'),
        ("model.dropout: 0.5", "list"),
        ("evaluation.metrics.psds1.dtc: [0.7, 0.1]", "could not be compared"),
        ("clips.classes: [[nothing]]", "nothing"),
    ],
)
def test_a_slip_in_the_space_is_refused(domain, line, complaint):
    with pytest.raises(InputError) as error:
        domain(f"tune:\n  space:\n    model.norm: [batch, ssn]\n    {line}\n")
    assert complaint in str(error.value)
    assert line.startswith(("clips", "model.attention:")) or "mine.yaml:4:" in str(error.value)


def test_other_slips_name_their_line(domain):
    space = "tune:\n  space: {model.dropout: [0.1, 0.2]}\n"
    with pytest.raises(InputError, match=r'mine.yaml:3: .*Did you mean "psds1"'):
        domain(space + "  objective: psd1\n")
    with pytest.raises(InputError, match='no variant "se"'):
        domain(space + "  variant: se\n")
    with pytest.raises(InputError, match=r"--set model.dropout=0.3"):
        domain(space, "model.dropout=0.3")
    with pytest.raises(InputError, match="no tune section"):
        domain("runs: 2")


def test_a_range_is_whole_where_the_setting_is(domain):
    space = domain("tune: {space: {model.rnn_layers: {low: 1, high: 3}, training.weak_weight: {low: 0, high: 2}}}")
    assert space.distributions == {
        "model.rnn_layers": IntDistribution(1, 3),
        "training.weak_weight": FloatDistribution(0, 2),
    }


def test_a_trial_is_the_run_of_the_like_variant(domain, ask):
    space = domain((SHIPPED / "search_attention.yaml").read_text())
    params = {f"model.attention.pa.patch[{block}]": size for block, size in enumerate("124421", 1)} | {
        "model.attention": "pa+tfwse+se",
        "model.attention.se.reduction": "8",
        "model.norm": "ssn",
        "model.norm.groups": "2",
        "model.dropout": 0.25,
        "training.learning_rate": 0.002,
    }
    study = """
        variants:
          baseline: {}
          written:
            model.attention: [{kind: pa, patch: [1, 2, 4, 4, 2, 1]}, tfwse, {kind: se, reduction: 8}]
            model: {norm: {kind: ssn, groups: 2}, dropout: 0.25}
            training.learning_rate: 0.002
    """
    assert space.point(params, "trial").own.runs == Workspace(ask(study)).plan.variants["written"].runs[:1]
    assert "model.norm.groups" not in space.values(params | {"model.norm": "batch"})


def _search(space, score, count):
    trials = []
    while len(trials) < count and (params := next(proposals(space.search, space.distributions, UP, trials), None)):
        value = score(params)
        state = TrialState.FAIL if value is None else TrialState.COMPLETE
        trials.append(create_trial(state=state, value=value, params=params, distributions=space.distributions))
    return [trial.params for trial in trials]


def test_a_finite_space_is_tried_once_and_in_full(domain):
    space = domain(
        "tune: {space: {model.rnn_layers: {low: 1, high: 4}, model.dropout: {low: 0, high: 0.3, step: 0.1}}}"
    )
    points = _search(space, lambda params: params["model.dropout"], 30)
    assert sorted((p["model.rnn_layers"], p["model.dropout"]) for p in points) == [
        (layers, dropout) for layers in (1, 2, 3, 4) for dropout in (0, 0.1, 0.2, 0.3)
    ]


def test_the_sampler_closes_in_and_shuns_rejected_points(domain):
    def score(params):
        return None if params["model.dropout"] > 0.45 else -abs(params["model.dropout"] - 0.2)

    text = "tune: {space: {model.dropout: {low: 0, high: 0.9}}}"
    points = _search(domain(text), score, 40)
    later = [params["model.dropout"] for params in points[10:]]
    assert sum(abs(dropout - 0.2) < 0.1 for dropout in later) >= 12  # chance gives 7
    assert sum(dropout > 0.45 for dropout in later) <= 6  # and 15
    assert points[:12] == _search(domain(text), score, 12) != _search(domain(text, "tune.seed=1"), score, 12)
