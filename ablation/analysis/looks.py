"""Remembers each finished report, since a verdict after adding runs is a second look at the same question."""

import time
from pathlib import Path

from ablation.files import digest, read_json, write_json
from ablation.study.plan import Plan


class Looks:
    """Filed under the baseline's training, so that renaming a study or a variant hides no look."""

    def __init__(self, plan: Plan, folder: Path) -> None:
        self.seeds = set(plan.study.seeds)
        self.rows = {own.key for own in plan.variants.values()}
        self.folder = folder / digest(plan.baseline.training)
        self.path = self.folder / f"{digest([sorted(self.seeds), sorted(self.rows)])}.json"

    def earlier(self) -> tuple[int, ...]:
        """The run counts at which one of these comparisons had a verdict before this study first had its own."""
        now = read_json(self.path)["time"] if self.path.exists() else time.time()
        counts = {
            len(look["seeds"])
            for look in map(read_json, self.folder.glob("*.json"))
            if look["time"] < now
            and len(look["seeds"]) > 1
            and self.seeds & set(look["seeds"])
            and self.seeds - set(look["seeds"])
            and len(self.rows & set(look["rows"])) > 1
        }
        return tuple(sorted(counts))

    def record(self) -> None:
        if not self.path.exists():
            write_json(self.path, {"time": time.time(), "seeds": sorted(self.seeds), "rows": sorted(self.rows)})
