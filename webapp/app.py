"""The web app: the main page with its tabs, the page that an invite link opens, and their calls."""

import os
from functools import partial
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse

from graftlab.annotation.storage.store import Store
from graftlab.annotation.study.saved_items import save_item
from graftlab.engine.host import EngineHost
from graftlab.webapp.admin import add_admin_calls
from graftlab.webapp.annotate import add_annotate_calls
from graftlab.webapp.jobs import GenerationJobs
from graftlab.webapp.page_assets import ASSETS, read_asset

_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_RATING_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'self'",
    "Cache-Control": "no-cache",
}


def build_app(store: Store, host: EngineHost | None) -> FastAPI:
    """Without a host there is no Compare or Probe tab, and no model is loaded."""
    app = FastAPI(openapi_url=None)
    jobs = GenerationJobs(store, host)
    add_annotate_calls(app, jobs)
    add_admin_calls(app, jobs)
    app.add_route("/rate", _rating_page)
    app.add_route("/page/{name}", _asset)
    return _mount_tabs(app, store, host)


def _mount_tabs(app: FastAPI, store: Store, host: EngineHost | None) -> FastAPI:
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # Gradio reads this as it is imported.
    import gradio as gr

    from graftlab.webapp.compare import CompareTab
    from graftlab.webapp.probe import ProbeTab

    with gr.Blocks(title="graftlab", analytics_enabled=False) as page, gr.Tabs():
        if host:
            with gr.Tab("Compare"):
                CompareTab(host, store.home, partial(save_item, store)).build()
            with gr.Tab("Probe"):
                ProbeTab(host, store.home).build()
        for name in ("annotate", "admin"):
            with gr.Tab(name.title()):
                gr.HTML(
                    html_template=f'<div id="{name}"></div>',
                    js_on_load=read_asset("study_tab.js"),
                    apply_default_css=False,
                )
    # The default's weight 600 comes with almost no letters, so bold text would mix two fonts.
    font = gr.themes.LocalFont("Source Sans Pro", weights=(400, 700))
    return gr.mount_gradio_app(
        app,
        page,
        "/",
        theme=gr.themes.Default(font=[font, "system-ui", "sans-serif"]),
        head='<link rel="stylesheet" href="page/study.css">',
        favicon_path=str(ASSETS / "study_icon.svg"),
        footer_links=[],
        # Each of these would show a visitor something of others', or keep what they send.
        run_history=False,
        enable_monitoring=False,
        show_error=False,
        max_file_size=1,
        blocked_paths=[str(store.home.resolve())],
        ssr_mode=False,
        mcp_server=False,
    )


async def _rating_page(_: Request) -> Response:
    return HTMLResponse(read_asset("rate.html"), headers=_RATING_PAGE_HEADERS)


async def _asset(request: Request) -> Response:
    name = request.path_params["name"]
    media_type = _MEDIA_TYPES.get(Path(name).suffix)
    if not media_type or name not in {path.name for path in ASSETS.iterdir()}:
        return Response(status_code=404)
    return Response(read_asset(name), headers={"Cache-Control": "no-cache"}, media_type=media_type)
