"""A reader's whole visit: finding, comparing, printing, and running scripts, in Chromium and in Firefox."""

import io
import re

import pytest
from browser import FOR_SCRIPTS, UNTRUSTED
from PIL import Image
from selenium.webdriver import Keys
from support import ROOT, free_port, manuals_proxy, member, record, run, serving, warcstore
from test_browser import fits
from test_replay import BAR, SITE, page, posted, store_of

FORM = "application/x-www-form-urlencoded"
SHOWN = "iframe >> iframe >> "
LONG = "".join(f"<p>Line {number}." for number in range(300))


def png(color):
    image = io.BytesIO()
    Image.new("RGB", (120, 80), color).save(image, "PNG")
    return image.getvalue()


def with_scripts(store, *options):
    return serving(
        store, "--wabac", ROOT / "target/wabac/sw.js", "--wabac-listen", f"127.0.0.1:{free_port()}", *options
    )


def chips(browser):
    return [chip.text for chip in browser.all(".chips bdi")]


def test_filters_are_chips_and_a_facet_only_narrows(tmp_path, browser):
    months = [("a.org", "2020-03"), ("a.org", "2020-07"), ("b.org", "2020-03")]
    records = [
        record(f"http://www.{site}/{month}", month, b"<title>Plums</title>plum") for site, month in months
    ]
    with serving(store_of(tmp_path, *records)) as ours:
        browser.open(f"{ours}/demo/")
        browser.follow("www.b.org")
        browser.shows("[role=status]", "1 capture")

        browser.open(f"{ours}/demo/search?text=plum&from=2020-03&to=2020-03")
        browser.find("[aria-label=Year] a").click()
        browser.find("[aria-label=Domain] a").click()
        browser.expect(lambda: chips(browser), ["From 2020-03", "To 2020-03", "Only the domain a.org"])
        browser.photograph("chips")
        browser.find("[name=url]").send_keys("*.b.org", Keys.ENTER)
        browser.shows(".hits", "b.org")
        browser.find(".chips a").click()
        browser.expect(lambda: chips(browser), ["To 2020-03"])

        browser.resize(400)
        browser.open(f"{ours}/demo/search?text=plum")
        assert browser.find("aside").location["y"] < browser.find(".hits").location["y"] and fits(browser)
        browser.photograph("phone")
        browser.find(".facets > summary").send_keys(Keys.ENTER)
        browser.follow("b.org")
        browser.shows("[role=status]", "1 capture")


def test_each_page_of_an_empty_store_says_how_to_fill_it(tmp_path, browser):
    with serving(store_of(tmp_path, member("warcinfo", SITE, "2020", b""))) as ours:
        for path in "", "search", "search?text=plum", f"*/{SITE}":
            browser.open(f"{ours}/demo/{path}")
            browser.shows("main", "warcstore ingest")


def test_a_grid_of_pictures(tmp_path, browser):
    colors = ["red", "green", "blue", "orange", "purple"]
    shown = "".join(f"<img src={color}.png alt='A {color} kite'>" for color in colors)
    pictures = [page(f"{color}.png", png(color), mime="image/png") for color in colors]
    with serving(store_of(tmp_path, page("", f"<title>The fair</title>{shown}"), *pictures)) as ours:
        browser.open(f"{ours}/demo/search")
        browser.find("[name=images]").click()
        browser.find("[name=text]").send_keys("kites", Keys.ENTER)
        browser.has(
            ".pictures", "[...it.querySelectorAll('img')].map((image) => image.naturalWidth)", [120] * 5
        )
        browser.shows(".pictures li", "2020-01-01")
        browser.photograph("pictures")
        browser.follow("The fair")
        browser.is_at(f"/demo/20200101000000/{SITE}")


def test_any_two_captures_are_compared_word_by_word(tmp_path, browser):
    prices = {"2018": "two", "2019": "three", "2020": "four"}
    with serving(
        store_of(
            tmp_path, *(page("", f"<p>Plums cost {price} pence", year) for year, price in prices.items())
        )
    ) as ours:
        browser.open(f"{ours}/demo/*/{SITE}")
        browser.find("[name=before][value^='2020']").click()
        browser.find("[name=after][value^='2018']").click()
        browser.photograph("history")
        browser.find("#compare button").click()
        browser.expect(lambda: [mark.text for mark in browser.all(".sides mark")], ["two", "four"])
        browser.photograph("compare")
        browser.find("[name=after]").clear()
        browser.find("[name=after]").send_keys("2019-02", Keys.ENTER)
        browser.shows(".added mark", "three")


def test_a_drawing_without_a_size_shows_and_a_tiff_is_saved(tmp_path, browser):
    drawing = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 4 3"><rect width="4" height="3" fill="red"/></svg>'
    tiff = b"II*\0\x08\0\0\0" + bytes(100)
    with serving(
        store_of(
            tmp_path, page("a.svg", drawing, mime="image/svg+xml"), page("a.tif", tiff, mime="image/tiff")
        )
    ) as ours:
        browser.open(f"{ours}/demo/2020/{SITE}a.svg")
        browser.has("main img", "it.clientWidth > 300 && it.clientHeight > 200", True)
        browser.photograph("drawing")
        browser.open(f"{ours}/demo/2020/{SITE}a.tif")
        browser.follow("Download it")
        assert browser.downloaded("a.tif") == tiff


