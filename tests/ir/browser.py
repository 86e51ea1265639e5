"""Drives the inspection page in Chromium, with real clicks and keys."""

import os
import shutil

import pytest

CHROMIUM, CHROMEDRIVER = shutil.which("chromium"), shutil.which("chromedriver")
if not (CHROMIUM and CHROMEDRIVER):
    pytest.skip("chromium and chromedriver are not on PATH", allow_module_level=True)
webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
FLAGS += " --disable-component-update" + " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)

_FIND = "return [...document.querySelectorAll(arguments[0])].filter((x) => x.textContent === arguments[1])"
_FRAMES = """
    const view = document.getElementById("view"), origin = view.getBoundingClientRect();
    return [...document.querySelectorAll(arguments[0])].map((element) => {
      const { x, y, width, height } = element.getBoundingClientRect();
      const [left, top] = [x - origin.x, y - origin.y];
      return {
        middle: [left + width / 2 - view.clientWidth / 2, top + height / 2 - view.clientHeight / 2],
        height,
        in_view: left >= 0 && top >= 0 && left + width <= view.clientWidth && top + height <= view.clientHeight,
      };
    });
"""


class Browser:
    """It acts only as a user can. Scripts serve to read what the page shows."""

    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = CHROMIUM
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        for flag in FLAGS.split():
            options.add_argument(flag)
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(CHROMEDRIVER))

    def open(self, page, width=1200, theme="light"):
        size = {"width": width, "height": 760, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        media = {"features": [{"name": "prefers-color-scheme", "value": theme}]}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        self.driver.get(page.as_uri())

    def actions(self):
        return webdriver.ActionChains(self.driver, duration=0)

    def point_at(self, selector):
        """Unlike Selenium's own move to an element, it never scrolls."""
        script = "const x = arguments[0].getBoundingClientRect(); return [x.x + x.width / 2, x.y + x.height / 2]"
        actions = self.actions()
        actions.w3c_actions.pointer_action.move_to_location(*self.driver.execute_script(script, self.find(selector)))
        actions.w3c_actions.key_action.pause()
        return actions

    def press(self, *keys, holding=None):
        actions = self.actions()
        if holding:
            actions.key_down(holding).send_keys(*keys).key_up(holding)
        else:
            actions.send_keys(*keys)
        actions.perform()

    def search(self, text):
        """Goes to the first hit."""
        self.press(Keys.ESCAPE, "/", text, Keys.ENTER)

    def find(self, selector, text=None, number=0):
        if text is None:
            return self.driver.find_element("css selector", selector)
        return self.driver.execute_script(_FIND, selector, text)[number]

    def follow(self, text, number=0):
        self.find("#panel a", text, number).click()

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((x) => x.innerText ?? x.textContent)"
        return [" ".join(text.split()) for text in self.driver.execute_script(script, selector)]

    def text(self, selector):
        return " | ".join(self.texts(selector))

    def frames(self, selector):
        """Of each element: its `middle` from that of the view, its `height`, and whether it is wholly `in_view`."""
        return self.driver.execute_script(_FRAMES, selector)

    def style(self, selector, name):
        return self.find(selector).value_of_css_property(name)

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser")]
