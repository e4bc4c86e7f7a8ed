import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ablation.analysis.evidence import Conditions, Row, RunResult
from ablation.analysis.findings import judge
from ablation.analysis.inference import holm, pairs_needed
from ablation.analysis.wording import counted
from benchmarks.calibration import draw, evidence_of

BASE = np.array([0.400, 0.410, 0.390, 0.405, 0.395, 0.402])
WOBBLE = np.array([0.001, -0.001, 0.002, -0.002, 0.0005, -0.0005])
CPU = Conditions({"loop.py": "1"}, "float32", "cpu", 1, 0)


def study(*variants, resampled=None, **fields):
    """One list of run scores per variant, named baseline, a, b, a+b. Teachers lie 0.02 above students."""
    return evidence_of(np.array(variants, dtype=float)[:, :, None] + [-0.01, 0.01], resampled, **fields)


def with_runs(evidence, name, change):
    rows = [replace(row, runs=tuple(map(change, row.runs))) if row.name == name else row for row in evidence.rows]
    return replace(evidence, rows=tuple(rows))


def with_ensemble(evidence, groups, scores):
    model = study(scores).rows[0].runs
    runs = [
        replace(run, seed=seeds[0], run_ids=tuple(f"0-{seed}" for seed in seeds))
        for run, seeds in zip(model, groups, strict=True)
    ]
    return replace(evidence, rows=(*evidence.rows, Row("team", tuple(runs), 3, 3, ensemble="seeds of baseline")))


@given(st.integers(0, 10**6), st.integers(3, 15))
def test_a_comparison_is_scipys_paired_t_test_on_run_means(seed, runs):
    scores_VSN = draw(np.random.default_rng(seed), [0, 0.005], runs)
    baseline, variant = scores_VSN.mean(axis=2)
    (ours,) = judge(evidence_of(scores_VSN)).comparisons
    theirs = stats.ttest_rel(variant, baseline)
    above = stats.ttest_1samp(variant - baseline, -0.01, alternative="greater").pvalue
    below = stats.ttest_1samp(variant - baseline, 0.01, alternative="less").pvalue
    assert ours.pairs == runs
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs.confidence_interval()))
    assert ours.p_adjusted == pytest.approx(theirs.pvalue)
    assert ours.p_equivalent == pytest.approx(max(above, below))
    assert ours.correlation == pytest.approx(stats.pearsonr(variant, baseline).statistic)


def test_a_summary_keeps_students_teachers_and_the_best_apart():
    summary = judge(study([0.3, 0.4, 0.5])).summaries["baseline"]["psds1"]
    assert (summary.runs, summary.networks) == (3, 6)
    assert (summary.mean, summary.sd, summary.student, summary.teacher) == pytest.approx((0.4, 0.1, 0.39, 0.41))
    assert (summary.best, summary.best_above_mean) == pytest.approx((0.51, 0.11))
    assert (summary.low, summary.high) == pytest.approx(stats.t.interval(0.95, 2, 0.4, 0.1 / math.sqrt(3)))


def test_holm_steps_down():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.6]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.6])
    assert holm([0.7, 0.8]) == [1, 1]
    assert holm([]) == []


@pytest.mark.parametrize("sd", [0.008, 0.015, 0.04])
@pytest.mark.parametrize("alpha", [0.05, 0.005])
def test_the_pairs_needed_are_within_one_of_the_noncentral_t(sd, alpha):
    n = np.arange(2, 400)
    power = stats.nct.sf(stats.t.ppf(1 - alpha / 2, n - 1), n - 1, 0.01 / sd * np.sqrt(n))
    assert abs(pairs_needed(sd, 0.01, alpha) - n[power >= 0.8][0]) <= 1


def test_each_verdict_and_its_place_in_the_answer():
    findings = judge(study(BASE, BASE + 0.03 + WOBBLE, BASE - 0.03 + WOBBLE, BASE + WOBBLE, BASE + 20 * WOBBLE))
    assert [c.verdict for c in findings.comparisons] == ["better", "worse", "equivalent", "not resolved"]
    assert [c.variant for c in findings.claims] == ["a", "b"]
    assert "a (+0.030) is better than baseline" in findings.answer
    assert "a+b (0.000) is equivalent to it within ±0.01" in findings.answer
    needed = findings.comparisons[3].runs_needed
    assert f"Not resolved does not mean equal: about {needed} runs per variant" in findings.answer


