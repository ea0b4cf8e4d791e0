"""An exported site, opened from the disk in real browsers."""

from support import public, record, warcstore
from wayback import scripted

LOADED = """return [
    [...document.images].filter((image) => !image.naturalWidth).map((image) => image.src),
    [...document.querySelectorAll('[src], [href]')].map((one) => one.src || one.href).filter((url) => /^http/.test(url)),
]"""
PICTURE = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><image href="LIVE/in-svg"/></svg>'


def exported(folder, *archives):
    warcstore("export", *archives, "--format", "site", "-o", folder / "site")
    return (folder / "site/index.html").as_uri()


def test_every_kind_of_name_leads_to_its_page_and_nothing_to_the_live_web(browser, tmp_path):
    names = [
        "dir",
        "dir/page",
        "Dir/Page",
        "p?a=1",
        "p?a=2",
        "x" * 400,
        "x" * 401,
        "страница",
        "con",
        "%2E%2E%2Fup",
        "a.html/b",
        "a.html",
    ]
    with scripted(lambda _: (200, {}, b"")) as live:
        links = "".join(f'<a href="/{name}">{number}</a> ' for number, name in enumerate(names))
        front = f"""<!doctype html><link rel=stylesheet href="style?v=1"><h1>Caf\xe9</h1>{links}
            <a href=/moved>moved</a> <a href=/absent>absent</a> <a href=/p.svg>drawing</a> <img id=p srcset="/p.svg 1x">
            <img src={live.url}/i><iframe src={live.url}/f></iframe><script>fetch("{live.url}/s")</script>
            <link rel=preload as=image href={live.url}/l><p style="background:url({live.url}/b)">.</p>"""
        records = [
            (
                "",
                front.replace("страница", "%D1%81%D1%82%D1%80%D0%B0%D0%BD%D0%B8%D1%86%D0%B0").encode(
                    "latin-1"
                ),
                "200 OK",
                "text/html; charset=latin1",
            ),
            ("style?v=1", b"h1 { color: rgb(1, 2, 3) }", "200 OK", "text/css"),
            ("p.svg", PICTURE.replace(b"LIVE", live.url.encode()), "200 OK", "image/svg+xml"),
            ("moved", b"", "301 Moved\r\nLocation: /dir/page", "text/html"),
            *(
                (name, b"<h1>page %d</h1>" % number, "200 OK", "text/html")
                for number, name in enumerate(names)
            ),
        ]
        archive = tmp_path / "a.warc.gz"
        archive.write_bytes(
            b"".join(record(f"http://example.org/{name}", "2020", *rest) for name, *rest in records)
        )
        browser.open(exported(tmp_path, archive))
        browser.follow("http://example.org/")
        browser.shows("h1", "Caf\xe9")
        browser.has("h1", "getComputedStyle(it).color", "rgb(1, 2, 3)")
        browser.has("#p", "it.naturalWidth", 9)
        front_page = browser.driver.current_url
        for link, text in [
            *((str(n), f"page {n}") for n in range(len(names))),
            ("moved", "page 1"),
            ("absent", "This page is not held"),
        ]:
            browser.open(front_page)
            browser.follow(link)
            browser.expect(lambda: browser.text("h1"), text)
        browser.shows("#url", "http://example.org/absent")
        browser.open(front_page)
        browser.follow("drawing")
        browser.has("img", "it.naturalWidth", 9)
    assert not live.log
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.warc.gz", "site"]


def test_a_real_crawl_opens_whole(browser, tmp_path):
    browser.open(exported(tmp_path, public("iana.warc.gz")))
    pages = [link.get_attribute("href") for link in browser.all("a")]
    assert len(pages) > 12
    for page in pages:
        browser.open(page)
        broken, live = browser.driver.execute_script(LOADED)
        assert not live and all("not-held.html" in image for image in broken), page
    browser.open(pages[0])
    browser.has(
        "body",
        "document.styleSheets.length > 0 && getComputedStyle(it).fontFamily.includes('Open Sans')",
        True,
    )
    browser.photograph("site")
    browser.follow("Domain Names")
    browser.shows("h1", "Domain Name Services")
