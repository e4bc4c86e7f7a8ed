import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ablation.errors import InputError
from ablation.tracking import names
from ablation.tracking.location import Location

awkward = st.text(alphabet="./:+ 2bé\n", max_size=6) | st.text(max_size=300)


@given(awkward)
@example("")
@example("../a/./b//")
@example("犬" * 400)
@example("a" * 228 + "/" + "b" * 100)
def test_mlflow_accepts_every_key(name):
    from mlflow.utils.validation import _validate_metric, _validate_param

    _validate_metric(names.key(name), 1.0, 0, 0)
    _validate_param(names.key(name), "")


@given(st.sets(awkward, min_size=20))
@example({"a+", "a:2b:", "a_", "a/", "a/::", "a/.", "a/:2e:", "x" * 300 + "1", "x" * 300 + "2"})
def test_distinct_names_stay_distinct(texts):
    assert len({names.key(text) for text in texts}) == len(texts)


def test_ordinary_names_are_left_alone():
    assert names.key("test/student/collar_f1/Café door-bell 2.0") == "test/student/collar_f1/Café door-bell 2.0"


def test_settings_become_dotted_parameters():
    settings = {"model": {"attention": ("se",), "norm": {"kind": "ssn"}, "extra": {}}, "median": {"a.b": 1}, "x": None}
    assert names.texts(settings) == {
        "model.attention": '["se"]',
        "model.norm.kind": "ssn",
        "model.extra": "{}",
        "median": '{"a.b": 1}',
        "x": "null",
    }


def test_a_description_holds_no_markup():
    assert names.literal("![a](b) <i>") == "!&#91;a&#93;(b) &#60;i&#62;"


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("https://ann:s3cr%40t@mlflow.invalid/x", "https://mlflow.invalid/x"),
        ("postgresql://ann:s3cr@t@db.invalid:5432/runs", "postgresql://db.invalid:5432/runs"),
        ("postgresql://db.invalid/runs?user=ann&password=s3cr%40t", "postgresql://db.invalid/runs"),
        ("postgresql://db.invalid/runs?user=ann&password=s3cr@t0p", "postgresql://"),
    ],
)
def test_credentials_are_never_shown(workdir, uri, shown):
    location = Location(workdir, uri)
    assert str(location) == shown
    said = location.explain(ValueError(f"{uri} refused ann with s3cr@t0p")) + repr(location)
    assert "refused" in said
    assert "s3cr" not in said
    assert "ann " not in said


@pytest.mark.parametrize("uri", ["file:///tmp/mlruns", "./mlruns", "localhost:5000", "http://ann:12/3@mlflow.invalid"])
def test_a_uri_that_would_go_astray_is_refused(workdir, uri):
    with pytest.raises(InputError, match="MLFLOW_TRACKING_URI"):
        Location(workdir, uri).check()
