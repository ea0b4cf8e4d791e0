//! Which capture is replayed, and how it is rewritten. tests/outside looks at it in a browser.

use crate::archives::{DATE, Record, gzip, gzip_warc, noise, plain_warc, sha1};
use crate::client::Served;
use crate::harness::Scratch;
use crate::server::{HOME, history};

pub fn serving(records: &[Record], arguments: &str) -> (Scratch, Served) {
    let scratch = Scratch::with_store(&[("a.warc", plain_warc(records))]);
    let served = Served::start(&scratch, &format!("store {arguments}"));
    (scratch, served)
}

/// What lies between each `start` in a text and the next quotation mark.
pub fn quoted<'a>(text: &'a str, start: &str) -> Vec<&'a str> {
    text.split(start).skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
}

fn redirect(path: &str, date: &str, target: &str) -> Record {
    Record::http(&format!("{HOME}{path}"), date, &format!("302 Found\r\nLocation: /{target}"), "")
}

#[test]
fn replay_keeps_every_address_in_the_archive() {
    let page = b"<!doctype html><meta charset=windows-1251><base href=/d/><meta http-equiv=refresh content='0;url=next'>\
        <link rel=stylesheet href=s.css integrity=x><style>p{background:url(b.png)}</style>\
        <p style='background:url(&quot;c.png&quot;)'>\xc4\xe0<a href='//other.org/?a&amp;q=\xc4' target=_blank>x</a><a href=#top>y</a>\
        <img srcset='1.png, 2.png 2x'><noscript><a href=http://live.example>z</a></noscript><iframe src=f></iframe>";
    let records = [
        Record::http(HOME, DATE, "200 OK\r\nContent-Type: text/html\r\nContent-Encoding: gzip", gzip(page)),
        Record::typed("http://example.org/d/s.css", DATE, "text/css", "@import '../t.css';"),
        Record::page(HOME, "2021", ""),
    ];
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))]);
    let served = Served::start(&scratch, "store");
    let text = served.text("/store/202003/http://example.org/").replace("/store/20200304050607", "@");
    for part in [
        "<link rel=stylesheet href=\"@cs_/http://example.org/d/s.css\">",
        "url(@im_/http://example.org/d/b.png)",
        "@im_/http://example.org/d/c.png",
        "Да<a href=\"@/http://other.org/?a&amp;q=%C4\" target=\"_top\">",
        "href=\"#top\"",
        "srcset=\"@im_/http://example.org/d/1.png, @im_/http://example.org/d/2.png 2x\"",
        "@/http://live.example/",
        "@if_/http://example.org/d/f",
        "href=\"@/http://example.org/d/next\"",
        "Captured 2020-03-04 05:06:07",
        "href=\"/store/20210101000000/http://example.org/\" rel=\"next\"",
    ] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
    assert!(!text.contains("<base") && !text.contains("rel=\"prev\"") && text.starts_with("<!doctype html>"));
    assert_eq!(
        served.text("/store/2020cs_/example.org/d/s.css"),
        "@import '/store/20200304050607cs_/http://example.org/t.css';"
    );
    assert_eq!(served.get("/store/202003id_/example.org").body, page);

    let (_scratch, served) = history();
    let redirect = served.get("/store/2020/http://example.org/old").has_status(302);
    assert_eq!(redirect.header("Location"), Some("/store/20200304050607/http://example.org/a?b=1&c"));
    assert_eq!(
        (redirect.header("Set-Cookie"), redirect.header("X-Archive-Orig-Set-Cookie")),
        (None, Some("a=b"))
    );
    served
        .get("/store/2020/http://example.org/never")
        .has_status(404)
        .shows(&["was not captured", "http://example.org/old"]);
    served.get("/store/2020id_/http://example.org/lost").has_status(404).shows(&["is missing"]);
}

#[test]
fn each_capture_of_one_second_has_a_link_of_its_own() {
    let records = [
        Record::page(HOME, DATE, "first"),
        Record::page(HOME, DATE, "second"),
        Record::page("https://example.org/", DATE, "third"),
    ];
    let (_scratch, served) = serving(&records, "");
    for page in ["*/example.org", "search"] {
        let text = served.text(&format!("/store/{page}"));
        let links = quoted(&text, "<td class=\"tight\"><a href=\"").into_iter();
        let bodies: Vec<String> =
            links.map(|link| served.text(link).split('<').next().unwrap().to_owned()).collect();
        assert_eq!(bodies, ["first", "second", "third"]);
    }
    let second = served.get("/store/20200304050607-2id_/example.org");
    assert_eq!(second.text(), "second");
    assert_eq!(
        second.header("Content-Location"),
        Some("http://localhost/store/20200304050607-2id_/http://example.org/")
    );
    for absent in [0, 4] {
        served.get(&format!("/store/20200304050607-{absent}/example.org")).has_status(404);
    }
}

