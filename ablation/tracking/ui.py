"""The MLflow UI, for the user of this machine."""

import contextlib
import logging
import os
import socket
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from ablation.errors import AblationError, InputError
from ablation.runs.workdir import Workdir
from ablation.tracking.location import PRIVATE, Location
from ablation.tracking.mirror import sync

if TYPE_CHECKING:
    from starlette.applications import Starlette

HOST = "127.0.0.1"
LIGHT = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}

# The UI keeps these choices in the browser, and by default opens on its pages for language models, beside a chat.
FIRST_VISIT = """<script>
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = "true";
</script>"""


def serve(workdir: Workdir, port: int) -> None:
    """Bring the store up to date, then give this process over to serving it until Ctrl-C."""
    location = Location.configured(workdir)
    location.check()
    if location.artifacts is None:
        print(f"MLFLOW_TRACKING_URI names a server, which has a UI of its own. Open {location}")
        return
    with _listen(port) as listener:
        try:
            sync(workdir, audit=False)
        except AblationError as error:
            print(error, file=sys.stderr)
        if location.file and not location.file.exists():
            raise InputError(
                f"There is nothing to show yet: {location} does not exist. Run a study first, or name its --workdir."
            )
        with contextlib.chdir(location.file.parent if location.file else "."), contextlib.suppress(KeyboardInterrupt):
            app = _app(location, location.artifacts.as_uri())
            import uvicorn

            print(f"MLflow shows {location} at http://{HOST}:{port} (Ctrl-C stops it)", flush=True)
            config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=2)
            uvicorn.Server(config).run([listener])


def _listen(port: int) -> socket.socket:
    if not 0 < port < 65536:
        raise InputError(f"{port} is not a port. Choose one from 1024 to 65535.")
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"Cannot listen on port {port}: {reason}. Choose another with --port.") from None


def _app(location: Location, artifacts: str) -> "Starlette":
    """What `mlflow server` runs in each of its workers, without the processes around them."""
    uri = f"sqlite:///{location.file.name}" if location.file else location.uri
    os.environ.update(PRIVATE | LIGHT, MLFLOW_TRACKING_URI=uri)
    logging.disable()  # MLflow logs errors in ordinary use, and they may quote a database's password
    warnings.filterwarnings("ignore", message="starlette.middleware.wsgi is deprecated")  # MLflow's own affair

    import flask
    import uvicorn  # noqa: F401  # MLflow checks Host and Origin headers only where it finds a server imported
    from mlflow import server
    from mlflow.server.fastapi_app import create_fastapi_app
    from mlflow.server.handlers import initialize_backend_stores
    from starlette.responses import Response
    from starlette.routing import Mount

    os.environ.update({server.BACKEND_STORE_URI_ENV_VAR: uri, server.ARTIFACT_ROOT_ENV_VAR: artifacts})  # type: ignore[attr-defined]
    try:
        initialize_backend_stores(uri, uri, artifacts)
    except Exception as error:
        raise AblationError(f"MLflow cannot open {location}: {location.explain(error)}") from None

    @server.app.before_request
    def first_page() -> str | None:
        if flask.request.path != "/":
            return None
        page = Path(server.app.static_folder or "", "index.html").read_text(encoding="utf-8")
        return page.replace("<head>", f"<head>{FIRST_VISIT}", 1)

    app: Starlette = create_fastapi_app()
    # The chat assistant looks for language-model services, and would hand them what is on the page.
    app.router.routes.insert(0, Mount("/ajax-api/3.0/mlflow/assistant", Response(status_code=404)))
    return app
