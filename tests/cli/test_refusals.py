"""Bad input gets one message and exit status 2, before anything trains."""

import resource

import pytest

LAUGHS = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{name}: &{name} [{', '.join([f'*{before}'] * 9)}]\n"
    for before, name in zip("abcdefghij", "bcdefghijk", strict=True)
)
TEN = list(range(1, 11))


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (15, 15))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["joint_s"], 'Did you mean "joint_se"?'),
        (["joint_se", "--data", "nowhere"], "nowhere"),
        (["joint_se", "--data", "."], "corpus"),
        (["joint_se", "--data", ""], "is empty"),
        (["joint_se", "--profile", "paper"], "needs a corpus"),
        (["joint_se", "--profile", "dmeo"], 'Did you mean "demo"?'),
        (["joint_se", "--engine", "slrum"], 'Did you mean "slurm"?'),
        (["joint_se", "--set", "resources.slurm.partiton=gpu"], 'Did you mean "partition"?'),
        (["joint_se", "--out", "key.yaml/report"], "is a file"),
        (["key.yaml"], 'key.yaml:2: unknown key "training.epoch". Did you mean "epochs"?'),
        (["module.yaml"], 'module.yaml:2: variant "a": there is no module "gate"'),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(project, arguments, message):
    project.write("key.yaml", "training:\n  epoch: 3\n")
    project.write("module.yaml", "variants:\n  a: {model: {attention: ['gate:Gate']}}\n")
    ran = project.ablation("run", *arguments, status=2)
    assert message in ran.stderr
    assert len(ran.stderr.splitlines()) == 1
    assert sorted(path.name for path in project.folder.iterdir()) == ["key.yaml", "module.yaml"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("#" * 300_000, "larger than the limit", id="size"),
        pytest.param("title: " + "[" * 5000 + "]" * 5000, "nests deeper", id="nesting"),
        pytest.param(LAUGHS, "aliases expanded", id="aliases"),
        pytest.param("a: &a [*a]", "nests deeper", id="circular alias"),
        pytest.param("extends: 0.yaml", "deeper than the limit of 10", id="extends"),
        pytest.param(f"grid: {{{', '.join(f'k{n}: {TEN}' for n in range(9))}}}", "12,000,000,000 runs", id="grid"),
        pytest.param("orderings: [se, tse, fwse, tfwse, c2d, pa, eca]", "60,480 runs", id="orderings"),
        pytest.param("features: {clip_seconds: 100000}", "clip_seconds", id="clip length"),
    ],
)
def test_input_past_a_limit_is_refused_in_little_time_and_memory(project, text, message):
    for n in range(20):
        project.write(f"{n}.yaml", f"extends: {n + 1}.yaml")
    project.write("big.yaml", text)
    environment = project.environment | {"OPENBLAS_NUM_THREADS": "1"}
    assert message in project.ablation("plan", "big.yaml", status=2, preexec_fn=capped, env=environment).stderr


def test_a_shape_that_cannot_work_stops_run_before_training(project):
    project.write("s.yaml", "variants:\n  a: {}\n  ssn3: {model: {norm: {kind: ssn, groups: 3}}}\n")
    assert project.ablation("plan", "s.yaml", status=2).stderr == (
        's.yaml:3: variant "ssn3": 3 groups do not divide block 1\'s 128 frequency bins. '
        "The nearest counts that fit are 2 and 4.\n"
    )
    assert "3 groups do not divide" in project.tiny("run", "s.yaml", status=2).stderr
    assert project.trainings() == {}


def test_help_imports_nothing_heavy(project):
    imports = project.ablation("--help", env=project.environment | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"torch", "numpy", "pydantic", "mlflow", "pandas"}
