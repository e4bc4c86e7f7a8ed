"""Simulates studies whose truth is known, and counts how often the report's statistics are wrong.

Run `python benchmarks/calibration.py [--studies N]`. Every study goes through the `judge` that reports use.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import stats

from ablation.analysis.evidence import CorpusFacts, Evidence, NetworkResult, Row, RunResult
from ablation.analysis.findings import judge

LEVEL = 0.4
# A network's score is the level, plus its seed's luck (shared by all variants), its run's, and its own.
# Student and teacher then correlate at 0.88, and the runs of one seed at 0.29.
SEED_SD, RUN_SD, NETWORK_SD = 0.005, 0.0075, 0.0034
SD = float(np.sqrt(SEED_SD**2 + RUN_SD**2 + NETWORK_SD**2 / 2))
"""The standard deviation of one variant's runs."""
NAMES = ("baseline", "a", "b", "a+b", "b+a", "c")
NAMED = {"pairs": (("a+b", "b+a"), ("a+b", "c")), "interactions": (("a", "b", "a+b"),)}


def draw(rng: np.random.Generator, gaps: Sequence[float], runs: int, skewed: bool = False) -> np.ndarray:
    """Scores by variant, seed and network. Skewed runs are now and then much worse, and never much better."""
    shape = (len(gaps), runs, 1)
    luck_VS1 = RUN_SD * (1 - rng.exponential(size=shape) if skewed else rng.normal(size=shape))
    noise_VSN = rng.normal(0, SEED_SD, (runs, 1)) + luck_VS1 + rng.normal(0, NETWORK_SD, (len(gaps), runs, 2))
    return LEVEL + np.array(gaps)[:, None, None] + noise_VSN


def evidence_of(scores_VSN: np.ndarray, resampled_VR: np.ndarray | None = None, **fields) -> Evidence:
    """A study with these PSDS1 scores, in which NaN stands for a run that diverged."""

    def run(variant: int, seed: int, scores: list[float]) -> RunResult:
        if np.isnan(scores[0]):
            return RunResult(seed, "diverged")
        networks = []
        for kind, score in zip(("student", "teacher"), scores, strict=True):
            resampled = {} if resampled_VR is None else {"psds1": score + resampled_VR[variant]}
            networks.append(NetworkResult(kind, 1, {"psds1": score}, {}, {"psds1": score}, resampled, {}))
        return RunResult(seed, "done", (f"{variant}-{seed}",), tuple(networks))

    rows = tuple(
        Row(NAMES[variant], tuple(run(variant, seed, scores) for seed, scores in enumerate(runs)), 1, 1)
        for variant, runs in enumerate(scores_VSN.tolist())
    )
    corpus = CorpusFacts("a simulated corpus", False, (), {}, 1, 1)
    return Evidence("simulation", "Simulation", "baseline", rows, corpus, "", **fields)


def claims_with(variants: int, runs: int, skewed: bool = False) -> Callable[[np.random.Generator], bool]:
    named = NAMED if variants == len(NAMES) else {}
    return lambda rng: bool(judge(evidence_of(draw(rng, [0] * variants, runs, skewed), **named)).claims)


def claims_while_adding_runs(rng: np.random.Generator, remembered: bool = True) -> bool:
    """A finished report at 3, 6, 9 and 12 runs. A claim in any of them counts."""
    scores_VSN, looks = draw(rng, [0, 0], 12), (3, 6, 9, 12)
    return any(
        judge(evidence_of(scores_VSN[:, :runs], earlier_looks=looks[:look] if remembered else ())).claims
        for look, runs in enumerate(looks)
    )


def claims_with_divergence(rng: np.random.Generator, remembered: bool = True) -> bool:
    """The variant diverges on the seeds where it would have done worst, a third of them on average."""
    scores_VSN = draw(rng, [0, 0], 12)
    scores_VSN[1, scores_VSN[1].mean(axis=1) < LEVEL + stats.norm.ppf(1 / 3) * SD] = np.nan
    if not remembered:
        scores_VSN = scores_VSN[:, ~np.isnan(scores_VSN[1, :, 0])]
    return bool(judge(evidence_of(scores_VSN)).claims)


