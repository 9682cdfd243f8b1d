"""The pages' HTML, CSS and JavaScript, which live in `assets/`."""

from pathlib import Path

ASSETS = Path(__file__).parents[1] / "assets"


def read_asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")
