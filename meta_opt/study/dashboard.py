"""optuna-dashboard on this machine only, with each verified trial's picture and spectrum."""

import io
import threading
from pathlib import Path
from socketserver import ThreadingMixIn
from typing import Any, BinaryIO
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import optuna_dashboard
from optuna.artifacts.exceptions import ArtifactNotFound

from meta_opt.errors import InputError
from meta_opt.report.plots import rendered
from meta_opt.study.database import storage_url
from meta_opt.study.folder import open_folder
from meta_opt.study.outcome import DrawnOutcome
from meta_opt.study.results import outcome_of
from meta_opt.study.store import open_store
from meta_opt.study.trials import parse_artifact_id

HOST = "127.0.0.1"


class _DrawnArtifacts:
    """An Optuna artifact store that draws from the database on request, and keeps no files."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._drawing = threading.Lock()  # matplotlib is not thread-safe

    def open_reader(self, artifact_id: str) -> BinaryIO:
        try:
            name, number, file = parse_artifact_id(artifact_id)
            with open_store(self._url, name) as store:
                outcome = outcome_of(store)
            if not isinstance(outcome, DrawnOutcome):
                raise ArtifactNotFound(artifact_id)
            if file.endswith(".csv"):
                return io.BytesIO(outcome.table(number).encode())
            with self._drawing:
                return io.BytesIO(rendered(outcome.picture(number), "png"))
        except (ValueError, IndexError):
            raise ArtifactNotFound(artifact_id) from None

    def write(self, artifact_id: str, content_body: BinaryIO) -> None:
        raise PermissionError("a study's artifacts are drawn from its database; none can be added")

    def remove(self, artifact_id: str) -> None:
        """There is no file to remove."""


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, *args: Any, **kwargs: Any) -> None:
        """The dashboard polls every few seconds, which would flood the terminal."""


def dashboard_server(
    folder: Path | str, port: int = 8080, storage: str | None = None
) -> WSGIServer:
    """A bound server; call its `serve_forever`. Port 0 takes any free port."""
    with open_folder(Path(folder), storage):
        url = storage_url(Path(folder), storage)
    app = optuna_dashboard.wsgi(url, artifact_store=_DrawnArtifacts(url))
    try:
        return make_server(HOST, port, app, _Server, _QuietHandler)
    except OSError as error:
        raise InputError(f"port {port}: {error.strerror}; choose another with --port") from None
