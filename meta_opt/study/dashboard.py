"""optuna-dashboard on this machine only, with each verified trial's picture and spectrum."""

import io
import json
import re
import threading
import warnings
from collections.abc import Iterable
from pathlib import Path
from socketserver import ThreadingMixIn
from typing import Any, BinaryIO
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import optuna
import optuna_dashboard
from optuna.artifacts.exceptions import ArtifactNotFound

from meta_opt.errors import InputError, InputWarning
from meta_opt.study.folder import open_folder
from meta_opt.study.results import outcome_of
from meta_opt.study.storage.database import storage_url
from meta_opt.study.storage.optuna_tables import OUR_STUDY
from meta_opt.study.storage.publishing import parse_artifact_id
from meta_opt.study.storage.store import open_store

HOST = "127.0.0.1"

_FOLLOWS = "these trials follow from meta-opt's own tables"
_REFUSED = (
    (
        "POST",
        r"/api/studies/(?P<study>\d+)/rename",
        f"{_FOLLOWS}, and are found by the study's name",
    ),
    ("DELETE", r"/api/studies/(?P<study>\d+)", f"{_FOLLOWS}; to delete a study, delete its folder"),
    ("POST", r"/api/trials/(?P<trial>\d+)/(tell|user-attrs)", f"{_FOLLOWS}; write a note instead"),
    (
        "POST",
        r"/api/artifacts/.*",
        "this dashboard keeps no files; put yours in the study's folder",
    ),
    ("DELETE", r"/api/artifacts/.*", "artifacts are drawn from the database, and take up no space"),
)
"""Each request's method and path, and the reason. Users may change their own Optuna studies."""
_SCRIPT_PATH = "/meta-opt.js"
_SCRIPT = b"""const plainFetch = window.fetch;
window.fetch = async (...request) => {
  const response = await plainFetch(...request);
  if (response.status === 403) alert(`Refused: ${(await response.clone().json()).reason}.`);
  return response;
};"""
"""The dashboard itself says only that a request has failed."""


class _DrawnArtifacts:
    """An Optuna artifact store that draws from the database on request, and keeps no files."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._drawing = threading.Lock()  # matplotlib is not thread-safe

    def open_reader(self, artifact_id: str) -> BinaryIO:
        try:
            name, path = parse_artifact_id(artifact_id)
            with open_store(self._url, name) as store:
                outcome = outcome_of(store)
            with self._drawing:
                return io.BytesIO(outcome.artifact(path))
        except ValueError, LookupError:
            raise ArtifactNotFound(artifact_id) from None

    def write(self, artifact_id: str, content_body: BinaryIO) -> None:
        raise PermissionError("a study's artifacts are drawn from its database; none can be added")

    def remove(self, artifact_id: str) -> None:
        """There is no file to remove."""


class _FeasibleBest(optuna.storages.RDBStorage):
    """The dashboard asks the storage for the best trial, and Optuna's ignores constraints."""

    def get_best_trial(self, study_id: int) -> optuna.trial.FrozenTrial:
        best = super().get_best_trial(study_id)
        if _is_feasible(best):
            return best
        complete = self.get_all_trials(study_id, False, [optuna.trial.TrialState.COMPLETE])
        sign = (
            -1 if optuna.study.StudyDirection.MAXIMIZE in self.get_study_directions(study_id) else 1
        )
        feasible = filter(_is_feasible, complete)
        return min(feasible, key=lambda each: sign * each.values[0], default=best)


def _is_feasible(trial: optuna.trial.FrozenTrial) -> bool:
    return all(excess <= 0 for excess in trial.constraints.values())


class _Guarded:
    """The dashboard, which refuses what would break a study of ours, and shows the reason."""

    def __init__(self, url: str, names: Iterable[str]) -> None:
        """`names` are Optuna studies of ours that may lack our mark, being of an earlier format."""
        self._storage = _FeasibleBest(url, skip_table_creation=True)
        self._names = set(names)
        self._app: WSGIApplication = optuna_dashboard.wsgi(
            self._storage, artifact_store=_DrawnArtifacts(url)
        )
        ours = [each for each in self._storage.get_all_studies() if OUR_STUDY in each.system_attrs]
        if self._names - {each.study_name for each in ours}:
            message = (
                "some trials are missing or from an earlier release; `study report` renews them"
            )
            warnings.warn(message, InputWarning, stacklevel=1)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        for method, path, reason in _REFUSED:
            found = re.fullmatch(path, environ["PATH_INFO"].rstrip("/"))
            if environ["REQUEST_METHOD"] == method and found and self._is_ours(**found.groupdict()):
                # A browser that is cut off while it still sends would not show the reason.
                environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
                start_response("403 Forbidden", [("Content-Type", "application/json")])
                return [json.dumps({"reason": reason}).encode()]
        if environ["PATH_INFO"] == _SCRIPT_PATH:
            start_response("200 OK", [("Content-Type", "text/javascript")])
            return [_SCRIPT]
        if environ["PATH_INFO"].startswith("/dashboard"):
            return self._page_with_script(environ, start_response)
        return self._app(environ, start_response)

    def _page_with_script(
        self, environ: WSGIEnvironment, start_response: StartResponse
    ) -> Iterable[bytes]:
        def without_length(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            kept = [each for each in headers if each[0].lower() != "content-length"]
            return start_response(status, kept, *error)

        # A page that the browser has cached may lack the script.
        fresh = {key: each for key, each in environ.items() if not key.startswith("HTTP_IF_")}
        body = self._app(fresh, without_length)
        page = b"".join(body)
        if hasattr(body, "close"):
            body.close()
        return [
            page.replace(b"<head>", f'<head><script src="{_SCRIPT_PATH}"></script>'.encode(), 1)
        ]

    def _is_ours(self, study: str | None = None, trial: str | None = None) -> bool:
        try:
            if trial:
                return self._storage.get_trial(int(trial)).state.is_finished()
            return study is None or (
                self._storage.get_study_name_from_id(int(study)) in self._names
                or OUR_STUDY in self._storage.get_study_system_attrs(int(study))
            )
        except KeyError:
            return False


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, *args: Any, **kwargs: Any) -> None:
        """The dashboard polls every few seconds, which would flood the terminal."""


def dashboard_server(
    folder: Path | str, port: int = 8080, storage: str | None = None
) -> WSGIServer:
    """A bound server; call its `serve_forever`. Port 0 takes any free port."""
    with open_folder(Path(folder), storage) as store:
        names = list(map(store.optuna_name, store.study().trial_kinds))
    app = _Guarded(storage_url(Path(folder), storage), names)
    try:
        return make_server(HOST, port, app, _Server, _QuietHandler)
    except OSError as error:
        raise InputError(f"port {port}: {error.strerror}; choose another with --port") from None
