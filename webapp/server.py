"""Run the app on a port, and tell the person at the terminal where it is."""

import atexit
import gc
import logging
import os
import signal
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from ..annotation.copies.destinations import open_destination
from ..annotation.copies.snapshots import Snapshots
from ..annotation.storage.store import Store
from ..engine.common.errors import InputError
from ..engine.common.hardware import on_zero_gpu
from ..engine.common.interrupts import Terminated, stoppable
from ..engine.model.adapter_names import adapters_for
from .app import App, build_app
from .routing import secret
from .runtime.durability import durability
from .runtime.engine_host import EngineHost
from .runtime.hosting import on_space, satisfy_zero_gpu

# A Space is reached only through the Hub's proxies, which have private addresses.
_PRIVATE_NETWORKS = "127.0.0.1,10.0.0.0/8,172.16.0.0/12,192.168.0.0/16"

log = logging.getLogger(__name__)


def serve(
    home: Path,
    address: str,
    port: int,
    host: EngineHost | Callable[[], EngineHost | None] | None,
    browse: bool,
    snapshots_at: str | None = None,
    snapshot_minutes: float = 5,
) -> None:
    """`host` may be a function that chooses it, once snapshots have brought the adapters back."""
    try:
        with ExitStack() as stack:
            listener = stack.enter_context(_listen(address, port))
            store, snapshots = stack.enter_context(Store(home, create=True)), None
            stack.enter_context(stoppable())
            if snapshots_at:
                snapshots = Snapshots(store, open_destination(snapshots_at), snapshot_minutes)
                stack.enter_context(snapshots.kept())
            host = host() if callable(host) else host
            if not host:
                satisfy_zero_gpu()
            elif on_zero_gpu():  # only on this thread does "cuda" work without a GPU
                host.load_here(found.name for found in adapters_for(home, host.model).values())
            app = build_app(store, host, snapshots)
            if host:
                host.start()
            threading.Thread(target=_freeze_once_loaded, args=(host,), daemon=True).start()
            if (kept := durability(store, snapshots)) and not kept["safe"]:
                log.warning("%s", kept["text"])
            (_launch if on_space() else _mount)(app, listener, home, browse)
    except KeyboardInterrupt as stop:
        # Python aborts if it shuts down around a thread that is inside torch.
        atexit.register(os._exit, 0 if isinstance(stop, Terminated) else 128 + signal.SIGINT)
        raise


def _freeze_once_loaded(host: EngineHost | None) -> None:
    """A full collection of the libraries' lasting objects stalls every rater for half a second."""
    if host:
        host.settle()
    gc.freeze()


def _mount(app: App, listener: socket.socket, home: Path, browse: bool) -> None:
    from gradio import mount_gradio_app

    whole = mount_gradio_app(FastAPI(openapi_url=None, **app.front), app.page, "/", **app.options)
    address, port = listener.getsockname()[:2]
    url = _announce(address, port, home)
    if browse and _has_display():
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    config = uvicorn.Config(whole, log_level="warning", timeout_graceful_shutdown=3)
    uvicorn.Server(config).run([listener])


def _launch(app: App, listener: socket.socket, home: Path, _browse: bool) -> None:
    """By Gradio's own launch, into which ZeroGPU hooks its start."""
    address, port = listener.getsockname()[:2]
    listener.close()
    os.environ.setdefault("FORWARDED_ALLOW_IPS", _PRIVATE_NETWORKS)
    app.page.launch(
        server_name=address,
        server_port=port,
        app_kwargs=app.front,
        state_session_capacity=app.page.state_session_capacity,
        prevent_thread_lock=True,
        quiet=True,
        **app.options,
    )
    try:
        _announce(address, port, home)
        # Not join(): once a signal has cut that short, Gradio's own would no longer wait.
        while app.page.server.thread.is_alive():
            time.sleep(0.2)
    finally:
        app.page.close(verbose=False)


def _announce(address: str, port: int, home: Path) -> str:
    name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    url = f"http://{f'[{name}]' if ':' in name else name}:{port}"
    print(f"graftlab is at {url}", flush=True)
    value, place = secret.admin_secret(home)
    if place == secret.VARIABLE:
        return url
    if on_space():
        log.warning("The Admin tab is locked until you set the secret %s.", secret.VARIABLE)
    else:
        log.info("The Admin tab's secret is in %s", place)
        if sys.stdout.isatty():  # a terminal, never a log
            print(f"Admin secret: {value}")
    return url


def _listen(address: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        listener = socket.create_server((address, port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        raise InputError(
            f"Cannot listen on {address}, port {port}: {error}. Choose another --port or --host."
        ) from error
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _has_display() -> bool:
    has_window_system = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    return has_window_system or sys.platform in ("darwin", "win32")
