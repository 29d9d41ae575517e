"""Joining a Ray cluster, or starting one that stays on this machine."""

import contextlib
import logging
import os
from collections.abc import Iterator
from typing import Any

from redbutton_data.errors import RedbuttonError

LOCAL = "local"
# Ray reads these when it is imported: loopback only, a token against other users, no telemetry.
_PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_worker_niceness": "0",  # At Ray's usual low priority, a busy machine starves its workers.
}
_LOCAL_STORE_BYTES = 512 << 20


@contextlib.contextmanager
def _without_api_server() -> Iterator[None]:
    """Even with telemetry off, it asks cloud providers' addresses where it is running.

    Ray has no option that leaves it out.
    """
    from ray._private.node import Node

    start, Node.start_api_server = Node.start_api_server, lambda *_, **__: None
    try:
        yield
    finally:
        Node.start_api_server = start


@contextlib.contextmanager
def ray_at(address: str) -> Iterator[Any]:
    """Yields the `ray` module, connected. A connection that the program already has is kept."""
    for name, value in _PRIVATE.items() if address == LOCAL else ():
        os.environ.setdefault(name, value)
    try:
        import ray
    except ImportError as error:
        raise RedbuttonError("--ray needs Ray: pip install ray") from error
    if ray.is_initialized():
        yield ray
        return
    own: dict[str, Any] = {"include_dashboard": False, "object_store_memory": _LOCAL_STORE_BYTES}
    try:
        with _without_api_server():
            options = own if address == LOCAL else {}
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except (OSError, ValueError, RuntimeError, ImportError, ray.exceptions.RayError) as error:
        raise RedbuttonError(f"cannot use Ray at {address}: {error}") from error
    try:
        yield ray
    finally:
        ray.shutdown()
