"""The web page and replay, in Chromium."""

import shutil
import socket

import pytest
from playwright.sync_api import expect, sync_playwright
from support import record, run, serving, warcstore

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


def test_search_for_words_narrow_and_open_a_hit(store, tmp_path, page):
    indexed = shutil.copytree(store, tmp_path / "demo")
    warcstore("index-text", indexed)
    with serving(indexed) as ours:
        page.goto(ours)
        page.get_by_label("Words").fill("CIDER")
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_have_text("6 captures")
        expect(page.locator(".hits li")).to_have_count(3)
        expect(page.locator(".hits mark").first).to_have_text("cider")
        expect(page.locator(".trend .axis")).to_have_text("2016Year2021")

        page.get_by_role("region", name="Year").get_by_role("link", name="2016").click()
        page.get_by_role("region", name="Domain").get_by_role("link", name="example.org").click()
        expect(page.get_by_role("status")).to_have_text("3 captures")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download CSV").click()
        assert len(download.value.path().read_text().splitlines()) == 4
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        page.get_by_role("link", name="The cider press opens").click()
        expect(page).to_have_url(f"{ours}/demo/20161003093007/http://www.example.org/news/2016-10-03")
        expect(page.locator("h1")).to_have_text("The cider press opens")


def test_a_user_signs_in_and_sees_a_blocked_page_with_its_style(store, tmp_path, page):
    ruled = shutil.copytree(store, tmp_path / "demo")
    warcstore("rules", ruled, "add", "block", "*.example.org")
    warcstore("rules", ruled, "add", "allow", "*.example.org", "--user", "ada")
    run("htpasswd", "-Bbc", tmp_path / "users", "ada", "sesame")
    with serving(ruled, "--users", tmp_path / "users") as ours:
        page.goto(f"{ours}/demo/2011/http://www.example.org/")
        expect(page.get_by_text("This capture is blocked")).to_be_visible()
        # The browser gives these only when it is asked, as a user would.
        page = page.context.browser.new_page(http_credentials={"username": "ada", "password": "sesame"})
        page.goto(f"{ours}/demo/")
        page.get_by_role("link", name="Sign in").click()
        expect(page.get_by_text("Signed in as ada")).to_be_visible()
        page.goto(f"{ours}/demo/2011/http://www.example.org/")
        expect(page.locator("h1")).to_have_css("color", "rgb(155, 34, 38)")
        page.get_by_role("link", name="About").click()
        expect(page.locator("h1")).to_have_text("About the orchard")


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


@pytest.mark.parametrize("token", [None, "sesame"])
def test_frames_and_what_they_embed_show(tmp_path, page, token):
    site = {
        "": '<frameset cols="30%,*"><frame name=menu src=menu><frame name=main src=welcome></frameset>',
        "menu": "<base target=main><a href=flex>To the flex page</a>",
        "welcome": "<link rel=stylesheet href=a.css><h1>Welcome</h1><a href=more>More</a>",
        "more": "<h1>More</h1>",
        "flex": '<body style="display:flex;margin:0"><p style="flex:1">Wide</p><iframe src=more hidden></iframe>',
        "a.css": "@import 'b.css';",
        "b.css": "h1 { color: rgb(1, 2, 3) }",
    }
    types = {"a.css": "text/css", "b.css": "text/css"}
    records = (
        record(f"http://example.org/{path}", "2020", text.encode(), mime=types.get(path, "text/html"))
        for path, text in site.items()
    )
    (tmp_path / "a.warc.gz").write_bytes(b"".join(records))
    warcstore("ingest", tmp_path / "demo", tmp_path / "a.warc.gz")
    with serving(tmp_path / "demo", *(["--token", token] if token else [])) as ours:
        if token:
            page.goto(ours.replace("//", f"//reader:{token}@"))
        page.goto(f"{ours}/demo/2020/http://example.org/")
        expect(page.locator("#warcstore-banner")).to_contain_text("Captured 2020")
        menu, main = (
            page.frame_locator("iframe").frame_locator(f"[name={name}]") for name in ["menu", "main"]
        )
        expect(main.locator("h1")).to_have_css("color", "rgb(1, 2, 3)")
        main.get_by_role("link", name="More").click()
        expect((page if token else main).locator("h1")).to_have_text("More")

        page.goto(f"{ours}/demo/2020/http://example.org/")
        menu.get_by_role("link").click()
        expect(page.get_by_text("Wide")).to_be_visible()
        banner, text = (
            page.locator("#warcstore-banner").bounding_box(),
            page.get_by_text("Wide").bounding_box(),
        )
        assert text["width"] == page.viewport_size["width"] and text["y"] >= banner["height"]


def test_no_frame_or_xml_document_connects_outside_the_archive(tmp_path, page):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        live = f"http://127.0.0.1:{listener.getsockname()[1]}"
        frame = f'<iframe xmlns="http://www.w3.org/1999/xhtml" src="{live}"></iframe>'
        image = f'<foreignObject width="9" height="9">{frame}</foreignObject>'
        site = {
            "": (
                "text/html",
                f"{frame}<iframe srcdoc='{frame}'></iframe><iframe src=svg></iframe><iframe src=xml>",
            ),
            "svg": (
                "image/svg+xml",
                f'<svg xmlns="http://www.w3.org/2000/svg" width="40" height="9">{image}</svg>',
            ),
            "xml": ("application/xml", f"<feed>{frame}</feed>"),
        }
        records = (
            record(f"http://example.org/{path}", "2020", text.encode(), mime=mime)
            for path, (mime, text) in site.items()
        )
        (tmp_path / "a.warc.gz").write_bytes(b"".join(records))
        warcstore("ingest", tmp_path / "demo", tmp_path / "a.warc.gz")
        with serving(tmp_path / "demo") as ours:
            page.goto(f"{ours}/demo/2020/http://example.org/", wait_until="networkidle")
            page.goto(f"{ours}/demo/2020/http://example.org/svg", wait_until="networkidle")
            assert page.get_by_alt_text("The archived image").evaluate("image => image.naturalWidth") == 40
            page.goto(f"{ours}/demo/2020/http://example.org/xml", wait_until="networkidle")
            expect(page.locator("body")).to_contain_text("<feed><iframe")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
