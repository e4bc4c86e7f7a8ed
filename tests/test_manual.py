"""The manual's study files and commands, as a reader would type them, in the tiny profile."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from ablation.data.demo import write_bank
from ablation.study.study import Outline, resolve_study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_A_STUDY = {"run", "plan", "status", "logs", "report", "tune", "confirm", "predict", "export", "bench", "cancel"}
# These wait for a user or need a server. Each has a test of its own, against the real thing.
NOT_HERE = re.compile(
    r"\bui\b|--engine slurm|MLFLOW_TRACKING_URI|^make (install|test|bench)|^(git|cd|pip|source|python) "
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = (line.split(" #")[0].strip() for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line) for line in lines if line and not NOT_HERE.search(line)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_a_pages_files_and_commands_work(project, page):
    (project.folder / "DESED").symlink_to(project.corpus)
    if page.name in ("mlflow.md", "prediction.md"):  # these pages start from a study that has run
        project.ablation("run", "joint_se", "--profile", "tiny", "--data", "DESED")
    audio, labels = (project.corpus / kind / "validation" for kind in ("audio", "metadata"))
    shutil.copytree(audio / "validation", project.folder / "recordings")
    shutil.copy(next((audio / "validation").iterdir()), project.folder / "street.flac")
    for name, source in (("validation.tsv", 0), ("validation_durations.tsv", 0), ("PREDICTIONS", "validation.tsv")):
        shutil.copy(labels / (source or name), project.folder / name)
    write_bank(project.folder / "sounds", ("Alarm", "Knock"), 5)

    studies = []
    for number, text in enumerate(blocks(page, "yaml") + blocks(page, "python")):
        named = re.match(r"# (\S+\.(?:yaml|py))\n", text)
        if named or (re.search(r"^(extends|resources):", text, re.MULTILINE)):
            path = project.write(named[1] if named else f"{number}.yaml", text)
            studies += [path] if path.suffix == ".yaml" else []
    for path in studies:
        assert resolve_study(Outline.read(path), "paper").variants
        project.ablation("plan", path, "--profile", "tiny")

    for program, *words in commands(page):
        if program == "make":
            options = dict(word.split("=") for word in words[1:])
            words = [{"study": "run"}.get(words[0], words[0]), options.pop("NAME")]
            words += [f"--{key.lower()}={value}" for key, value in options.items()]
        if program == "optuna":
            assert (project.folder / words[-1].removeprefix("sqlite:///")).exists()
            continue
        if words[0] in WITH_A_STUDY and not (project.folder / words[1] / "network.json").exists():
            words += ["--profile", "tiny"]
        project.ablation(*words, *(["--clips", "20"] if words[:2] == ["data", "mix"] else []))