def claims_from_networks(rng: np.random.Generator) -> bool:
    """The mistake of testing 24 networks as if they were 24 runs."""
    baseline_SN, variant_SN = draw(rng, [0, 0], 12)
    return bool(stats.ttest_rel(variant_SN.ravel(), baseline_SN.ravel()).pvalue < 0.05)


def equivalent_at_the_margin(rng: np.random.Generator) -> bool:
    return judge(evidence_of(draw(rng, [0, 0.01], 24))).comparisons[0].verdict == "equivalent"


def difference_covered(rng: np.random.Generator) -> bool:
    comparison = judge(evidence_of(draw(rng, [0, SD], 5))).comparisons[0]
    return comparison.low <= SD <= comparison.high


def mean_covered(rng: np.random.Generator) -> bool:
    summary = judge(evidence_of(draw(rng, [0], 5))).summaries["baseline"]["psds1"]
    return summary.low <= LEVEL <= summary.high


def covered_on_other_clips(rng: np.random.Generator, resampling: bool = True) -> bool:
    """Each clip favours one variant by chance, on all seeds alike. Over all possible clips there is no gap."""
    clips = 100
    favour_VC = rng.normal(0, 0.04, (2, clips))
    mean_V1 = favour_VC.mean(axis=1, keepdims=True)
    resampled_VR = favour_VC[:, rng.integers(clips, size=(100, clips))].mean(axis=2) - mean_V1
    c = judge(evidence_of(draw(rng, mean_V1[:, 0], 12), resampled_VR)).comparisons[0]
    return c.clips_low <= 0 <= c.clips_high if resampling else c.low <= 0 <= c.high


def finds_one_sd(variants: int, runs: int) -> Callable[[np.random.Generator], bool]:
    named = NAMED if variants == len(NAMES) else {}
    gaps = [0, SD, 0, SD, SD, SD][:variants]
    # Without a margin, so that `equivalent` cannot take the place of `better`.
    return lambda rng: (
        judge(replace(evidence_of(draw(rng, gaps, runs), **named), margin=0)).comparisons[0].verdict == "better"
    )


FALSE_VERDICTS = {
    "2 variants, 3 runs": claims_with(2, 3),
    "2 variants, 12 runs": claims_with(2, 12),
    "2 variants, 12 skewed runs": claims_with(2, 12, skewed=True),
    "6 variants, 8 comparisons, 12 runs": claims_with(6, 12),
    "a report at 3, 6, 9 and 12 runs": claims_while_adding_runs,
    "the worst third of one side's seeds diverge": claims_with_divergence,
    "`equivalent` at a true gap of the margin": equivalent_at_the_margin,
}
COVERAGE = {
    "a variant's mean, 5 runs": mean_covered,
    "a difference, 5 runs": difference_covered,
    "the difference on other clips, by the second interval": covered_on_other_clips,
}
POWER = {
    f"{variants} variants, {runs} runs": finds_one_sd(variants, runs) for variants in (2, 6) for runs in (3, 12, 24)
}
MISTAKES = {
    "students and teachers count as separate runs": claims_from_networks,
    "earlier reports are forgotten": lambda rng: claims_while_adding_runs(rng, remembered=False),
    "diverged seeds vanish": lambda rng: claims_with_divergence(rng, remembered=False),
    "the interval over seeds is read as holding on other clips": lambda rng: not covered_on_other_clips(rng, False),
}


def rate(study: Callable[[np.random.Generator], bool], studies: int) -> float:
    rng = np.random.default_rng(0)
    return sum(study(rng) for _ in range(studies)) / studies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=10_000, help="simulated studies per line")
    studies = parser.parse_args().studies
    for heading, scenarios in {
        "False verdicts (at most 5 % is promised)": FALSE_VERDICTS,
        "Coverage of the 95 % intervals": COVERAGE,
        "Power at a true gap of one standard deviation": POWER,
        "False verdicts after the usual mistakes, for contrast": MISTAKES,
    }.items():
        print(heading)
        for name, study in scenarios.items():
            share = rate(study, studies)
            print(f"  {name:<60}{100 * share:5.1f} % ± {196 * np.sqrt(share * (1 - share) / studies):.1f}", flush=True)


if __name__ == "__main__":
    main()
