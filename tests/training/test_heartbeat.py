import os
import subprocess
import sys
import time

import pytest

from ablation.analysis.collect import conditions
from ablation.analysis.evidence import Row, RunResult
from ablation.analysis.timing import Timing, timings
from ablation.runs.folder import Result, RunFolder
from ablation.training.heartbeat import SCHEDULER, Heartbeat


@pytest.mark.skipif(not SCHEDULER.exists(), reason="this kernel does not count waiting")
def test_the_time_of_a_run_that_had_to_share_its_core_is_not_compared(tmp_path):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    rival = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        heartbeat, until = Heartbeat(RunFolder(tmp_path), 1), time.thread_time() + 0.2
        while time.thread_time() < until:
            pass
        waited = heartbeat.waited
    finally:
        rival.kill()
        rival.wait()
        os.sched_setaffinity(0, cores)

    def run(seconds, waited):
        attempt = {"code": {}, "precision": "float32", "device": "CPU", "threads": 1, "neighbours": 0}
        return RunResult(0, "done", seconds=seconds, conditions=conditions([attempt], [Result(1, {}, 0, 0, waited)]))

    rows = [Row("a", (run(10, 0.02), run(20, waited)), 0, 0), Row("b", (run(30, waited),), 0, 0)]
    assert timings(rows)[1] == {"a": Timing(10, True), "b": Timing(30, False)}