def test_a_buttons_own_method_and_action_and_the_next_answer(tmp_path, browser):
    buttons = (
        "<form action=find><input name=q value=figs><button id=a name=in value=shop formmethod=post></button></form>"
        "<form method=post action=vote?poll=1><input name=q value=figs>"
        "<button id=b formaction=vote?poll=2></button><button id=c formmethod=get formaction=find></button></form>"
    )

    def answer(sent, year):
        head = f"POST /vote?poll=2 HTTP/1.1\r\nContent-Type: {FORM}\r\nContent-Length: {len(sent)}\r\n\r\n"
        return member("request", f"{SITE}vote?poll=2", year, (head + sent).encode()) + page(
            "vote?poll=2", f"{sent} in {year}", year
        )

    answers = [answer("q=figs", "2020"), answer("q=nuts", "2021"), answer("q=figs", "2022")]
    records = [
        page("", buttons),
        posted("find", "q=figs&in=shop", FORM, "In the shop"),
        page("find?q=figs", "Got"),
        *answers,
    ]
    with serving(store_of(tmp_path, *records)) as ours:
        for button, text in ("a", "In the shop"), ("c", "Got"), ("b", "q=figs in 2020"):
            browser.open(f"{ours}/demo/2020/{SITE}")
            browser.find(f"iframe >> #{button}").click()
            browser.shows("iframe >> body", text)
        browser.follow("Next")
        browser.shows("iframe >> body", "q=figs in 2022")


@pytest.mark.parametrize("modifier", ["", "sc_"])
def test_all_of_a_long_page_is_printed_with_its_url_and_date(tmp_path, browser, modifier):
    if browser.driver.name == "firefox":
        pytest.skip("Firefox does not break a frame across sheets")
    with with_scripts(store_of(tmp_path, page("long", LONG))) as ours:
        browser.open(f"{ours}/demo/2020{modifier}/{SITE}long")
        browser.shows((SHOWN if modifier else "iframe >> ") + "body", "Line 299.")
        browser.until(lambda: "Line 299." in browser.printed(tmp_path))
        text = browser.printed(tmp_path)
    assert f"{SITE}long" in text and "2020-01-01" in text
    assert len(set(re.findall(r"Line \d+", text))) == 300


def test_with_scripts_a_visit_goes_as_it_does_without(tmp_path, browser):
    links = "".join(
        f"<a href='{path}'>To {path}</a><br>" for path in ("twin", "a.pdf", "absent", "long#end", "russian")
    )
    store = store_of(
        tmp_path,
        page("", f"<embed src=a.mid><h1>After the music</h1>{links}"),
        posted("twin", "a=1", FORM, "<h1>Posted</h1>"),
        page("twin", "<h1>Got</h1>"),
        page("a.pdf", "%PDF-1.4", mime="application/pdf"),
        page("long", f"{LONG}<p id=end>The end"),
        page("russian", "<h1>Привет</h1>".encode("koi8-r"), mime="text/html; charset=koi8-r"),
    )
    with with_scripts(store) as ours:

        def follow(path):
            browser.open("about:blank")
            browser.open(f"{ours}/demo/2020sc_/{SITE}")
            browser.shows(SHOWN + "h1", "After the music")
            browser.follow(f"{SHOWN}To {path}")

        follow("twin")
        browser.shows(SHOWN + "h1", "Got")
        browser.is_at(f"sc_/{SITE}twin")
        assert "POST" not in browser.text(BAR)
        follow("a.pdf")
        browser.shows("main", "Open the PDF by itself")
        follow("absent")
        browser.shows("main", "Captured nearby")
        follow("russian")
        browser.shows(SHOWN + "h1", "Привет")
        follow("long#end")
        browser.is_at(f"sc_/{SITE}long#end")
        browser.follow("Stop scripts")
        browser.is_at(f"0/{SITE}long#end")
        browser.follow("Run scripts")
        browser.has(SHOWN + "#end", "it.getBoundingClientRect().top < innerHeight", True)


def test_signing_in_replay_and_scripts_behind_the_manuals_proxy(tmp_path, browser):
    built = "<img src=a.png><h1>Plain</h1><script>document.querySelector('h1').textContent = 'Built'</script>"
    store = store_of(tmp_path, page("", built), page("a.png", png("red"), mime="image/png"))
    warcstore("rules", store, "add", "block", "*.example.org", "--user", "public")
    run("htpasswd", "-Bbc", tmp_path / "users", "ada", "sesame")
    port, of_scripts = free_port(), f"127.0.0.1:{free_port()}"
    scripts = [
        "--wabac",
        ROOT / "target/wabac/sw.js",
        "--wabac-listen",
        of_scripts,
        "--wabac-origin",
        f"https://{FOR_SCRIPTS}:{port}",
    ]
    with (
        serving(store, "--public", "--users", tmp_path / "users", *scripts) as ours,
        manuals_proxy(tmp_path, port, ours, f"http://{of_scripts}"),
    ):
        browser.open(f"https://{UNTRUSTED}:{port}/demo/2020/{SITE}")
        browser.follow("sign in")
        browser.sign_in("ada", "sesame")
        browser.has("iframe >> img", "it.naturalWidth", 120)
        browser.all("body")
        assert [cookie["secure"] for cookie in browser.driver.get_cookies()] == [True]
        browser.follow("Run scripts")
        browser.shows(SHOWN + "h1", "Built")
        browser.has(SHOWN + "img", "it.naturalWidth", 120)
        browser.until(lambda: browser.find(".sign-out button").click() or True)
        browser.shows("header", "Sign in")
