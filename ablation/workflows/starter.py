"""A first study file for a new user, with the schema that their editor completes it from."""

import json
from pathlib import Path

from ablation.errors import InputError
from ablation.study.files import SHIPPED, SUFFIXES
from ablation.workflows.schema import study_schema

STARTER = SHIPPED / "templates" / "starter.yaml"


def write_starter(name: str) -> Path:
    path = Path(name if name.endswith(SUFFIXES) else f"{name}.yaml")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(STARTER.read_bytes())
    except FileExistsError:
        raise InputError(f"{path} exists already. Choose another name.") from None
    schema = path.with_name("study.schema.json")
    if not schema.exists():
        schema.write_text(json.dumps(study_schema(), indent=1) + "\n", encoding="utf-8")
    return path
