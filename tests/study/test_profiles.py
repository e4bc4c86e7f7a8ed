import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ablation.study.files import SHIPPED
from ablation.study.study import Outline, resolve_study

STUDIES = sorted(path.stem for path in SHIPPED.glob("*.yaml"))
SCALED = {
    "training.epochs": st.integers(1, 300),
    "training.batch.weak": st.integers(0, 30),
    "model.rnn_width": st.integers(1, 300),
    "model.channels.2": st.integers(1, 100),
    "evaluation.decoding.median": st.integers(0, 10).map(lambda n: 2 * n + 1),
    "training.teacher_decay": st.sampled_from([0, 0.5, 0.9, 0.99, 0.999, 0.9999]),
}


@pytest.mark.parametrize("profile", ["demo", "tiny"])
@pytest.mark.parametrize("name", STUDIES)
def test_shipped_variants_still_differ(name, profile):
    study = resolve_study(Outline.read(name), profile, synthesised=True)
    assert len({variant.settings.model_dump_json() for variant in study.variants}) == len(study.variants)
    assert len(study.seeds) == {"demo": 3, "tiny": 2}[profile]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data(), st.sampled_from(sorted(SCALED)), st.sampled_from(["demo", "tiny"]))
def test_any_values_that_differ_still_differ(load, data, key, profile):
    values = data.draw(st.lists(SCALED[key], min_size=2, max_size=6, unique=True))
    study = load(f"grid: {{{key}: {values}}}", profile=profile)
    assert len({variant.settings.model_dump_json() for variant in study.variants}) == len(values)


def test_the_baseline_scales_alike_whatever_stands_beside_it(load):
    alone = load("extends: nam2023", profile="demo").baseline.settings
    beside = load("grid: {model.rnn_width: [256, 255, 257]}", profile="demo").baseline.settings
    assert alone == beside


def test_the_paper_profile_changes_nothing(load):
    assert all(variant.settings == variant.unscaled for variant in load("extends: nam2023_table1").variants)


def test_leaving_variants_out_changes_none_of_the_others(load):
    text = "grid: {model.rnn_width: [256, 257, 258]}"
    assert load(text, "only=[rnn_width=258]", profile="demo").variants[-1] == load(text, profile="demo").variants[-1]
