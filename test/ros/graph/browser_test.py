"""The web view in headless Chromium. Run it with `make test-browser`."""

import os
import re
import shutil
from io import BytesIO

import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from biped_adapt.ros.bringup.graph import SimOptions
from biped_adapt.ros.bringup.supervisor import Supervisor
from biped_adapt.ros.messages import topics
from test.ros.graph.watcher import Watcher

FLAGS = ["--enable-unsafe-swiftshader", "--disable-background-networking", "--disable-component-update"]


def test_the_page_shows_the_scene_and_drives_the_robot(tmp_path):
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "install Chromium, or name it in CHROMIUM"
    options = SimOptions(scenario="weak_leg", adapt="off", lockstep=True, view=True)
    with (
        Supervisor(options, {"web_view": {"port": 0}}) as graph,
        Watcher("sim", graph.require_all, also=[topics.POLICY_COMMAND]) as watcher,
        sync_playwright() as playwright,
    ):
        watcher.wait(lambda: watcher.latest, "the walk")
        watcher.wait_for_report("web_view", "url=")
        url, requests = re.search(r"url=(\S+)", watcher.report("web_view"))[1], []
        page = playwright.chromium.launch(executable_path=chromium, args=FLAGS).new_page()
        page.set_default_timeout(120_000)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        behavior, _, sending = (page.get_by_role("checkbox").nth(row) for row in range(3))

        def drive(speed):
            sending.check()
            page.locator("input.mantine-NumberInput-input").first.fill(str(speed))
            watcher.wait(lambda: abs(watcher.told().wanted[0, 0] - speed) < 1e-6, "the command")

        drive(0.4)
        scene = np.asarray(Image.open(BytesIO(page.screenshot(path=tmp_path / "view.png"))), int)[200:, :900, :3]
        assert (scene[..., 1] > scene[..., 0] + 50).sum() > 200, "the green cloud and joints"
        assert (scene[..., 0] > scene[..., 2] + 80).sum() > 200, "the amber gauge and joints"
        expect(page.locator(".uplot")).to_have_count(4)

        behavior.click()
        watcher.wait_for_report("behavior_encoder", "enabled=True")
        assert watcher.set_parameters("behavior_encoder", enabled=False).successful
        expect(behavior).not_to_be_checked(timeout=60_000)

        watcher.command = [0.1, 0.0, 0.0]
        watcher.let_pass(1.0)
        expect(page.locator("textarea").first).to_have_value(re.compile("another node"), timeout=60_000)
        watcher.command = None
        watcher.let_pass(1.0)

        drive(0.3)
        page.close()
        watcher.wait(lambda: watcher.told().wanted[0, 0] == 0, "the command to end with the page")
        assert all(request.startswith((url, "data:", "blob:")) for request in requests)