def test_a_real_gap_inside_the_margin_is_equivalent_and_flagged():
    findings = judge(study(BASE, BASE + 0.004 + WOBBLE))
    (comparison,) = findings.comparisons
    assert comparison.p_adjusted < 0.05
    assert (comparison.verdict, findings.claims) == ("equivalent", ())
    assert comparison.flags == ("the gap is real, but smaller than the margin",)


def test_equivalence_is_adjusted_too():
    close = BASE + 6.5 * WOBBLE
    assert judge(study(BASE, close)).comparisons[0].verdict == "equivalent"
    assert judge(study(BASE, close, BASE + 0.1 + WOBBLE, BASE + 0.2 + WOBBLE)).comparisons[0].verdict == "not resolved"


def test_named_pairs_and_interactions_join_one_family_once_each():
    a, b, both = BASE + 0.02 + WOBBLE, BASE + 0.01 - WOBBLE[::-1], BASE + 0.08 + 3 * WOBBLE
    pairs = (("a+b", "a"), ("a", "a+b"), ("baseline", "b"))
    findings = judge(study(BASE, a, b, both, pairs=pairs, interactions=(("a", "b", "a+b"),)))
    differences = [a - BASE, b - BASE, both - BASE, both - a, both - a - b + BASE]
    assert [c.difference for c in findings.family] == pytest.approx([d.mean() for d in differences])
    expected = holm([stats.ttest_1samp(d, 0).pvalue for d in differences])
    assert [c.p_adjusted for c in findings.family] == pytest.approx(expected)
    assert "a and b together gain more than the sum of their gains (+0.050)" in findings.answer


@pytest.mark.parametrize(("runs", "verdict"), [(2, "not resolved"), (5, "not resolved"), (6, "better")])
def test_without_variance_the_sign_test_decides(runs, verdict):
    (comparison,) = judge(study(BASE[:runs], BASE[:runs] + 0.05)).comparisons
    assert comparison.verdict == verdict
    assert comparison.p_adjusted == pytest.approx(stats.binomtest(runs, runs).pvalue)


def test_systems_that_detect_nothing_are_not_equivalent():
    assert judge(evidence_of(np.zeros((2, 12, 2)))).comparisons[0].verdict == "not resolved"
    assert judge(study(BASE, BASE)).comparisons[0].verdict == "equivalent"


def test_one_pair_gives_an_estimate_and_nothing_else():
    findings = judge(study([0.4], [0.5]))
    (c,) = findings.comparisons
    assert (c.pairs, c.low, c.high, c.p_adjusted, c.verdict) == (1, None, None, None, "not resolved")
    assert "+0.100 for a" in findings.answer


def test_a_lone_baseline_is_only_described():
    findings = judge(study(BASE))
    assert findings.comparisons == ()
    assert "mean PSDS1 of 0.400 over 6 runs" in findings.answer


@pytest.mark.parametrize("state", ["pending", "running", "failed"])
def test_an_unfinished_study_is_interim_and_compares_only_shared_seeds(state):
    evidence = with_runs(study(BASE, BASE + 0.05 + WOBBLE), "a", lambda r: RunResult(1, state) if r.seed == 1 else r)
    findings = judge(evidence)
    (comparison,) = findings.comparisons
    assert (findings.finished, findings.claims, comparison.verdict, comparison.pairs) == (False, (), "interim", 5)
    assert comparison.difference == pytest.approx(0.05 + np.delete(WOBBLE, 1).mean())
    assert "11 of 12 runs finished" in findings.answer
    assert "better" not in findings.answer


