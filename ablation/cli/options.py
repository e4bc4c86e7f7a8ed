"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Study = Annotated[str, Argument(help="A study file, or the name of a shipped study.", show_default=False)]
Data = Annotated[str | None, Option(metavar="DIR", help="The corpus. Without one, runs use a synthesised demo.")]
Profile = Annotated[str | None, Option(metavar="NAME", help="paper, demo or tiny. With a corpus, paper by default.")]
Workdir = Annotated[Path, Option(metavar="DIR", help="Where runs, the feature cache and mlflow.db lie.")]
Overrides = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The report's folder; by default under reports/.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Engine = Annotated[str, Option(metavar="local|slurm", help="Where the runs train.")]
Jobs = Annotated[int | None, Option(min=1, metavar="N", help="The most runs at once.")]
ChangedCode = Annotated[
    str | None, Option(metavar="reuse|retrain", help="What to do with runs that other code of ablation's trained.")
]
Variant = Annotated[str | None, Option(metavar="NAME", help="The variant.")]

OUTPUTS = Path("outputs")
