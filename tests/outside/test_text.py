"""The words of a page, against those that Chromium shows."""

import random

from browser import chromium
from support import rows

INLINE = ["b", "span", "em", "sup", "font", "x-own"]
BLOCKS = ["div", "section", "blockquote", "center", "h2", "pre", "address", "fieldset", "menu", "hgroup"]
ATTRIBUTES = [
    *[""] * 8,
    " hidden",
    " style='display:none'",
    " style='display:block'",
    " style='display:inline'",
    " class=row",
]
SHEET = "<style>.row { display: block } section > em { display: block }</style>"


def markup(chance, depth):
    """Elements around letters, with many end tags left out where the standard allows it."""
    if depth == 0:
        return chance.choice(["a", "bc", "d ", " e", "f<br>g", "h<wbr>i"])
    parts = []
    for _ in range(chance.randint(1, 3)):
        inner, attribute = markup(chance, chance.randrange(depth)), chance.choice(ATTRIBUTES)
        name = chance.choice(INLINE + BLOCKS)
        shown = chance.choice(["", " hidden"])
        parts.append(
            chance.choice(
                [
                    inner,
                    f"<{name}{attribute}>{inner}</{name}>",
                    f"<{name}{attribute}>{inner}</{name}>",
                    f"<ul><li{shown}>{inner}<li>l</ul>",
                    f"<table><tr><td{shown}>{inner}<td>m<tr><th>n</table>",
                    f"<div><p{shown}>o<p>p</div>",
                ]
            )
        )
    return "".join(parts)


def test_words_are_those_of_inner_text(tmp_path):
    chance = random.Random(1)
    opening = (
        f"<!doctype html>{SHEET}<p>A page that shows enough of itself not to be waiting for a script.</p>"
    )
    pages = [opening + markup(chance, 4) for _ in range(300)]
    with (tmp_path / "pages.warc").open("w", newline="") as archive:
        for number, page in enumerate(pages):
            archive.write(
                f"WARC/1.1\r\nWARC-Type: resource\r\nWARC-Target-URI: http://example.org/{number:03}\r\n"
                f"WARC-Date: 2020-01-01T00:00:00Z\r\nContent-Type: text/html\r\nContent-Length: {len(page)}\r\n\r\n{page}\r\n\r\n"
            )
    ours = rows(tmp_path / "pages.warc", "--fields", "text")
    show = "document.open(); document.write(arguments[0]); document.close(); return document.body.innerText"
    with chromium(tmp_path) as driver:
        driver.get("about:blank")
        for page, row in zip(pages, ours, strict=True):
            assert row["text"].split() == driver.execute_script(show, page).split(), page
