"""Driving Chromium and Firefox as a reader would. In neither does any name resolve, so nothing leaves the machine."""

import base64
import os
import shutil
from contextlib import suppress

from selenium import webdriver
from selenium.common import TimeoutException, WebDriverException
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait
from support import ROOT, run

# A name for loopback that a browser does not trust, as it would not trust another machine over plain HTTP.
UNTRUSTED = "archive.test"
# Another, for the origin on which archived scripts run.
FOR_SCRIPTS = "replay.test"


def chromium(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    rules = "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    for flag in (
        "--headless",
        "--disable-quic",
        "--disable-background-networking",
        "--no-proxy-server",
        "--ignore-certificate-errors",
        rules,
        *as_root,
    ):
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("-headless")
    options.accept_insecure_certs = True
    for name, value in {
        "network.dns.disabled": True,
        "network.dns.localDomains": f"{UNTRUSTED},{FOR_SCRIPTS}",
        "network.proxy.type": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
    }.items():
        options.set_preference(name, value)
    return webdriver.Firefox(
        options, webdriver.FirefoxService(str(ROOT / "target/geckodriver/bin/geckodriver"))
    )


class Browser:
    """An element is named by CSS selectors with ` >> ` between them, where each but the last is a frame."""

    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads

    def open(self, url):
        self.driver.get(url)

    def resize(self, width):
        self.driver.set_window_size(width, 800)

    def all(self, path, by=By.CSS_SELECTOR):
        *frames, last = path.split(" >> ")
        self.driver.switch_to.default_content()
        for frame in frames:
            self.driver.switch_to.frame(self.driver.find_element(By.CSS_SELECTOR, frame))
        return self.driver.find_elements(by, last)

    def until(self, work):
        return WebDriverWait(self.driver, 20, 0.05, [WebDriverException, IndexError]).until(lambda _: work())

    def expect(self, work, wanted):
        with suppress(TimeoutException):
            self.until(lambda: work() == wanted)
            return
        assert work() == wanted

    def find(self, path):
        return self.until(lambda: self.all(path)[0])

    def text(self, path):
        return self.all(path)[0].text

    def shows(self, path, part):
        self.expect(lambda: part if part in (text := self.text(path)) else text, part)

    def value(self, path, expression):
        """A JavaScript expression, in which the element is `it`."""
        element = self.all(path)[0]
        return self.driver.execute_script(f"const it = arguments[0]; return {expression}", element)

    def has(self, path, expression, wanted):
        self.expect(lambda: self.value(path, expression), wanted)

    def has_color(self, path, color):
        self.has(path, "getComputedStyle(it).color", color)

    def follow(self, link):
        """Clicks the link with this text, which may follow frames as a selector does."""
        self.until(lambda: self.all(link, By.PARTIAL_LINK_TEXT)[0]).click()

    def sign_in(self, name, password):
        self.find("[name=name]").send_keys(name)
        self.find("[name=password]").send_keys(password, Keys.ENTER)

    def printed(self, folder):
        """The text of the sheets that printing gives."""
        self.driver.switch_to.default_content()
        (folder / "printed.pdf").write_bytes(base64.b64decode(self.driver.print_page()))
        return run("pdftotext", folder / "printed.pdf", "-")

    def photograph(self, name):
        """Saves a screenshot, if SCREENSHOTS names a folder for them."""
        if "SCREENSHOTS" in os.environ:
            self.driver.save_screenshot(f"{os.environ['SCREENSHOTS']}/{name}-{self.driver.name}.png")

    def is_at(self, end):
        self.expect(lambda: self.driver.current_url[-len(end) :], end)

    def downloaded(self, name):
        file = self.downloads / name
        self.until(lambda: file.exists() and file.stat().st_size and len(list(self.downloads.iterdir())) == 1)
        content = file.read_bytes()
        file.unlink()
        return content
