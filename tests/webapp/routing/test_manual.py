import re

from graftlab.webapp.routing.manual import CONTENTS, MANUAL, manual_page, manual_picture
from graftlab.webapp.tabs.page_assets import read_asset

TEMPLATE = read_asset("manual/page.html")


def test_every_link_of_the_manual_leads_to_a_page_and_a_heading():
    pages = {path.name: manual_page(path.name, TEMPLATE) for path in MANUAL.glob("*.md")}
    assert "<table>" in pages["canvas.md"] and "&lt;literal&gt;" in pages["canvas.md"]
    broken = []
    for name, page in pages.items():
        body = page.partition("<main>")[2]
        assert ' style="' not in body
        for target, heading in re.findall(r'<a href="(?!https?:)([^"#]*)#?([^"]*)"', body):
            found = pages.get(target or name)
            if not found or (heading and f'id="{heading}"' not in found):
                broken.append(f"{name}: {target}#{heading}")
    assert broken == []


def test_only_the_manual_s_own_pages_are_served():
    for name in ("../README.md", str(MANUAL / "canvas.md"), "compare.png", ""):
        assert manual_page(name, TEMPLATE) is None
    for name in ("../docs/compare.png", str(MANUAL / "compare.png"), "canvas.md", ""):
        assert manual_picture(name) is None


def test_each_page_lists_all_pages_in_reading_order():
    listed = re.findall(r'href="(.*?)"', manual_page("canvas.md", "$contents"))
    assert listed == [f"{page}.md" for pages in CONTENTS.values() for page in pages]
    assert sorted(listed) == sorted(path.name for path in MANUAL.glob("*.md"))
