import math

import pytest
from scipy import stats

from benchmarks import calibration
from benchmarks.calibration import COVERAGE, FALSE_VERDICTS, MISTAKES, POWER, rate

STUDIES = 1000
# Three standard errors of a simulated rate of 5 %.
ERROR = 3 * math.sqrt(0.05 * 0.95 / STUDIES)


@pytest.mark.parametrize("scenario", FALSE_VERDICTS)
def test_at_most_one_study_in_twenty_gets_a_false_verdict(scenario):
    assert rate(FALSE_VERDICTS[scenario], STUDIES) <= 0.05 + ERROR


@pytest.mark.parametrize("scenario", COVERAGE)
def test_intervals_cover_the_truth_nineteen_times_in_twenty(scenario):
    assert rate(COVERAGE[scenario], STUDIES) == pytest.approx(0.95, abs=ERROR)


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_simulation_catches_the_usual_mistakes(mistake):
    assert rate(MISTAKES[mistake], STUDIES) > 0.05 + ERROR


def test_power_at_one_standard_deviation_is_that_of_the_paired_t_test():
    sd_of_difference = math.sqrt(2 * calibration.RUN_SD**2 + calibration.NETWORK_SD**2)
    theory = stats.nct.sf(stats.t.ppf(0.975, 11), 11, calibration.SD / sd_of_difference * math.sqrt(12))
    assert rate(POWER["2 variants, 12 runs"], STUDIES) == pytest.approx(theory, abs=0.04)
