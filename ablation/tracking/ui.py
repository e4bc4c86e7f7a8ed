"""The MLflow UI, for the user of this machine."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import psutil

from ablation.errors import AblationError, InputError
from ablation.runs.workdir import Workdir
from ablation.tracking.location import PRIVATE, Location
from ablation.tracking.mirror import sync

HOST = "127.0.0.1"
LIGHT = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false", "OMP_NUM_THREADS": "1"}


def serve(workdir: Workdir, port: int) -> None:
    """Bring the store up to date and serve it until Ctrl-C."""
    location = Location.configured(workdir)
    location.check()
    if location.artifacts is None:
        print(f"MLFLOW_TRACKING_URI names a server, which has a UI of its own. Open {location}")
        return
    _check_port(port)
    try:
        sync(workdir, audit=False)
    except AblationError as error:
        print(error, file=sys.stderr)
    if location.file and not location.file.exists():
        raise InputError(
            f"There is nothing to show yet: {location} does not exist. Run a study, or name its --workdir."
        )

    # The URI goes through the environment, because anyone can read a command line.
    environment = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
    environment["MLFLOW_BACKEND_STORE_URI"] = f"sqlite:///{location.file.name}" if location.file else location.uri
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", HOST, "--port", str(port), "--workers", "1"]
    command += ["--no-serve-artifacts", "--default-artifact-root", location.artifacts.as_uri()]
    print(f"Starting the MLflow UI for {location}", flush=True)
    with subprocess.Popen(
        command,
        cwd=location.file.parent if location.file else None,
        env=environment | PRIVATE | LIGHT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as server:
        _attend(server, location, port)


def _attend(server: subprocess.Popen[str], location: Location, port: int) -> None:
    """Of all that the server prints, pass on only that it is ready, or why it ended."""
    assert server.stdout is not None
    last_lines: list[str] = []
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            for line in server.stdout:
                last_lines = [*last_lines[-9:], line]
                if "Uvicorn running on" in line:
                    print(f"Open http://{HOST}:{port} (Ctrl-C stops it)", flush=True)
            if server.wait():
                raise AblationError(f"The MLflow UI ended:\n{location.redacted(''.join(last_lines))}")
    finally:
        signal.signal(signal.SIGTERM, handler)
        with suppress(psutil.NoSuchProcess):
            family = psutil.Process(server.pid).children(recursive=True) if server.poll() is None else []
            server.terminate()
            for process in family:
                process.terminate()
            for process in psutil.wait_procs(family, timeout=5)[1]:
                process.kill()


def _check_port(port: int) -> None:
    if not 0 < port < 65536:
        raise InputError(f"{port} is not a port. Choose one from 1024 to 65535.")
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another with --port."
        ) from None
