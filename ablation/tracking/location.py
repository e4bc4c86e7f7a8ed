"""Where the MLflow store is, and how to speak of it without its credentials."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from ablation.errors import AblationError, InputError
from ablation.runs.workdir import Workdir

DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
SECRET_VARIABLES = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN")
PRIVATE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # otherwise fetched from GitHub
    "MLFLOW_DISABLE_AGENT_HINT": "true",
}


@dataclass(frozen=True)
class Location:
    workdir: Workdir
    uri: str = field(repr=False)
    """Empty for the work folder's own store."""

    @classmethod
    def configured(cls, workdir: Workdir) -> "Location":
        return cls(Workdir(workdir.root.resolve()), os.environ.get("MLFLOW_TRACKING_URI", "").strip())

    @property
    def file(self) -> Path | None:
        """The database, if it is a plain SQLite file."""
        if not self.uri:
            return self.workdir.root / "mlflow.db"
        named = re.fullmatch(r"sqlite:///([^?%]+)", self.uri)
        return Path(named[1]).absolute() if named else None

    @property
    def artifacts(self) -> Path | None:
        """Where artifacts go, unless there is a server to decide that."""
        return self.workdir.root / "mlartifacts" if self.file or self.uri.startswith(DATABASES) else None

    def __str__(self) -> str:
        if self.file:
            return str(self.file)
        scheme, separator, rest = self.uri.partition("://") if "://" in self.uri else ("", "", self.uri)
        if re.search("[?;].*@", rest):
            return scheme + separator  # either side of this @ could be a password
        return scheme + separator + re.split("[?#;]", rest.rpartition("@")[2])[0]

    def check(self) -> None:
        if self.file or self.uri.startswith("databricks"):
            return
        if "://" not in self.uri or self.uri.startswith("file:"):
            raise InputError(
                "MLFLOW_TRACKING_URI names neither a server (http://HOST:PORT) nor a database (sqlite:///FILE). "
                "Correct it, or unset it to use the work folder's own store."
            )
        if self.uri.startswith("http") and re.search("[/?#].*@", self.uri.partition("://")[2]):
            # The user name would be taken for the host, and the password sent there.
            raise InputError("MLFLOW_TRACKING_URI has /, ? or # before its @. Percent-encode the password.")

    def explain(self, error: BaseException) -> str:
        """The first cause of an error, in a sentence that is safe to show."""
        if isinstance(error, AblationError):
            return str(error)
        while cause := error.__cause__ or error.__context__:
            error = cause
        words = " ".join(self.redacted(str(error)).split())
        return f"{words[:300].rstrip('.')} ({type(error).__name__})."

    def redacted(self, text: str) -> str:
        """A library's message, less every piece of the credentials that it may have quoted."""
        rest = "" if self.file else self.uri.partition("://")[2]
        credentials = rest.rpartition("@")[0]
        secrets = [credentials, *re.split("[:@/?#]", credentials), *re.findall("[?&;][^=]*=([^&;]*)", rest)]
        secrets += [os.environ.get(name, "") for name in SECRET_VARIABLES]
        spellings = {form for secret in secrets if secret for form in (secret, unquote(secret), quote(secret))}
        for spelling in sorted(spellings, key=len, reverse=True):
            text = text.replace(spelling, "***")
        return text

    def fingerprint(self) -> list[int] | None:
        """Changes when the store is written to, replaced or deleted. Only a file can tell without being asked."""
        if not (self.file and self.file.exists()) or Path(f"{self.file}-wal").exists():
            return None
        status = self.file.stat()
        with self.file.open("rb") as file:
            commits = int.from_bytes(file.read(28)[24:])  # SQLite's change counter, for clocks that are coarse
        return [status.st_ino, status.st_size, status.st_mtime_ns, commits]
