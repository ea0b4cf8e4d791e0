"""Replay, in Chromium and in Firefox."""

import base64
import io
import json
import socket
import wave
from contextlib import contextmanager

import pytest
from browser import UNTRUSTED
from PIL import Image
from selenium.webdriver import Keys
from support import ROOT, free_port, member, record, run, serving, warcstore

BAR = "#warcstore-banner"
SITE = "http://example.org/"
GIF = base64.b64decode("R0lGODlhAQABAIAAAP8AAAAAACH5BAAAAAAALAAAAAABAAEAAAICRAEAOw==")
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="9">{}</svg>'


def page(path, text, date="2020", **options):
    return record(SITE + path, date, text.encode() if isinstance(text, str) else text, **options)


def posted(path, sent, kind, answer, **options):
    request = f"POST /{path} HTTP/1.1\r\nContent-Type: {kind}\r\nContent-Length: {len(sent)}\r\n\r\n{sent}"
    return member("request", SITE + path, "2020", request.encode()) + page(path, answer, **options)


def store_of(folder, *records, name="demo"):
    (folder / "a.warc.gz").write_bytes(b"".join(records))
    warcstore("ingest", folder / name, folder / "a.warc.gz")
    return folder / name


@contextmanager
def live_web():
    """A server that stands for the live web, and to which nothing may connect."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("width", [1200, 360])
def test_the_bar_says_what_each_capture_is_and_its_buttons_stay_put(tmp_path, browser, width):
    hostile = "<style>*{color:red!important}#warcstore-banner{display:none}</style><nav style='position:fixed;top:0'>Menu</nav><!--"
    name = "a-collection-with-a-name-that-goes-on-and-on-and-on"
    timeline = [
        (page("", hostile, "2001"), "page", "iframe >> nav", "Menu"),
        (page("", "", "2002", status="302 Found\r\nLocation: /new"), "redirect 302", "main", f"{SITE}new"),
        (page("", "Gone", "2003", status="404 No"), "error 404, page", "iframe >> body", "Gone"),
        (
            member("revisit", "http://example.org/", "2004", b"HTTP/1.1 200 OK\r\n\r\n"),
            "content missing",
            "main",
            "is missing",
        ),
        (page("", GIF, "2005", mime="image/gif"), "image/gif", "main:has(img)", ""),
        (page("", "a,b", "2006", mime="text/csv"), "text/csv", "iframe >> body", "a,b"),
        (
            page("", '{"a": 1}', "2007", mime="application/json"),
            "application/json",
            "iframe >> body",
            '"a": 1',
        ),
        (page("", "%PDF-1.4", "2008", mime="application/pdf"), "application/pdf", "main", "Open the PDF"),
        (page("", "", "2009", status="204 No"), "page", "main", "This capture is empty"),
    ]
    with serving(store_of(tmp_path, *(step[0] for step in timeline), page("new", ""), name=name)) as ours:
        browser.resize(width)
        browser.open(f"{ours}/{name}/2000/{SITE}")
        bar, frame = browser.find(BAR).rect, browser.find("iframe").rect
        assert frame["y"] == bar["height"] and browser.value("html", "it.scrollWidth <= innerWidth")
        browser.has(
            ".what b",
            "[getComputedStyle(it).color, it.scrollWidth <= it.clientWidth]",
            ["rgb(255, 255, 255)", True],
        )
        places = [step.rect for step in browser.all(".step")]
        for year, (_, kind, path, text) in enumerate(timeline, 2001):
            if year > 2001:
                browser.follow("Next")
            browser.shows(BAR, f"{year}-01-01")
            assert browser.text(".what > span") == kind
            browser.shows(path, text)
            assert [step.rect for step in browser.all(".step")] == places
        browser.open(f"{ours}/{name}/20020101/{SITE}")
        browser.is_at(f"{SITE}new")


@pytest.mark.parametrize(
    "entrance", ["127.0.0.1", UNTRUSTED, "reader:sesame@127.0.0.1", f"reader:sesame@{UNTRUSTED}"]
)
def test_frames_links_and_what_they_embed(tmp_path, browser, entrance):
    store = store_of(
        tmp_path,
        page(
            "",
            '<frameset cols="30%,*,20%"><frame name=menu src=menu><frame name=main src=welcome><frame name=lost src=lost></frameset>',
        ),
        page("menu", "<base target=main><a href=long#end>To the end</a>"),
        page(
            "welcome", "<link rel=stylesheet href=a.css><h1>Welcome</h1><img src=a.gif><a href=more>More</a>"
        ),
        page("more", "<h1>More</h1>", "2023"),
        page("long", "<p id=top style='height:3000px'></p><a id=end href=#top target=_blank>Up</a>"),
        page("a.css", "@import 'b.css';", mime="text/css"),
        page("b.css", "h1 { color: rgb(1, 2, 3) }", mime="text/html"),
        page("a.gif", GIF, mime="text/html"),
    )
    with serving(store, "--public", *(["--token", "sesame"] if "@" in entrance else [])) as ours:
        start = f"{ours}/demo/2020/{SITE}".replace("127.0.0.1", entrance)
        browser.open(start)
        browser.has_color("iframe >> [name=main] >> h1", "rgb(1, 2, 3)")
        browser.has("iframe >> [name=main] >> img", "it.naturalWidth", 1)
        browser.shows("iframe >> [name=lost] >> body", "captured")
        assert not browser.all("iframe >> [name=lost] >> a")
        browser.follow("iframe >> [name=main] >> More")
        browser.shows(BAR, "Captured 2023")

        browser.open(start)
        browser.follow("iframe >> [name=menu] >> To the end")
        browser.has("iframe >> #end", "scrollY > 1000", True)
        browser.follow("iframe >> Up")
        browser.has("iframe >> #end", "scrollY < 100", True)
        browser.shows(BAR, "Captured 2020")


def test_pictures_of_every_kind_sound_and_downloads(tmp_path, browser):
    sound = io.BytesIO()
    with wave.open(sound, "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(160_000))
    store = store_of(
        tmp_path,
        page(
            "",
            "<style>.lazy{opacity:0}</style><img class=lazy data-src=a.gif><svg><use href=sprites.svg#box /></svg>"
            "<p style='width:40px;height:9px;background:red;mask:url(mask.svg)'></p><a href=get?id=1>Tool</a>",
        ),
        page("a.gif", GIF, mime="image/gif"),
        page("sprites.svg", SVG.format('<rect id="box" width="7" height="7"/>'), mime="text/plain"),
        page("mask.svg", SVG.format('<rect width="40" height="9"/>'), mime="image/svg+xml"),
        page("a.wav", sound.getvalue(), mime="audio/wav"),
        page(
            "get?id=1",
            b"PK\3\4" + bytes(30),
            mime='application/zip\r\nContent-Disposition: attachment; filename="tool-4.zip"',
        ),
    )
    with serving(store) as ours:
        browser.open(f"{ours}/demo/2020/{SITE}")
        browser.has("iframe >> img", "[it.naturalWidth, getComputedStyle(it).opacity]", [1, "1"])
        browser.has("iframe >> use", "it.getBBox().width", 7)
        browser.expect(lambda: middle_pixel(browser.find("iframe >> p").screenshot_as_png), (255, 0, 0))
        browser.follow("iframe >> Tool")
        browser.follow("Download it")
        assert browser.downloaded("tool-4.zip").startswith(b"PK")
        browser.open(f"{ours}/demo/2020/{SITE}a.wav")
        browser.has("video", "it.seekable.length && it.seekable.end(0)", 10)


def middle_pixel(png):
    image = Image.open(io.BytesIO(png)).convert("RGB")
    return image.getpixel((image.width // 2, image.height // 2))


def test_a_form_finds_what_the_crawler_got_or_says_why_not(tmp_path, browser):
    forms = "<form action=find><input name=q></form><form method=post action=vote?poll=1><input name=for><input type=password name=pin value=7><button></button></form>"
    kind = "application/x-www-form-urlencoded"
    votes = [
        posted("vote?poll=1", f"for={fruit}", kind, f"One for {fruit}") for fruit in ("figs", "red+pears")
    ]
    with serving(store_of(tmp_path, page("", forms), page("find?q=figs", "Two figs"), *votes)) as ours:
        for name, typed, path, text in [
            ("q", "figs", "iframe >> body", "Two figs"),
            ("q", "plums", "main", "only if the crawler sent the very same one"),
            ("for", "red pears", "iframe >> body", "One for red+pears"),
            ("for", "plums", "main", "The answer to this form was not captured"),
        ]:
            browser.open(f"{ours}/demo/2020/{SITE}")
            browser.find(f"iframe >> [name={name}]").send_keys(typed, Keys.ENTER)
            browser.shows(path, text)


def test_every_link_opens_whatever_bytes_its_url_has(tmp_path, browser):
    paths = ["a/../../../../b", "c/%2e%2E/d", "e\tf", "g\\h", 'i j"<k>', "l%zz?m=%&n=ü", "o|{p}^#q", "r*"]
    with serving(
        store_of(tmp_path, *(page(path, f"<h1>{index}</h1>") for index, path in enumerate(paths)))
    ) as ours:
        browser.open(f"{ours}/demo/search")
        shown = set()
        for link in [link.get_attribute("href") for link in browser.all("td.tight a")]:
            browser.open(link)
            shown.add(browser.until(lambda: browser.text("iframe >> h1")))
            browser.follow("History")
            browser.shows("main", "1 capture,")
        assert len(shown) == len(paths)


def test_a_page_reaches_nothing_outside_the_archive(tmp_path, browser):
    with live_web() as live:
        frame = f'<iframe xmlns="http://www.w3.org/1999/xhtml" src="{live}"></iframe>'
        text = (
            f"<title>quiet</title><meta http-equiv=refresh content='0;url={live}'><link rel=stylesheet href={live}>"
            f"<link rel=prefetch href={live}><script>document.title = 'ran'; location = '{live}'</script>"
            f"<img src={live} onerror=\"document.title = 'ran'\"><object data={live}></object>"
            f"<p style='background: image-set(\"{live}\" 1x)'>text<noscript><a href={live}>away</a></noscript>"
        )
        more = (
            f"<svg height=30><a href=a><set attributeName=href to={live} /><rect width=99 height=30 /></a></svg>"
            f"<table><tbody background={live}><tr><td><form><button formaction={live}>Go</button></form></table>"
            f"{frame}<iframe srcdoc='{frame}'></iframe><iframe src=svg></iframe><iframe src=xml></iframe>"
        )
        store = store_of(
            tmp_path,
            page("", text, mime="text/html\r\nSet-Cookie: a=b"),
            page("more", more),
            page(
                "svg",
                SVG.format(f'<foreignObject width="9" height="9">{frame}</foreignObject>'),
                mime="image/svg+xml",
            ),
            page("xml", f"<feed>{frame}</feed>", mime="application/xml"),
        )
        with serving(store) as ours:
            for modifier, path in ("id_", "html"), ("", "iframe >> html"):
                browser.open(f"{ours}/demo/2020{modifier}/{SITE}")
                browser.has(path, "document.title", "quiet")
            assert browser.driver.get_cookies() == []
            for path, element in ("", "noscript a"), ("more", "rect"), ("more", "button"):
                browser.open(f"{ours}/demo/2020/{SITE}{path}")
                browser.find(f"iframe >> {element}").click()
                browser.shows("main", "This URL was not captured")
            browser.open(f"{ours}/demo/2020/{SITE}svg")
            browser.has("img", "it.naturalWidth", 40)
            browser.open(f"{ours}/demo/2020/{SITE}xml")
            browser.shows("iframe >> body", "<feed><iframe")


APP = """<h1>Loading</h1><p></p><a href=next>Onward</a><form method=post action=last><button name=a value=1>Send</button></form><script>
const json = (...request) => fetch(...request).then((answer) => answer.json());
const post = (page) => json("/api", {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify({page, q: "a b"})});
Promise.all([post(2), json("/weather?city=1&_=" + Date.now())]).then((words) => document.querySelector("h1").textContent = words.join(" "));
json("/private").then(() => "reached", () => "refused").then((outcome) => document.querySelector("p").textContent = outcome);
</script>"""


@pytest.mark.parametrize("user", [None, "ada"])
def test_a_page_builds_itself_with_its_scripts(tmp_path, browser, user):
    kind = "application/json"
    answers = [
        posted("api", json.dumps({"page": n, "q": "a b"}), kind, f'"page {n}"', mime=kind) for n in (1, 2, 3)
    ]
    store = store_of(
        tmp_path,
        page("", APP),
        *answers,
        page("weather?city=1&_=1577836800000", '"sunny"', mime=kind),
        page("weather?city=2&_=1577836800000", '"wet"', mime=kind),
        posted("last", "a=1", "application/x-www-form-urlencoded", "<h1>Sent</h1>"),
        page("private", "1", mime=kind),
        page("next", "", status="301 Moved\r\nLocation: /last"),
        page("last", "<script>document.write('<h1>Written</h1>')</script>", "2021"),
    )
    warcstore("rules", store, "add", "block", f"{SITE}private")
    warcstore("rules", store, "add", "allow", f"{SITE}private", "--user", "ada")
    run("htpasswd", "-Bbc", tmp_path / "users", "ada", "sesame")
    options = [
        "--users",
        tmp_path / "users",
        "--wabac",
        ROOT / "target/wabac/sw.js",
        "--wabac-listen",
        f"127.0.0.1:{free_port()}",
    ]
    with serving(store, *options) as ours, live_web() as live:
        if user:
            browser.open(f"{ours}/?sign-in=1")
            browser.sign_in("ada", "sesame")
            browser.shows("header", "Signed in as ada")
        browser.open(f"{ours}/demo/2020/{SITE}")
        browser.shows("iframe >> h1", "Loading")
        browser.follow("Run scripts")
        browser.shows("iframe >> iframe >> h1", "page 2 sunny")
        browser.shows("iframe >> iframe >> p", "reached" if user else "refused")

        # The page that starts the worker has no stand-ins, and an archived script can do all that it can.
        for attempt in (
            f"fetch('{ours}/demo/cdx?url=*')",
            f"fetch('{live}', {{mode: 'no-cors'}})",
            "parent.document.title",
            f"top.location = '{live}'",
        ):
            outcome = f"Promise.resolve().then(() => {attempt}).then(() => 'reached', () => 'refused')"
            assert browser.value("iframe >> body", outcome) == "refused", attempt

        browser.find("iframe >> iframe >> button").click()
        browser.shows("iframe >> iframe >> h1", "Sent")
        browser.shows(BAR, "answer to POST")
        browser.open(f"{ours}/demo/2020sc_/{SITE}")
        browser.follow("iframe >> iframe >> Onward")
        browser.shows("iframe >> iframe >> h1", "Written")
        browser.shows(BAR, "Captured 2021")
        browser.is_at(f"20210101000000sc_/{SITE}last")
        browser.follow("Stop scripts")
        browser.is_at(f"20210101000000/{SITE}last")
