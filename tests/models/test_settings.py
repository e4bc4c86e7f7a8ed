import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

import ablation
from ablation.models.settings import ModelSettings

RICH = {
    "padding": [2, 2, 2, 1, 1, 0, 0],
    "convolution": {"kind": "fdy", "kernels": 3},
    "norm": "ssn",
    "attention": [
        "se",
        "c2d",
        "eca",
        {"kind": "pa", "blocks": [1, 2], "patch": [4, 2], "position": "norm"},
        {"kind": "lab.gates:BandGate", "start": 2.0, "bands": [1, {"wide": True}]},
    ],
}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"attention": ["se"]}, {"attention": [{"kind": "se", "blocks": [6, 5, 4, 3, 2, 1], "reduction": 4}]}),
        ({"convolution": "fdy"}, {"convolution": {"kind": "fdy", "blocks": [2, 3, 4, 5, 6, 7], "temperature": 45}}),
        ({"norm": "ssn"}, {"norm": {"kind": "ssn", "blocks": [1, 2, 3, 4, 5, 6, 7]}}),
        ({}, {"padding": [1] * 7, "norm": {"kind": "batch"}, "convolution": "plain"}),
        ({"attention": ["pa"]}, {"attention": [{"kind": "pa", "patch": [4] * 6}]}),
        (
            {"attention": [{"kind": "pa", "blocks": [3, 1], "patch": [2, 8]}]},
            {"attention": [{"kind": "pa", "blocks": [1, 3], "patch": [8, 2]}]},
        ),
        (
            {"attention": ["se", {"kind": "eca", "position": "norm"}]},
            {"attention": [{"kind": "eca", "position": "norm"}, "se"]},
        ),
        ({"norm": {"kind": "a:B", "x": 1, "y": 2}}, {"norm": {"y": 2, "x": 1, "kind": "a:B"}}),
    ],
)
def test_the_same_meaning_dumps_the_same(one, other):
    assert ModelSettings(**one).model_dump_json() == ModelSettings(**other).model_dump_json()


def test_order_at_one_position_is_kept():
    assert ModelSettings(attention=["se", "tfwse"]) != ModelSettings(attention=["tfwse", "se"])


def test_a_dump_round_trips_and_fits_the_schema():
    settings, schema = ModelSettings(**RICH), ModelSettings.model_json_schema()
    dump = settings.model_dump(mode="json")
    assert ModelSettings(**dump) == settings
    assert dump["attention"][-1]["bands"] == [1, {"wide": True}]
    jsonschema.validate(RICH, schema)
    jsonschema.validate(dump, schema)


@pytest.mark.parametrize("wrong", [{"norm": "sn"}, {"attention": [{"kind": "se", "reductoin": 2}]}])
def test_the_schema_refuses_misspellings(wrong):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(wrong, ModelSettings.model_json_schema())


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"attention": ["tfwes"]}, 'Did you mean "tfwse"'),
        ({"norm": {"groups": 2}}, "Name the norm module by its kind"),
        ({"norm": "my gate.py:Gate"}, '"module:Class"'),
        ({"attention": "se"}, r"Write a list, as \[se\]"),
        ({"attention": [{"kind": "se", "blocks": [8]}]}, "names block 8, but the blocks are 1 to 7"),
        ({"attention": [{"kind": "se", "blocks": [0]}]}, "greater than or equal to 1"),
        ({"attention": [{"kind": "se", "blocks": [2, 2]}]}, "names a block twice"),
        ({"attention": [{"kind": "pa", "patch": [4] * 7}]}, "7 patch sizes for the 6 blocks"),
        ({"attention": [{"kind": "eca", "kernel": 4}]}, "use 3 or 5"),
        ({"channels": [8], "pooling": [[1, 1]], "attention": ["se"]}, "in no block"),
        ({"channels": [8, 8]}, '"pooling" has 7 entries'),
        ({"padding": [1, 1]}, '"padding" has 2 entries'),
        ({"dropout": 1}, "less than 1"),
    ],
)
def test_wrong_settings_name_their_cause(wrong, message):
    with pytest.raises(ValueError, match=message):
        ModelSettings(**wrong)


def test_derived_facts():
    assert ModelSettings().time_pooling == 4
    assert ModelSettings().user_modules() == ()
    assert ModelSettings(**RICH).user_modules() == ("lab.gates:BandGate",)


def test_a_run_depends_only_on_the_modules_that_it_uses():
    added = set(ModelSettings(attention=["eca"]).source_files()) - set(ModelSettings().source_files())
    assert added == {"models/attention/eca.py", "models/attention/reweighting.py", "models/fast/attention.py"}


def test_every_file_of_the_network_is_some_models_source():
    package = Path(ablation.__file__).parent
    present = {str(file.relative_to(package)) for file in package.glob("models/**/*.py") if file.stem != "__init__"}
    listed = {*ModelSettings(**RICH).source_files(), *ModelSettings(norm="group").source_files()}
    assert listed == present - {"models/settings.py", "models/specs.py", "models/cost.py"}


def test_settings_load_without_torch():
    code = "import sys, ablation.models.settings, ablation.models.shape; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
