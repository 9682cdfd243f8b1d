"""Run the app on a port, and tell the person at the terminal where it is."""

import atexit
import logging
import os
import signal
import socket
import sys
import threading
import webbrowser
from pathlib import Path

import uvicorn

from graftlab.annotation.storage.store import Store
from graftlab.engine.errors import InputError
from graftlab.engine.host import EngineHost
from graftlab.webapp.admin import SECRET_FILE, admin_secret
from graftlab.webapp.app import build_app

log = logging.getLogger(__name__)


def serve(home: Path, address: str, port: int, host: EngineHost | None, browse: bool) -> None:
    with _listen(address, port) as listener, Store(home, create=True) as store:
        app = build_app(store, host)
        if host:
            host.start()
        name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        url = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}"
        print(f"graftlab is at {url}", flush=True)
        log.info("The Admin tab's secret is in %s", home / SECRET_FILE)
        if sys.stdout.isatty():  # a terminal, never a log
            print(f"Admin secret: {admin_secret(home)}")
        if browse and _has_display():
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3)
        try:
            uvicorn.Server(config).run([listener])
        except KeyboardInterrupt:
            # Python aborts if it shuts down around a thread that is inside torch.
            atexit.register(os._exit, 128 + signal.SIGINT)
            raise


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
