"""The pages' HTML, CSS and JavaScript, which live in `assets/`."""

from pathlib import Path

ASSETS = Path(__file__).parents[1] / "assets"


def read_asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")


def mount_script(tab: str) -> str:
    """What Gradio runs for a tab: it loads the tab's module, and hands it the means to call back.

    Gradio offers an event only if its name stands in this script.
    """
    gradio = '{ props, server, startRun: (run) => trigger("start_run", run) }'
    return (
        f'import(new URL("page/{tab}/main.js", location.href)).then((page) => '
        f'page.mount(element.querySelector("#{tab}"), {gradio}));'
    )