def test_added_runs_are_corrected_and_claim_nothing():
    evidence = study(BASE, BASE + 0.05 + WOBBLE)
    first, later = judge(evidence), judge(replace(evidence, earlier_looks=(3,)))
    assert later.comparisons[0].p_adjusted == pytest.approx(2 * first.comparisons[0].p_adjusted)
    assert (first.comparisons[0].exploratory, later.comparisons[0].exploratory, later.claims) == (False, True, ())
    assert "exploratory" in later.answer
    assert "better" not in later.answer


@pytest.mark.parametrize(("order", "verdict"), [(1, "better"), (-1, "worse")])
def test_a_verdict_must_survive_the_winners_diverged_seeds(order, verdict):
    winner = BASE + 0.015 + WOBBLE
    assert judge(study(*[BASE[2:], winner[2:]][::order])).comparisons[0].verdict == verdict
    findings = judge(study(*[BASE, [np.nan, np.nan, *winner[2:]]][::order]))
    (comparison,) = findings.comparisons
    assert (findings.finished, comparison.verdict, comparison.pairs, comparison.diverged) == (
        True,
        "not resolved",
        4,
        2,
    )
    assert comparison.difference == pytest.approx(order * 0.015)
    assert "diverged" in findings.answer


def test_a_diverged_seed_takes_the_worst_observed_score():
    winner = BASE + 0.2 + WOBBLE
    (comparison,) = judge(study(BASE, [np.nan, *winner[1:]])).comparisons
    assert comparison.verdict == "better"
    assert comparison.p_adjusted == pytest.approx(stats.ttest_rel([BASE.min(), *winner[1:]], BASE).pvalue)


def test_the_losers_divergence_neither_helps_nor_harms_the_winner():
    winner = BASE + 0.015 + WOBBLE
    (comparison,) = judge(study([np.nan, *BASE[1:]], winner)).comparisons
    assert comparison.p_adjusted == pytest.approx(stats.ttest_rel(winner[1:], BASE[1:]).pvalue)


def test_equivalence_must_survive_divergence():
    assert judge(study(BASE, [0.4, np.nan, *(BASE + WOBBLE)[2:]])).comparisons[0].p_equivalent > 0.05


def test_runs_on_other_test_clips_are_never_pooled():
    evidence = study(BASE, BASE + 0.05 + WOBBLE, BASE + 0.1)
    evidence = with_runs(evidence, "a", lambda run: replace(run, test_set="other") if run.seed < 4 else run)
    findings = judge(with_runs(evidence, "b", lambda run: replace(run, test_set="other")))
    assert findings.apart == ("baseline",)
    assert findings.summaries["a"]["psds1"].runs == 4
    assert [c.pairs for c in findings.comparisons] == [0, 0]
    assert findings.comparisons[1].unlike == ("test clips",)

    findings = judge(evidence)
    assert findings.summaries["a"]["psds1"].mean == pytest.approx(BASE[4:].mean() + 0.05)
    assert [c.pairs for c in findings.comparisons] == [2, 6]
    assert findings.notes == ("Left out of a: 4 runs scored on other test clips.",)


def test_an_ensemble_over_seeds_is_paired_with_the_mean_of_those_seeds():
    (comparison,) = judge(with_ensemble(study(BASE), [(0, 1), (2, 3), (4, 5)], [0.45, 0.44, 0.46])).comparisons
    assert comparison.differences == pytest.approx([0.45, 0.44, 0.46] - BASE.reshape(3, 2).mean(axis=1))


def test_an_ensemble_that_does_not_repeat_gets_no_interval_and_no_verdict():
    findings = judge(with_ensemble(study(BASE), [range(6)], [0.45]))
    summary = findings.summaries["team"]["psds1"]
    assert (findings.comparisons, summary.mean, summary.low) == ((), pytest.approx(0.45), None)


def test_the_second_interval_adds_only_the_clips_that_the_sides_disagree_on():
    shared, own = np.random.default_rng(0).normal(0, 0.03, (2, 200))
    variant = BASE + 0.02 + WOBBLE
    agreed = judge(study(BASE, variant, resampled=np.array([shared, shared])))
    assert agreed.comparisons[0].clips_low == pytest.approx(agreed.comparisons[0].low)
    assert "other recordings" not in agreed.answer

    findings = judge(study(BASE, variant, resampled=np.array([shared, shared + own])))
    (c,) = findings.comparisons
    assert c.clips_high - 0.02 == pytest.approx(math.hypot(c.high - 0.02, 1.959964 * own.std(ddof=1)))
    assert c.verdict == "better"
    assert "may not hold on other recordings" in findings.answer


