from pathlib import Path

import pytest

from ablation.errors import InputError
from ablation.study.files import SHIPPED
from ablation.study.settings import Settings


def names(study):
    return [variant.name for variant in study.variants]


def attention(variant):
    return [spec.kind for spec in variant.settings.model.attention]


def test_the_nam2023_recipe_is_the_defaults_with_deseds_filter_lengths(load):
    settings = load("extends: nam2023").baseline.settings
    assert (settings.features, settings.model) == (Settings().features, Settings().model)
    assert settings.training.model_copy(update={"validation": None}) == Settings().training.model_copy(
        update={"validation": None}
    )
    lengths = [5, 11, 5, 5, 5, 67, 61, 49, 5, 17]
    assert list(settings.evaluation.decoding.class_medians.values()) == lengths
    assert list(settings.training.validation.class_medians.values()) == lengths
    assert settings.evaluation.decoding.weak_masking
    assert not settings.training.validation.weak_masking


def test_the_dcase_and_kim_recipes_follow_their_papers(load):
    dcase, kim = (load(f"extends: {name}").baseline.settings for name in ("dcase2022", "kim2022"))
    assert [name for name, on in dcase.training.augmentation if on] == ["mixup"]
    assert [name for name, on in kim.training.augmentation if on] == ["time_shift", "mixup"]
    assert [2 * width for width in dcase.model.channels] == list(kim.model.channels)
    for recipe in (dcase, kim):
        training, decoding = recipe.training, recipe.evaluation.decoding
        assert (training.augmentation.mixup.probability, training.weak_weight) == (0.5, 1)
        assert (training.scaling, training.selection, recipe.features.peak_normalise) == ("clip", "student", False)
        assert (decoding.median, decoding.class_medians, decoding.weak_masking) == (7, {}, False)
        assert training.validation == decoding


def test_settings_apply_as_recipe_study_variant_profile_set(load):
    text = """
        training: {epochs: 100, weak_weight: 0.7}
        variants: {a: , b: {training: {epochs: 400}}}
    """
    a, b = (variant.settings.training for variant in load(text).variants)
    assert (a.epochs, b.epochs, b.weak_weight, b.consistency_weight) == (100, 400, 0.7, 2)
    a, b = (v.settings.training for v in load(text, "training.batch.strong=12", profile="tiny").variants)
    assert a.epochs < b.epochs < 100
    assert (b.batch.strong, b.batch.weak) == (12, 2)


def test_a_grid_is_the_product_with_readable_names(load):
    study = load("extends: kim2022\ngrid: {model.norm.groups: [2, 4], training.learning_rate: [1e-3, 5e-4]}")
    assert names(study) == [f"groups={g}, learning_rate={r}" for g in (2, 4) for r in ("0.001", "0.0005")]
    second = study.variants[1].settings
    assert (second.model.norm.kind, second.model.norm.groups, second.training.learning_rate) == ("ssn", 2, 5e-4)


def test_orderings_placements_and_leave_one_out(load):
    study = load("orderings: [se, tfwse, eca]")
    assert len(study.variants) == 7
    assert all("+".join(attention(variant)) == variant.name for variant in study.variants[1:])

    study = load("placements: {module: se, blocks: [[1, 2, 3], 7], positions: [norm]}")
    assert names(study) == ["baseline", "se in 1-3 after norm", "se in 7 after norm"]
    assert [(s.blocks, s.position) for s in study.variants[2].settings.model.attention] == [((7,), "norm")]
    assert len(load("placements: {module: se, blocks: each}").variants) == 8

    study = load("""
        variants: {full: {model: {attention: [se, tfwse]}}}
        leave_one_out: [se, mixup, training.consistency_weight]
    """)
    assert names(study) == ["full", "without se", "without mixup", "without consistency_weight"]
    assert list(map(attention, study.variants)) == [["se", "tfwse"], ["tfwse"], ["se", "tfwse"], ["se", "tfwse"]]
    assert study.variants[2].settings.training.augmentation.mixup is None
    assert study.variants[3].settings.training.consistency_weight == 0


def test_a_new_kind_drops_the_old_kinds_settings_and_a_median_the_class_medians(load):
    study = load("""
        model: {norm: {kind: ssn, groups: 2}}
        variants:
          group: {model: {norm: {kind: group}}}
          ssn: {model: {norm: {kind: ssn, blocks: [1]}}}
          flat: {evaluation: {decoding: {class_medians: {Dr. No: 9}, median: 3}}}
    """)
    group, ssn, flat = (variant.settings for variant in study.variants)
    assert (group.model.norm.groups, ssn.model.norm.groups) == (16, 2)
    assert flat.evaluation.decoding.class_medians == {"Dr. No": 9}


