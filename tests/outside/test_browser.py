"""The web page and replay, in Chromium."""

import shutil
import socket

import pytest
from playwright.sync_api import expect, sync_playwright
from support import serving, warcstore

# No name resolves, so nothing that the browser does by itself leaves the machine.
FLAGS = [
    "--disable-quic",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        yield browser.new_page()
        browser.close()


def test_search_history_replay_and_a_link(store, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with serving(store) as ours:
        page.goto(ours)
        page.get_by_label("URL, prefix or domain").fill("*.example.org")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="http://www.example.org/", exact=True).first.click()
        expect(page.locator(".timeline .changed")).to_have_count(4)

        page.get_by_role("link", name="2011-09-12 09:30:00", exact=True).click()
        expect(page.locator("#warcstore-banner")).to_contain_text("Captured 2011-09-12")
        expect(page.locator("h1")).to_have_css("color", "rgb(155, 34, 38)")
        page.wait_for_load_state()
        assert page.get_by_alt_text("An apple").evaluate("image => image.naturalWidth") > 0

        page.get_by_role("link", name="Next").click()
        expect(page.locator("h1")).to_have_css("color", "rgb(45, 106, 79)")
        page.get_by_role("link", name="The cider press opens").click()
        expect(page).to_have_url(f"{ours}/demo/20161003093000/http://www.example.org/news/2016-10-03")
        page.get_by_role("link", name="our neighbours").click()
        expect(page.get_by_text("This URL was not captured")).to_be_visible()

        page.set_viewport_size({"width": 360, "height": 700})
        for path in "", "search", "*/example.org", "capture?url=example.org&at=2008":
            page.goto(f"{ours}/demo/{path}")
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        with page.expect_download() as download:
            page.goto(f"{ours}/demo/search")
            page.get_by_role("link", name="Download CSV").click()
        assert download.value.path().read_text().startswith("urlkey,")
    assert len(requests) > 15 and all(url.startswith(ours) for url in requests)


def test_a_page_reaches_nothing_outside_the_archive(tmp_path, page):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        live = f"http://127.0.0.1:{listener.getsockname()[1]}"
        block = (
            "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nSet-Cookie: a=b\r\n\r\n<title>quiet</title>"
            f"<meta http-equiv=refresh content='0;url={live}'><link rel=stylesheet href={live}><link rel=prefetch href={live}>"
            f"<script>document.title = 'ran'; fetch('/demo/cdx?url=*'); location = '{live}'</script>"
            f"<img src={live} onerror=\"document.title = 'ran'\"><object data={live}></object>"
            f"<p style='background: image-set(\"{live}\" 1x)'>text<noscript><a href={live}>away</a></noscript>"
        )
        head = (
            "WARC/1.0\r\nWARC-Type: response\r\nWARC-Date: 2020\r\nWARC-Target-URI: http://example.org/\r\n"
        )
        (tmp_path / "a.warc").write_text(f"{head}Content-Length: {len(block)}\r\n\r\n{block}\r\n\r\n")
        warcstore("ingest", tmp_path / "demo", tmp_path / "a.warc")
        with serving(tmp_path / "demo") as ours:
            for modifier in "id_", "":
                page.goto(f"{ours}/demo/2020{modifier}/http://example.org/", wait_until="networkidle")
                assert (page.title(), page.evaluate("window.origin"), page.context.cookies()) == (
                    "quiet",
                    "null",
                    [],
                )
            page.get_by_role("link", name="away").click()
            expect(page.get_by_text("This URL was not captured")).to_be_visible()
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
