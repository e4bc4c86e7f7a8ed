"""The package as a stranger installs it, outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROFILE = os.environ.get("ABLATION_TEST_PROFILE", "tiny")


def wheel(folder):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT], check=True)
    return next(folder.glob("ablation-*.whl"))


def git_url(_):
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_package_runs_a_study_in_an_empty_folder(tmp_path, project, source):
    venv = tmp_path / "mon dossier é"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install = [sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "-q", "--no-deps"]
    subprocess.run([*install, source(tmp_path)], check=True)
    # The libraries are borrowed, which saves installing torch again. The checkout is not among them.
    (next(venv.glob("lib/*/site-packages")) / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    def run(program, *arguments):
        command = [venv / "bin" / program, *arguments]
        return subprocess.run(command, cwd=project.folder, env=project.environment, check=True, stdout=subprocess.PIPE)

    assert str(venv).encode() in run("python", "-c", "import ablation; print(ablation.__file__)").stdout
    run("ablation", "run", "joint_se", "--profile", PROFILE)
    assert len({network["variant"] for network in project.results(f"joint_se-{PROFILE}")["networks"]}) == 6
    assert (project.folder / f"reports/joint_se-{PROFILE}/report.pdf").read_bytes().startswith(b"%PDF")
    run("ablation", "init", "mine")
    assert b"4,537,012" in run("ablation", "plan", "mine").stdout