def test_a_file_inherits_variants_and_loses_published_figures_that_no_longer_apply(load):
    assert len(load("extends: joint_se").published()) == 6
    study = load("extends: joint_se\nvariants: {se: {model.dropout: 0.1}, mine: {}}\nonly: [se, mine, fdy]")
    assert names(study) == ["baseline", "se", "fdy", "mine"]
    assert attention(study.variants[1]) == ["se"]
    assert list(study.published()) == ["baseline", "fdy"]
    assert study.kept(study.spec.compare) == ()
    for override in ("training.epochs=10", "runs=3", "test=public"):
        assert load("extends: joint_se", override).published() == {}
    assert load("extends: joint_se", profile="demo").published() == {}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: ("# notes\n\n---\n" + text.replace("\n", "  \n\n")).encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(load, saved):
    text = "variants:\n  no: {training: {learning_rate: 1e-3}}\n"
    text += "  1e-3: {training.augmentation.mixup: off}\n  null:\n  É: {}\n"
    study = load(saved(text + "baseline: no\n"))
    assert names(study) == ["no", "1e-3", "null", "É"]
    assert study.baseline.settings.training.learning_rate == 0.001
    assert study.variants[1].settings.training.augmentation.mixup is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("runs: 2\nvarients: {}", r's.yaml:2: unknown key "varients". Did you mean "variants"\?'),
        ("variants:\n  a:\n    model:\n      atention: [se]", r's.yaml:4: variant "a": .*Did you mean "attention"\?'),
        ("variants:\n  a:\n    modle:\n      attention: [se]", r's.yaml:3: variant "a": .*Did you mean "model"\?'),
        ("model:\n  attention:\n    - se\n    - tfwes", r's.yaml:4: .*Did you mean "tfwse"\?'),
        ("model:\n  attention:\n    - kind: se\n      reducton: 2", r's.yaml:4: .*Did you mean "reduction"\?'),
        ("runs: 2\ngrid:\n  training.lerning_rate: [1, 2]", r's.yaml:3: .*Did you mean "learning_rate"\?'),
        ("training:\n  epochs: many", r"s.yaml:2: training.epochs: should be a valid integer"),
        ("training:\n  epochs: true", r's.yaml:2: training: "epochs" takes a number'),
        ("training:\n  learning_rate: .nan", r"s.yaml:2: training.learning_rate: should be a finite number"),
        ("runs: 2\n\nruns: 3", r's.yaml:3: "runs" is given twice; the first is on line 1'),
        ("variants:\n\ta: {}", r"s.yaml:2: not valid YAML: a tab"),
        ("extends: nam2022", r's.yaml:1: .*Did you mean "nam2023"\?'),
        ("extends: s.yaml", r"s.yaml:1: .* in a circle"),
        ("variants: {a: {}}\nbaseline: b", r's.yaml:2: there is no variant "b"'),
        ("variants: {a: {}, b: {}}\ncompare:\n  - [a, b]\n  - [a, c]", r's.yaml:4: there is no variant "c"'),
        ("leave_one_out: [se]", r's.yaml:1: .*has no "se"'),
        ("leave_one_out: [frequency_mask]", r"s.yaml:1: .*not in use"),
        ("variants: {se+eca: {}}\norderings: [se, eca]", r's.yaml:2: the variant "se\+eca" is also made at s.yaml:1'),
        ("runs: 2\nensembles: {e: {variants: [baseline], seeds: 3}}", r"s.yaml:2: .*needs 3 seeds"),
        ("variants: {a: , b: {features.hop: 128}}\nensembles: {e: {variants: [a, b]}}", r"s.yaml:2: .*same frames"),
        ("baseline: ''\ngrid: {model.dropout: [0]}", r's.yaml:1: there is no variant ""'),
        ("extends: ~nobody-here/x", r"s.yaml:1: there is no recipe or file"),
        ("variants:\n  a:\n  lax: {evaluation.metrics.psds1.dtc: 0.1}", r"s.yaml:3: .*different metrics"),
        ("variants:\n\N{NO-BREAK SPACE} a: {}", r"s.yaml:2: a no-break space"),
        ("title: x\nruns:\N{NO-BREAK SPACE}3", r"s.yaml:2: a no-break space"),
        ("seeds: 2", r's.yaml:1: unknown key "seeds". Did you mean "runs"'),
        ("title: Gates: do they help?", r"s.yaml:1: .* in quotes"),
        ("- a\n- b", r"s.yaml: a study file is a mapping"),
        ("runs: !!python/object/apply:os.getpid []", r"s.yaml:1: "),
        (b"title: \xe9t\xe9", r"s.yaml: not UTF-8"),
    ],
)
def test_a_fault_is_named_with_its_line(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.attention=[se]", 'the variants "baseline" and "se" differ in model.attention'),
        ("model={convolution: plain}", '"baseline" and "fdy" differ in model.convolution'),
        ("training.epoch=3", 'Did you mean "epochs"'),
        ("rns=3", 'Did you mean "runs"'),
        ("runs=0", "greater than 0"),
        ("runs", "KEY=VALUE"),
    ],
)
def test_a_wrong_override_is_named(load, override, message):
    with pytest.raises(InputError, match=message) as raised:
        load("extends: joint_se", override)
    assert str(raised.value).startswith(f"--set {override}: ")


def test_a_fault_in_an_extended_file_names_that_file(load):
    Path("base.yaml").write_text("runs: 3\nmodel: {dropout: 2}\n")
    with pytest.raises(InputError, match=r"^base.yaml:2: model.dropout"):
        load("extends: base.yaml\nmodel: {rnn_width: 8}")


def test_an_edited_copy_of_a_shipped_study_loses_its_published_figures(load):
    for path in SHIPPED.glob("*.yaml"):
        study = load(path.read_text())
        assert study.published().keys() == (study.spec.published.figures if study.spec.published else {}).keys()
        assert load(path.read_text() + "features: {hop: 255}\n").published() == {}


def test_turning_on_an_augmentation_that_is_on_keeps_its_settings(load):
    study = load("extends: dcase2022\ngrid: {training.augmentation.mixup: [true, false]}")
    on, off = (variant.settings.training.augmentation.mixup for variant in study.variants)
    assert (on.probability, off) == (0.5, None)
