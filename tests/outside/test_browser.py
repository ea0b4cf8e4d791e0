"""The web pages, in Chromium and in Firefox."""

import shutil

from selenium.webdriver import Keys
from support import ROOT, run, serving, warcstore

BAR = "#warcstore-banner"


def fits(browser):
    """Whether nothing reaches past the window's edge, and no date is broken over two lines."""
    dates = "[...it.querySelectorAll('.tight a, .tight:not(td, dd)')].every((date) => date.getClientRects().length < 2)"
    return browser.value("html", f"it.scrollWidth <= innerWidth && {dates}")


def test_search_history_replay_and_a_link(store, browser):
    with serving(store) as ours:
        browser.open(ours)
        browser.find("[name=url]").send_keys("example.org", Keys.ENTER)
        browser.follow("the whole site example.org")
        browser.is_at("url=*.example.org")
        browser.follow("http://www.example.org/")
        browser.expect(lambda: len(browser.all(".timeline .changed")), 4)

        browser.follow("2011-09-12 09:30:00")
        browser.shows(BAR, "Captured 2011-09-12")
        browser.has_color("iframe >> h1", "rgb(155, 34, 38)")
        browser.has("iframe >> [alt='An apple']", "it.naturalWidth > 0", True)
        browser.follow("Next")
        browser.has_color("iframe >> h1", "rgb(45, 106, 79)")
        browser.follow("iframe >> The cider press opens")
        browser.is_at("/demo/20161003093000/http://www.example.org/news/2016-10-03")

        browser.follow("Cite")
        browser.shows("#citation", "“The cider press opens")
        browser.find("[data-copies=link]").click()
        browser.shows("[data-copies=link]", "Copied")
        browser.open(browser.text("#link"))
        browser.shows(BAR, "2016-10-03 09:30:07")
        browser.follow("iframe >> our neighbours")
        browser.shows("main", "This URL was not captured")

        browser.resize(360)
        for path in "", "search", "*/example.org", "capture?url=example.org&at=2008", "search?text=cider":
            browser.open(f"{ours}/demo/{path}")
            assert fits(browser), path
        browser.follow("Download CSV")
        assert browser.downloaded("captures.csv").startswith(b"urlkey,")


def test_the_form_matches_its_results_and_marks_a_mistake(store, browser):
    with serving(store) as ours:
        browser.open(f"{ours}/demo/search?from=2011")
        browser.find("[name=status]").send_keys("404", Keys.ENTER)
        browser.is_at("status=404")
        browser.driver.back()
        browser.has("form", "[it.from.value, it.status.value]", ["2011", ""])
        browser.find("[name=to]").send_keys("20141", Keys.ENTER)
        browser.shows("#mistake", "is not a date")
        browser.has("[aria-invalid]", "[it.name, it === document.activeElement]", ["to", True])


def test_search_for_words_narrow_and_open_a_hit(store, tmp_path, browser):
    indexed = shutil.copytree(store, tmp_path / "demo")
    warcstore("index-text", indexed)
    with serving(indexed) as ours:
        browser.open(ours)
        browser.find("[name=text]").send_keys("CIDER", Keys.ENTER)
        browser.shows("[role=status]", "6 captures")
        assert (len(browser.all(".hits li")), browser.text(".hits mark")) == (3, "cider")
        assert browser.text(".trend .axis").split() == ["2016", "Year", "2021"]

        browser.find("[aria-label=Year] a[href*='2016']").click()
        browser.is_at("to=2016")
        browser.find("[aria-label=Domain] a").click()
        browser.is_at("domain=example.org")
        browser.shows("[role=status]", "3 captures")
        browser.follow("Download CSV")
        assert len(browser.downloaded("captures.csv").splitlines()) == 4
        browser.follow("The cider press opens")
        browser.is_at("/demo/20161003093007/http://www.example.org/news/2016-10-03")
        browser.shows("iframe >> h1", "The cider press opens")


def test_a_user_signs_in_and_sees_a_blocked_page_with_its_style(store, tmp_path, browser):
    ruled = shutil.copytree(store, tmp_path / "demo")
    warcstore("rules", ruled, "add", "block", "*.example.org")
    warcstore("rules", ruled, "add", "allow", "*.example.org", "--user", "ada")
    run("htpasswd", "-Bbc", tmp_path / "users", "ada", "sesame")
    with serving(ruled, "--users", tmp_path / "users") as ours:
        browser.open(f"{ours}/demo/2011/http://www.example.org/")
        browser.shows("main", "This capture is blocked")
        browser.follow("sign in")
        browser.sign_in("ada", "wrong")
        browser.shows("[role=alert]", "is wrong")
        browser.photograph("sign-in")
        browser.sign_in("ada", "sesame")
        browser.has_color("iframe >> h1", "rgb(155, 34, 38)")
        browser.follow("iframe >> About")
        browser.shows("iframe >> h1", "About the orchard")
        browser.photograph("signed-in")
        browser.find(".sign-out button").click()
        browser.shows("header", "Sign in")
        browser.driver.back()
        browser.shows("main", "This capture is blocked")


def test_from_the_crawl_page_to_a_failure_its_path_and_its_reason(store, tmp_path, browser):
    logged = shutil.copytree(store, tmp_path / "demo")
    run(ROOT / "target/release/examples/make_sample", tmp_path / "crawls", tmp_path / "logs")
    warcstore("ingest", logged, tmp_path / "logs", "--logs")
    with serving(logged) as ours:
        browser.open(f"{ours}/demo/crawl")
        browser.shows("main", "43 attempts")
        browser.shows("table", "www.example.org/calendar?*")
        browser.resize(400)
        assert fits(browser)
        browser.resize(1200)
        browser.follow("robots")
        browser.shows("tbody", "forbidden by robots.txt")
        browser.open(f"{ours}/demo/2021/http://www.example.org/members/")
        browser.shows("main", "forbidden by robots.txt")
        browser.follow("See how it got there")
        browser.expect(lambda: [cell.text for cell in browser.all("td:last-child")], ["0", "1", "2"])
