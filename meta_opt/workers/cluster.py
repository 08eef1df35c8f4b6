"""The Dask cluster, if any, that takes the place of local processes."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from meta_opt import __version__
from meta_opt.errors import InputError, MetaOptError

_CONNECT_S, _FIRST_WORKER_S = 10, 600
_client: ContextVar[Any] = ContextVar("client", default=None)


def cluster_client() -> Any:
    """The `distributed.Client` of the enclosing `on_cluster`, or None."""
    return _client.get()


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Inside this block, solver work and comparison runs go to the Dask scheduler at `address`."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask; install meta-opt with its extra [dask]") from None
    if "@" in address or not address.strip():
        raise InputError("--scheduler: expected an address such as tcp://HOST:8786")
    try:
        client = Client(address, timeout=_CONNECT_S)
    except OSError, ValueError, TypeError:
        raise InputError(f"--scheduler: no Dask scheduler answers at {address}") from None
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # a model, once to each worker
        _check_workers(client)
        token = _client.set(client)
        try:
            yield
        except Exception as error:
            if client.status == "running" and not type(error).__module__.startswith("distributed."):
                raise
            raise MetaOptError(
                f"the cluster failed ({type(error).__name__}); the same command resumes"
            ) from None
        finally:
            _client.reset(token)


def _check_workers(client: Any) -> None:
    def release() -> str:  # nested, so that a worker without meta-opt can still run it
        import importlib.util

        found = importlib.util.find_spec("meta_opt")
        return importlib.import_module("meta_opt").__version__ if found else "none"

    try:
        client.wait_for_workers(1, timeout=_FIRST_WORKER_S)
    except TimeoutError:
        raise InputError("--scheduler: the cluster has no workers; start some") from None
    for worker, found in client.run(release, on_error="ignore").items():
        if found != __version__:
            raise InputError(
                f"--scheduler: every worker needs meta-opt {__version__}, but {worker} has {found}"
            )