@pytest.mark.parametrize(
    ("change", "unlike"),
    [
        ({"code": {"loop.py": "2"}}, ("code",)),
        ({"code": {"loop.py": "1", "se.py": "7"}}, ()),
        ({"precision": "bfloat16", "device": "H100"}, ("precision", "device")),
        ({"neighbours": 3}, ()),
    ],
)
def test_sides_that_differ_in_more_than_settings_are_flagged(change, unlike):
    evidence = with_runs(study(BASE, BASE + WOBBLE), "baseline", lambda run: replace(run, conditions=CPU))
    findings = judge(with_runs(evidence, "a", lambda run: replace(run, conditions=replace(CPU, **change))))
    assert findings.comparisons[0].unlike == unlike
    assert ("also differ in" in findings.answer) == bool(unlike)


def test_time_is_compared_only_under_like_load():
    def timed(seconds, crowded):
        return lambda run: replace(
            run,
            seconds=seconds * (3 if run.seed in crowded else 1),
            conditions=replace(CPU, neighbours=run.seed + 1 if run.seed in crowded else 0),
        )

    evidence = with_runs(study(BASE, BASE, BASE), "baseline", timed(10, []))
    evidence = with_runs(with_runs(evidence, "a", timed(20, range(4))), "b", timed(30, range(6)))
    times = {name: (timing.seconds, timing.comparable) for name, timing in judge(evidence).timings.items()}
    assert times == {"baseline": (10, True), "a": (20, True), "b": (90, False)}


def test_the_ranking_ignores_the_test_clips():
    def upside_down(run):
        return replace(run, networks=[replace(n, validation={"psds1": 1 - n.test["psds1"]}) for n in run.networks])

    evidence = study(BASE, BASE + 0.1, BASE + 0.05, [np.nan] * 6)
    evidence = with_runs(with_runs(evidence, "a", upside_down), "b", upside_down)
    findings = judge(replace(evidence, rows=tuple(replace(r, ranked=r.name != "baseline") for r in evidence.rows)))
    assert findings.ranking == ("b", "a")
    assert "b ranks first of 2" in findings.answer


def test_other_metrics_never_reach_the_answer():
    def with_psds2(gain):
        def change(run):
            more = {"psds2": 0.6 + gain * (0.1 + WOBBLE[run.seed])}
            return replace(run, networks=[replace(net, test={**net.test, **more}) for net in run.networks])

        return change

    plain = study(BASE, BASE + 20 * WOBBLE)
    findings = judge(with_runs(with_runs(plain, "baseline", with_psds2(0)), "a", with_psds2(1)))
    assert [(c.metric, c.verdict, c.exploratory) for c in findings.other_metrics] == [("psds2", "better", True)]
    assert (findings.answer, findings.comparisons) == (judge(plain).answer, judge(plain).comparisons)


@given(st.lists(st.sampled_from(["done"] * 4 + ["diverged", "failed", "pending"]), min_size=12, max_size=12))
def test_any_mix_of_states_has_an_answer_of_two_or_three_sentences(states):
    evidence = study(BASE[:3], BASE[1:4], BASE[2:5], BASE[3:], interactions=(("a", "b", "a+b"),))
    for place, row in enumerate(evidence.rows):
        own = states[3 * place :]
        evidence = with_runs(
            evidence,
            row.name,
            lambda run, own=own: run if own[run.seed] == "done" else RunResult(run.seed, own[run.seed]),
        )
    findings = judge(evidence)
    assert findings.answer.count(". ") in (1, 2)
    assert findings.finished == (not {"failed", "pending"} & set(states))
    assert "nan" not in findings.answer


def test_a_count_agrees_with_its_noun():
    counts = [counted(1, "class"), counted(2, "class"), counted(1200, "run")]
    assert counts == ["1 class", "2 classes", "1,200 runs"]
