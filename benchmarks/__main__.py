"""Every benchmark, one after the other: `make bench`, or `make bench ONLY="training scoring"`."""

import subprocess
import sys

NAMES = ("training", "modules", "epoch", "scoring", "features", "commands", "prediction", "coordinator")

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"There is no benchmark {', '.join(sorted(unknown))}. The choices are {', '.join(NAMES)}.")
failed = False
for name in sys.argv[1:] or NAMES:
    failed |= subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode != 0
    print(flush=True)
sys.exit(failed)
