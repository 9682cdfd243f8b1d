"""The web app: the main page with its tabs, the page that an invite link opens, and their calls."""

import os
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Route

from ..annotation.copies.snapshots import Snapshots
from ..annotation.storage.store import Store
from ..annotation.study.saved_items import save_item
from ..engine.remote.budget import Budget
from .routing.gate import Gate
from .routing.manual import manual_page, manual_picture
from .routing.rates import Rates
from .runtime.engine_host import EngineHost
from .runtime.hosting import on_zero_gpu
from .runtime.jobs import GenerationJobs
from .runtime.model_queue import PLACES, ModelQueue
from .tabs.admin import admin_route
from .tabs.annotate import annotate_routes
from .tabs.page_assets import ASSETS, mount_script, read_asset

_MEDIA_TYPES = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".csv": "text/csv",
}
_PAGE_HEADERS = {
    # A Space's page on the Hub shows the app in a frame.
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'self' https://huggingface.co",
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
}
_STYLES = (
    "shared/base",
    "shared/live",
    "compare/style",
    "probe/style",
    "annotate/style",
    "admin/style",
)
_SESSIONS_KEPT = 200


class App(NamedTuple):
    """Gradio's page and its options, and the routes and gate that go in front of it."""

    page: Any
    options: dict[str, Any]
    front: dict[str, Any]


def build_app(
    store: Store,
    host: EngineHost | None,
    snapshots: Snapshots | None = None,
    budget: Budget | None = None,
) -> App:
    """Without a host there is no Compare or Probe tab, and no model is loaded."""
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # Gradio reads this as it is imported.
    jobs, rates = GenerationJobs(store, None if on_zero_gpu() else host, budget), Rates()
    routes = [*annotate_routes(jobs, rates), admin_route(jobs, rates, snapshots)]
    routes += [Route("/rate", _rating_page), Route("/page/{name:path}", _asset)]
    routes += [Route("/manual/{name}", _manual)]
    front = {"routes": routes, "middleware": [Middleware(Gate, rates)]}
    return App(_tabs(store, host, rates), _options(store.home), front)


def _tabs(store: Store, host: EngineHost | None, rates: Rates) -> Any:
    import gradio as gr

    from .tabs.compare import CompareTab
    from .tabs.probe import ProbeTab

    with gr.Blocks(title="graftlab", analytics_enabled=False) as page:
        gr.HTML(
            html_template=read_asset("shared/masthead.html"),
            js_on_load=None,
            apply_default_css=False,
        )
        with gr.Tabs():
            if host:
                shared = host, store.home, ModelQueue(), rates
                with gr.Tab("Compare"):
                    CompareTab(*shared).build(partial(save_item, store))
                with gr.Tab("Probe"):
                    ProbeTab(*shared).build()
            for name in ("annotate", "admin"):
                with gr.Tab(name.title()):
                    gr.HTML(
                        html_template=f'<div id="{name}"></div>',
                        js_on_load=mount_script(name),
                        apply_default_css=False,
                    )
    page.queue(max_size=PLACES)
    page.state_session_capacity = _SESSIONS_KEPT  # each keeps its last update
    return page


def _options(home: Path) -> dict[str, Any]:
    from gradio import themes

    # The default's weight 600 comes with almost no letters, so bold text would mix two fonts.
    font = themes.LocalFont("Source Sans Pro", weights=(400, 700))
    # White on the default's orange has too little contrast.
    fills = ("fill", "fill_dark", "fill_hover", "fill_hover_dark")
    darker = {f"button_primary_background_{fill}": "*primary_700" for fill in fills}
    return {
        "theme": themes.Default(font=[font, "system-ui", "sans-serif"]).set(**darker),
        "head": "".join(f'<link rel="stylesheet" href="page/{name}.css">' for name in _STYLES),
        "favicon_path": str(ASSETS / "shared/icon.svg"),
        "footer_links": [],
        # Each of these would show a visitor something of others', or keep what they send.
        "run_history": False,
        "enable_monitoring": False,
        "show_error": False,
        "max_file_size": 1,
        "blocked_paths": [str(home.resolve())],
        "ssr_mode": False,
        "mcp_server": False,
        "pwa": False,
    }


async def _rating_page(_: Request) -> Response:
    return HTMLResponse(read_asset("annotate/invited.html"), headers=_PAGE_HEADERS)


async def _manual(request: Request) -> Response:
    name = request.path_params["name"]
    if picture := manual_picture(name):
        return FileResponse(picture)
    page = manual_page(name, read_asset("manual/page.html"))
    if page is None:
        return Response("The manual has no such page.", 404, media_type="text/plain")
    return HTMLResponse(page, headers=_PAGE_HEADERS)


@cache
def _asset_names() -> set[str]:
    return {path.relative_to(ASSETS).as_posix() for path in ASSETS.rglob("*.*")}


async def _asset(request: Request) -> Response:
    name = request.path_params["name"]
    media_type = _MEDIA_TYPES.get(Path(name).suffix)
    if not media_type or name not in _asset_names():
        return Response(status_code=404)
    return Response(read_asset(name), headers={"Cache-Control": "no-cache"}, media_type=media_type)
