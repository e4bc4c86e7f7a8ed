"""Progress and notes, on standard error: live bars in a terminal, and a line now and then in a log."""

import time
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from ablation.workflows.observer import Observer, Standing

LOG_SECONDS = 30.0
MOST_BARS = 16


def console(*, stderr: bool = False) -> Console:
    """Users' names stay text, and a log file gets no line breaks that it did not ask for."""
    plain = Console(stderr=stderr)
    width = None if plain.is_terminal else 200
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{minutes} min" if not hours else f"{hours} h {minutes:02} min" if hours < 48 else f"{hours / 24:.1f} days"


class Terminal(Observer):
    def __init__(self) -> None:
        self.console = console(stderr=True)
        self.live = Live(console=self.console, transient=True, auto_refresh=False, redirect_stdout=False)
        self.shown = time.monotonic()
        self.subject: object = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.live.stop()

    def note(self, text: str) -> None:
        self.console.print(text, soft_wrap=True)

    def progress(self, task: str, done: int, total: int) -> None:
        # In a log, a task that ends before the next line is due gets none.
        self._show(None, [(task, done / max(total, 1), f"{done:,} of {total:,}" if total > 1 else "")], done == total)

    def training(self, standing: Standing) -> None:
        left = "" if standing.seconds_left is None else f", about {duration(standing.seconds_left)} left"
        finished = standing.ended == standing.total
        bars = [
            ("Training", standing.share, f"{standing.ended} of {standing.total} runs ended{'' if finished else left}")
        ]
        bars += [(f"  {run.label}", run.share, f"epoch {run.epoch} of {run.epochs}") for run in standing.active]
        self._show(standing.ended, bars[:MOST_BARS], False)

    def _show(self, subject: object, bars: list[tuple[str, float, str]], finished: bool) -> None:
        live = self.console.is_interactive
        if finished:
            self.live.stop()
        elif subject not in (None, self.subject) or time.monotonic() - self.shown > (0.1 if live else LOG_SECONDS):
            self.subject, self.shown = subject, time.monotonic()
            if live:
                grid = Table.grid(padding=(0, 2))
                for label, share, detail in bars:
                    grid.add_row(label, ProgressBar(1, share, width=30), detail)
                self.live.start()
                self.live.update(grid, refresh=True)
            else:
                self.note("; ".join(f"{label.strip()}: {detail}" if detail else label for label, _, detail in bars))
