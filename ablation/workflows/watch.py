"""Follows an engine's jobs, and estimates how long they will still take."""

from collections.abc import Sequence

from ablation.runs.folder import Progress
from ablation.runs.job import Job
from ablation.scheduling.engine import Ended, Engine, Notice
from ablation.workflows.observer import Activity, Observer, Standing

POLL_SECONDS = 1.0


class Watch:
    """Reads only the active runs' heartbeats, so a tick costs the same for 10 runs and for 10,000."""

    def __init__(self, engine: Engine, observer: Observer, total: int, settled: int = 0) -> None:
        self.engine, self.observer, self.total, self.ended = engine, observer, total, settled
        self.seconds = self.steps = 0.0  # of the runs that have ended here
        self.run_steps = 0.0

    def submit(self, jobs: Sequence[Job]) -> None:
        if jobs:
            self.run_steps = sum(job.steps for job in jobs) / len(jobs)
            self.engine.submit(jobs)

    def tick(self) -> list[Ended]:
        ended = []
        for event in self.engine.poll(POLL_SECONDS):
            if isinstance(event, Notice):
                self.observer.note(event.text)
            else:
                ended.append(event)
                self._count(event)
        self.observer.training(self._standing())
        return ended

    def _count(self, event: Ended) -> None:
        self.ended += 1
        folder = event.job.folder
        for warning in folder.warnings():
            self.observer.note(f"{event.job.label}: {warning}")
        if event.outcome == "failed":
            self.observer.note(f"{event.job.label} failed: {event.cause}\n  Its log is {folder.log}")
        elif result := folder.result():
            self.seconds, self.steps = self.seconds + result.seconds, self.steps + event.job.steps

    def _standing(self) -> Standing:
        beats: list[tuple[Job, Progress]] = [
            (job, beat) for job in self.engine.active if (beat := job.folder.progress())
        ]
        shares = sum(beat.step / beat.steps for _, beat in beats)
        seconds = self.seconds + sum(beat.seconds for _, beat in beats)
        steps = self.steps + sum(beat.step for _, beat in beats)
        left = None
        if steps:
            runs_left = max(0.0, self.total - self.ended - shares)
            longest = max((beat.seconds_left or 0 for _, beat in beats), default=0)
            left = max(longest, runs_left * self.run_steps * seconds / steps / max(1, self.engine.capacity))
        active = [
            Activity(job.label, b.step / b.steps, b.epoch, job.settings["training"]["epochs"]) for job, b in beats
        ]
        return Standing(self.ended, self.total, min(1, (self.ended + shares) / self.total), left, active)
