//! Which capture is replayed, and how it is rewritten. tests/outside looks at it in a browser.

use crate::archives::{DATE, Record, gzip, gzip_warc, plain_warc};
use crate::client::Served;
use crate::harness::Scratch;
use crate::server::{HOME, history};

fn serving(records: &[Record], arguments: &str) -> (Scratch, Served) {
    let scratch = Scratch::with_store(&[("a.warc", plain_warc(records))]);
    let served = Served::start(&scratch, &format!("store {arguments}"));
    (scratch, served)
}

/// What lies between each `start` in a text and the next quotation mark.
fn quoted<'a>(text: &'a str, start: &str) -> Vec<&'a str> {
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