#[test]
fn style_sheets_are_read_as_a_browser_reads_them() {
    let page = r#"<p style="a:url(x) /*"><style>@namespace url(http://www.w3.org/1999/xhtml);
        p { a: image-set("b\2e png" 1x); b: url("data:,\3c/style>"); c: url(#part) }</style>
        <object><param name=Movie value=m.swf><param name=quality value=high></object>"#;
    let (scratch, served) = serving(&[Record::page(HOME, DATE, page)], "");
    served.get("/store/2020/example.org").shows(&[
        "@namespace url(http://www.w3.org/1999/xhtml);",
        r#"image-set("/store/20200304050607im_/http://example.org/b.png" 1x); b: url("data:,\3c/style>"); c: url(#part)"#,
        r#"im_/http://example.org/m.swf"><param name=quality value=high>"#,
    ]);
    let links = &scratch.run("query store --format jsonl --fields links").json()[0]["links"];
    let urls: Vec<&str> =
        links.as_array().unwrap().iter().map(|link| &link["url"].as_str().unwrap()[HOME.len()..]).collect();
    assert_eq!(urls, ["m.swf", "x", "b.png"]);
}

#[test]
fn steps_and_memento_reach_each_capture_of_one_second() {
    let (_scratch, served) = serving(&["a", "b", "c"].map(|body| Record::page(HOME, DATE, body)), "");
    let path = |number: &str| format!("/store/20200304050607{number}/{HOME}");
    served.get(&path("")).shows(&[&format!("{}\" rel=\"next\"", path("-2"))]);
    let middle = served
        .get(&path("-2"))
        .shows(&[&format!("{}\" rel=\"prev\"", path("")), &format!("{}\" rel=\"next\"", path("-3"))]);
    assert!(middle.header("Link").unwrap().contains(&path("-2")));
    assert!(served.get("/store/example.org").header("Location").unwrap().ends_with(&path("-3")));
    served
        .get("/store/timemap/link/example.org")
        .shows(&[&path("-2"), &format!("{}>; rel=\"last memento", path("-3"))]);
    served.get("/store/*/example.org").shows(&[&format!("{}\">Open the latest", path("-3"))]);
}

#[test]
fn a_spelling_that_one_crawl_captured_is_preferred_and_another_is_named() {
    let page = |path: &str, date: &str| Record::page(&format!("{HOME}{path}"), date, format!("page {path}"));
    let (_scratch, served) =
        serving(&[page("W", "20200101000000"), page("w", "20200101000005"), page("W", "2023")], "");
    for path in ["w", "W"] {
        assert_eq!(served.text(&format!("/store/20200101000000id_/{HOME}{path}")), format!("page {path}"));
    }
    served.get(&format!("/store/2023/{HOME}w")).shows(&["page W", "UTC as http://example.org/W"]);
}

#[test]
fn redirects_that_go_round_and_bare_304s_are_passed_over() {
    let page = format!("{HOME}page");
    let records = [
        redirect("page", "20200101000000", "cookie"),
        redirect("cookie", "20200101000000", "page"),
        Record::page(&page, "20200101000001", "content"),
        Record::http(&page, "2021", "304 Not Modified", ""),
        redirect("page", "2022", "page/"),
        Record::page(&page, "2030", "content"),
        redirect("ping", DATE, "pong"),
        redirect("pong", DATE, "ping"),
    ];
    let (_scratch, served) = serving(&records, "");
    let bounce = served.get("/store/2019/example.org/cookie").has_status(302);
    let page = served
        .get(bounce.header("Location").unwrap())
        .has_status(200)
        .shows(&["content", "/20300101000000/"]);
    assert!(!page.text().contains("Previous"));
    assert_eq!(served.text("/store/2021id_/example.org/page"), "content");
    served.get("/store/2020/example.org/ping").has_status(404).shows(&["leads back to it"]);
    served.get("/store/*/example.org/page").shows(&["no content of its own", "5 captures, 1 change"]);
}

#[test]
fn pages_that_would_be_blank_show_something() {
    let at = |path: &str| format!("{HOME}{path}");
    let records = [
        Record::typed(
            &at("xhtml"),
            DATE,
            "application/xhtml+xml",
            "<html><script src='a.js' /><title/><br/>text",
        ),
        Record::page(
            &at("meta"),
            DATE,
            "<body><meta http-equiv=Refresh content='0;url=next'><img src=''><a href='?a&#38b&copy=1'>",
        ),
        Record::http(&at("header"), DATE, "200 OK\r\nRefresh: 0;url=next", ""),
        Record::http(&at("404"), DATE, "404 Gone", ""),
        Record::http(&at("204"), DATE, "204 Nothing", ""),
    ];
    let (_scratch, served) = serving(&records, "");
    let replay = |path: &str| served.get(&format!("/store/2020/{}", at(path)));
    replay("xhtml").shows(&["></script><title></title>", "<br/>text"]);
    replay("meta").shows(&[
        "on to <a href=\"/store/20200304050607/http://example.org/next",
        "<img src=\"\">",
        "?a&amp;b&amp;copy=1",
    ]);
    replay("header").shows(&["sends its reader on"]);
    replay("404").has_status(404).shows(&["warcstore-banner", "empty, with the status 404"]);
    replay("204").has_status(200).shows(&["empty, with the status 204"]);
    assert_eq!(served.get("/store/2020id_/example.org/204").status, 204);
}

#[test]
fn behind_a_token_a_pass_opens_only_what_a_page_embeds() {
    let records = [
        Record::page(HOME, DATE, "<img src='moved#part'><img src=absent><a href=secret>"),
        redirect("moved", DATE, "image"),
        Record::typed("http://example.org/image", DATE, "image/png", "pixels"),
        Record::page("http://example.org/secret", DATE, ""),
    ];
    let (scratch, served) = serving(&records, "--token sesame");
    let page = served.get_with("/store/2020if_/example.org", "Authorization: Bearer sesame").text();
    let [moved, absent] = quoted(&page, "src=\"")[..] else { panic!("{page}") };
    let moved = moved.trim_end_matches("#part");
    assert_eq!(served.text(served.get(moved).has_status(302).header("Location").unwrap()), "pixels");
    assert!(!served.get_with(absent, "Accept: text/html").has_status(404).text().contains("secret"));
    let pass = moved.split("/store").next().unwrap();
    for other in [
        &moved.replace("moved", "secret"),
        &moved.replace("im_", ""),
        &format!("{pass}/store/cdx?url=*"),
        quoted(&page, "href=\"")[0],
    ] {
        served.get(other).has_status(401);
    }
    Served::start(&scratch, "store --token sesame").get(moved).has_status(401);
}

#[test]
fn a_page_of_an_odd_type_is_rewritten_all_the_same() {
    let (_scratch, served) =
        serving(&[Record::typed(HOME, DATE, "text/html(x)", "<a href=//live.example>")], "");
    served.get("/store/2020/example.org").shows(&["/store/20200304050607/http://live.example/"]);
}

#[test]
fn replay_chooses_what_a_browser_would_have_got() {
    let text = |path: &str, date: &str, head: &str, body: &str| {
        Record::http(&format!("{HOME}{path}"), date, &format!("{head}\r\nContent-Type: text/plain"), body)
    };
    let mut records = vec![
        text("part", "2010", "200 OK", "whole"),
        text("part", "2019", "200 OK", "wh").with("WARC-Truncated", "length"),
        text("part", "2020", "206 Part\r\nContent-Range: bytes 1-2/5", "ho"),
        text("all", "2020", "206 Part\r\nContent-Range: bytes 0-4/5", "whole"),
        text("logo", "2010", "200 OK", "found"),
        text("logo", "2020", "503 Busy", "busy"),
        Record::typed("http://www.example.org/", "20200101000000", "text/plain", "www"),
        Record::typed("http://www2.example.org/", "20200101000030", "text/plain", "www2"),
        Record::new("revisit", &format!("{HOME}old"), "2020", "HTTP/1.1 301 Moved\r\nLocation: /all\r\n\r\n"),
    ];
    records.extend(text("api", "2010", "200 OK", "got").asked_by("GET", "\r\n"));
    records.extend(text("api", "2019", "200 OK", "posted").asked_by("POST", "\r\n"));
    records.extend(text("api", "2020", "200 OK", "").asked_by("HEAD", "\r\n"));
    let (_scratch, served) = serving(&records, "");
    for (path, body) in [
        ("2020mp_/example.org/part", "whole"),
        ("2020mp_/example.org/all", "whole"),
        ("2020im_/example.org/logo", "found"),
        ("2020mp_/example.org/api", "got"),
        ("20190101000000id_/http://example.org/api", "posted"),
        ("20200101000030/http://www.example.org/", "www"),
        ("20200101000000/http://www2.example.org/", "www2"),
    ] {
        assert_eq!(served.text(&format!("/store/{path}")), body, "{path}");
    }
    served.get("/store/2020/example.org/logo").has_status(503);
    served.get("/store/2020/example.org/old").has_status(301);
    let next = served.navigate("/store/2010/example.org/api").text();
    served.navigate(quoted(&next, "rel=\"next\" href=\"")[0]).shows(&["answer to POST", "-1if_/"]);
}

#[test]
fn a_body_keeps_its_bytes_its_ranges_and_its_charset() {
    let (png, film) = (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff\xfe<a href=x>", noise(1, 300_000));
    let late = [
        b"<script>",
        &b"var a;\n".repeat(10_000)[..],
        b"</script><p>\xcf\xf0\xe8\xe2\xe5\xf2, \xfd\xf2\xee \xf1\xf2\xf0\xe0\xed\xe8\xf6\xe0",
    ]
    .concat();
    let records = [
        Record::page(&format!("{HOME}a.png"), DATE, png),
        Record::typed(&format!("{HOME}b.png"), DATE, "text/css", png),
        Record::typed(&format!("{HOME}plain"), DATE, "video/mp4", &film),
        Record::http(
            &format!("{HOME}zipped"),
            DATE,
            "200 OK\r\nContent-Type: video/mp4\r\nContent-Encoding: gzip",
            gzip(&film),
        ),
        Record::revisit(&format!("{HOME}again"), DATE).with("WARC-Payload-Digest", sha1(&film)),
        Record::page(&format!("{HOME}late"), DATE, late),
    ];
    let (_scratch, served) = serving(&records, "");
    for path in ["im_/example.org/a.png", "im_/example.org/b.png", "/example.org/a.png"] {
        let image = served.get(&format!("/store/2020{path}"));
        assert_eq!((image.header("Content-Type"), &image.body[..]), (Some("image/png"), &png[..]));
    }
    for name in ["plain", "zipped", "again"] {
        let part = |range: &str| {
            served.get_with(&format!("/store/2020im_/example.org/{name}"), &format!("Range: bytes={range}"))
        };
        let end = part("-200000").has_status(206);
        assert_eq!(end.header("Content-Range"), Some("bytes 100000-299999/300000"));
        assert!(end.body == film[100_000..] && part("5-7").body == film[5..8] && part("5-2").body == film);
        part("300000-").has_status(416);
    }
    served.get("/store/2020mp_/example.org/late").shows(&["Привет, это страница"]);
}

#[test]
fn cache_busters_are_ignored_only_when_nothing_matches() {
    let text = |path: &str| Record::typed(&format!("{HOME}{path}"), DATE, "text/plain", path);
    let (_scratch, served) =
        serving(&["a?id=1&_=111", "a?id=2&_=222", "a?id=2&_=333", "b/", "c?v=1"].map(text), "");
    for (asked, found) in
        [("a?_=9&id=1", "a?id=1&_=111"), ("a?id=1", "a?id=1&_=111"), ("b/?utm_source=x&t=1700000000", "b/")]
    {
        let response = served.get(&format!("/store/2020id_/{HOME}{asked}"));
        assert_eq!(
            (response.header("X-Archive-Fuzzy-Match"), &*response.text()),
            (Some(&*format!("{HOME}{found}")), found)
        );
    }
    let exact = served.get("/store/2020/example.org/a?id=2&_=333");
    assert_eq!((exact.header("X-Archive-Fuzzy-Match"), &*exact.text()), (None, "a?id=2&_=333"));
    for other in ["a?id=3&_=111", "a?_=111", "c?v=2", "b/?t=5"] {
        served.get(&format!("/store/2020/{HOME}{other}")).has_status(404);
    }
}

#[test]
fn the_origin_for_scripts_gives_only_captures_and_only_for_a_ticket() {
    let scratch = Scratch::with_store(&[("a.warc", plain_warc(&[Record::page(HOME, DATE, "<p>Hello")]))]);
    scratch.run("serve store --wabac in/a.warc").exits(1).says("dist/sw.js");
    scratch.write("sw.js", "// addColl archivePrefix");
    let (mut served, path) =
        (Served::start(&scratch, "store --wabac sw.js --token sesame"), "/store/2020sc_/example.org");
    let page = served.get_with(path, "Authorization: Bearer sesame").text();
    let starter =
        quoted(&page, "id=\"scripted\" src=\"http://localhost:")[0].replace("%2F", "/").replace("%40", "@");
    let (port, ticket) = starter.split('&').next().unwrap().split_once("/#ticket=").unwrap();
    let capture = format!("{ticket}/2020id_/example.org");
    served.get(&capture).has_status(401);

    served.address = format!("127.0.0.1:{port}");
    assert_eq!(served.text(&capture), "<p>Hello");
    served.get_with(&capture, "Service-Worker: script").has_status(404);
    for other in ["search", "cdx?url=*", "warcs/a.warc", "2020/example.org"] {
        served.get(&format!("{ticket}/{other}")).has_status(404);
    }
    for other in ["/store/2020id_/example.org", "/-/metrics"] {
        assert_eq!(
            served.get_with(other, "Authorization: Bearer sesame").has_status(403).header("Www-Authenticate"),
            None
        );
    }
    Served::start(&scratch, "store").get(path).has_status(404).shows(&["--wabac"]);
}
