"""A rater's main path in Firefox. It needs `firefox` and `geckodriver` on the PATH.

Playwright drives only its own build of Firefox, so this speaks WebDriver.
"""

import shutil
import subprocess

import httpx
import pytest
from studying import make_study, serving, wait_until, write_lines

from graftlab.annotation.rating.crowd import set_crowd
from graftlab.annotation.rating.raters import set_link
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study.loading import load_records
from graftlab.engine.canvas.items import Item

STYLED = "{4}<style>serene</style>{4}"
ENTER = "\ue007"


class Firefox:
    def __init__(self, client):
        self.client, self.session = client, "/session"
        options = {"moz:firefoxOptions": {"args": ["-headless"]}}
        self.session += "/" + self.post("", capabilities={"alwaysMatch": options})["sessionId"]

    def post(self, path, **fields):
        reply = self.client.post(self.session + path, json=fields)
        assert reply.is_success, reply.text
        return reply.json()["value"]

    def read(self, expression):
        return self.post("/execute/sync", script=f"return {expression}", args=[])

    def wait_for(self, text):
        wait_until(lambda: text in self.read("document.body.innerText"))

    def click(self, text):
        self.wait_for(text)
        [id_] = self.post(
            "/element", using="xpath", value=f"//button[contains(., '{text}')]"
        ).values()
        self.post(f"/element/{id_}/click")

    def type(self, keys):
        presses = [{"type": way, "value": key} for key in keys for way in ("keyDown", "keyUp")]
        self.post("/actions", actions=[{"type": "key", "id": "keyboard", "actions": presses}])


@pytest.fixture
def firefox():
    if not shutil.which("geckodriver"):
        pytest.skip("no geckodriver: install it and Firefox, such as from conda-forge")
    command = ["geckodriver", "--port", "0", "--websocket-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as driver:
        try:
            address = driver.stdout.readline().split()[-1]
            with httpx.Client(base_url=f"http://{address}", timeout=120, trust_env=False) as client:
                browser = Firefox(client)
                yield browser
                client.delete(browser.session)
        finally:
            driver.terminate()
            driver.communicate()


def test_a_participant_goes_from_the_link_to_the_code(firefox, tmp_path):
    exercise = {"id": "p", "prompt": "Hi?", "canvas": "{4}", "a": "Hi.", "b": "No.", "answer": "A"}
    with serving(tmp_path) as server, Store(tmp_path) as store:
        practice = write_lines(tmp_path / "practice.jsonl", [exercise])
        make_study(store, items=[Item(key, "A poem?", STYLED) for key in "ab"], practice=practice)
        set_crowd(store, None, consent="We keep your ratings.", completion_code="C0DE")
        link = set_link(store, None, None, active=True)

        firefox.post("/url", url=f"{server.url}/rate?participant=p1#{link}")
        firefox.click("I agree")
        firefox.click("Begin")
        firefox.wait_for("Practice 1 of 1")
        firefox.type("t" + ENTER)
        firefox.click("Continue")
        for number in (1, 2):
            firefox.wait_for(f"Pair {number} of")
            firefox.type(f"12{ENTER}kl{ENTER}")
            firefox.wait_for("Save and next")
            firefox.type("lj" * 5)
            firefox.post("/refresh")
            firefox.wait_for("A 60 / 100")
            firefox.type("lj" * 5)
            firefox.click("A is better")
            firefox.type(ENTER)
        firefox.wait_for("All done")
        firefox.click("My ratings")
        firefox.wait_for("A is better · A 100 · B 0")
        firefox.post("/back")
        firefox.wait_for("All done")
        assert firefox.read("document.querySelector('input.code').value") == "C0DE"

    for rating in (ratings := load_records(tmp_path).ratings):
        totals = {"first": sum(rating.first_scores), "second": sum(rating.second_scores)}
        assert (totals[rating.choice], rating.conflict) == (100, (12, 18, 30))
    assert len(ratings) == 2
