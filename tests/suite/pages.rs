//! What the web pages say. tests/outside looks at them in browsers.

use crate::archives::{DATE, Record, gzip, gzip_warc, pages, plain_warc};
use crate::client::Served;
use crate::harness::Scratch;
use crate::replay::{quoted, serving};
use crate::server::HOME;

/// Each link to a search that shows a number, with that number.
fn counts_in(page: &str) -> Vec<(String, String)> {
    let count_in = |link: &str| {
        let (path, rest) = link.split("</a>").next()?.split_once('"')?;
        let mut words = rest.split(['<', '>', ' ', '"']).rev();
        let number = words.find(|word| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit()))?;
        Some((format!("/store/search?{}", path.replace("&amp;", "&")), number.to_owned()))
    };
    page.split("href=\"/store/search?").skip(1).filter_map(count_in).collect()
}

#[test]
fn every_number_on_the_overview_opens_that_many_captures() {
    let mimes = ["*/*", "image/*", "text", "a/b", "a/c", "a/d", "a/e", "a/f", "a/g"];
    let mut records: Vec<_> = mimes
        .iter()
        .zip(2001..)
        .map(|(mime, year)| Record::typed(HOME, &year.to_string(), mime, ""))
        .collect();
    records.extend([
        Record::new("response", "dns:example.org", DATE, "").with("Content-Type", "text/dns"),
        Record::http("http://www.example.org:81/", DATE, "099 Odd", ""),
        Record::page("http://github.io/", DATE, ""),
        Record::page("http://one.github.io/", DATE, ""),
        Record::page("http://192.0.2.1/", DATE, ""),
    ]);
    records.push(Record::new("revisit", HOME, DATE, "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"));
    let scratch = Scratch::with_store(&[("a.warc", plain_warc(&records))]);
    scratch.run("index in -o lines/store.cdxj").exits(0);
    for source in ["store", "lines/store.cdxj --archives in"] {
        let served = Served::start(&scratch, source);
        let overview = served.get("/store/").shows(&["?list=types", ">2002<", ">2019<"]).text();
        let counts = counts_in(&(overview + &served.text("/store/?list=types")));
        assert!(counts.len() > 35, "{counts:?}");
        for (path, count) in counts {
            served.get(&path).shows(&[&format!("role=\"status\">{count} capture")]);
        }
    }
}

#[test]
fn a_permanent_link_gives_its_capture_or_none() {
    let (scratch, served) = serving(&[Record::page(HOME, DATE, "cited")], "");
    let details = served.text("/store/capture?url=example.org&at=2020");
    let link = details.split("id=\"link\">http://localhost").nth(1).unwrap().split('<').next().unwrap();
    scratch.write("0.warc", Record::page(HOME, DATE, "intruder").plain());
    scratch.run("ingest store 0.warc").exits(0);
    Served::start(&scratch, "store").get(link).shows(&["cited"]);
    scratch.run("remove store --contains cited --yes").exits(0);
    Served::start(&scratch, "store").get(link).has_status(404);
}

#[test]
fn a_search_offers_the_whole_site_and_counts_its_pages() {
    let records =
        [pages(250), vec![Record::page(HOME, DATE, ""), Record::page("http://en.example.org/", "2021", "")]]
            .concat();
    let (_scratch, served) = serving(&records, "");
    let front = served
        .get("/store/search?url=example.org&to=2020")
        .shows(&["the whole site example.org: 251 captures"]);
    let offer = counts_in(&front.text()).into_iter().find(|(_, count)| count == "251");
    let site = served.text(&offer.unwrap().0);
    assert!(site.contains("value=\"2020\"") && site.contains("original of each revisit"));
    assert!(site.find("Page 1 of 3") < site.find("<table"));
    served.get("/store/search?url=example.org/24/").shows(&["1 capture"]);
    served
        .get("/store/search?url=fr.example.org")
        .shows(&["site example.org: 252 captures", "No captures match"]);
    for (query, wrong) in [("from=20141", 1), ("to=2014-13", 1), ("from=2015&to=2014", 2), ("status=x", 1)] {
        let form = served.get(&format!("/store/search?{query}")).has_status(400).text();
        assert_eq!(form.matches("aria-invalid=\"true\"").count(), wrong, "{query}");
    }
}

#[test]
fn history_compares_status_target_and_decoded_body() {
    let moved =
        |date: &str, target: &str| Record::http(HOME, date, &format!("302 Found\r\nLocation: {target}"), "");
    let mut records = vec![
        Record::revisit(HOME, "2000"),
        Record::page(HOME, "2001", "text"),
        Record::http(HOME, "2002", "200 OK\r\nContent-Encoding: gzip", gzip("text")),
        Record::page(HOME, "2003", "text")
            .with("WARC-Payload-Digest", "md5:1cb251ec0d568de6a929b520c4aed8d1"),
        moved("2005", "/a"),
        moved("2006", "http://example.org/a"),
        moved("2007", "/b"),
        Record::http(HOME, "2008", "404 No", ""),
    ];
    records.extend(Record::page(HOME, "2004", "").asked_by("HEAD", "\r\n"));
    let page = serving(&records, "").1.get("/store/*/example.org").shows(&["9 captures, 3 changes"]).text();
    let notes = page.split("<td class=\"wide\">").skip(1).map(|cell| cell.split(['<', '>']).nth(2).unwrap());
    let (same, changed) = ("same as before", "changed");
    let expected =
        ["unknown", "first content", same, same, "no content of its own", changed, same, changed, changed];
    assert_eq!(notes.collect::<Vec<_>>(), expected);
}

#[test]
fn the_small_pages_lead_on() {
    let records = [
        Record::typed(&format!("{HOME}a.woff"), DATE, "font/woff", ""),
        Record::page(&format!("{HOME}z"), "2022", ""),
    ];
    let scratch = Scratch::with_store(&[("a.warc", plain_warc(&records))]);
    scratch.run("ingest deep/empty␣store in").exits(0);
    scratch.run("remove deep/empty␣store --file a.warc --yes").exits(0);
    let served = Served::start(&scratch, "store deep/empty␣store");
    served.get("/").shows(&["2 captures, 2020 to 2022", "0 captures"]);
    served.get("/empty%20store/").shows(&["warcstore ingest '/", "/deep/empty store' FOLDER"]);
    served.navigate("/store/capture").has_status(400).shows(&["href=\"/store/search\""]);
    let nearby = served.get("/store/2020/example.org/absent").text();
    assert_eq!(quoted(&nearby, "href=\"/store/*/http://example.org/"), ["z", "a.woff"]);
    let details = served.text("/store/capture?url=example.org/z&at=2022");
    assert!(details.find("Record headers") < details.find("<h2>Text"));
}

#[test]
fn what_is_blocked_is_counted_in_a_download_and_not_compared_in_a_history() {
    let year = |url: &str, year: u32| Record::page(url, &format!("{year}-01-01T00:00:00Z"), year.to_string());
    let records = [
        year("http://a.org/open", 2018),
        year("http://a.org/shut", 2018),
        year("http://a.org/shut", 2019),
        year("http://a.org/gone", 2019),
    ];
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))]);
    scratch.run("rules store add block a.org/shut").exits(0);
    scratch.run("rules store add exclude a.org/gone").exits(0);
    let served = Served::start(&scratch, "store");
    served.get("/store/search?url=a.org/*").shows(&["leaves out 2 blocked captures"]);
    assert_eq!(served.get("/store/download?url=a.org/*&format=warc").header("X-Archive-Withheld"), Some("2"));
    assert!(
        !served.get("/store/*/a.org/shut").shows(&["blocked and not compared"]).text().contains("0 changes")
    );
}

#[test]
fn a_capture_page_is_of_the_twin_that_was_asked_for() {
    let twins = ["http", "https"].map(|scheme| {
        Record::page(&format!("{scheme}://a.org/"), "2020-01-01T00:00:00Z", format!("by {scheme}."))
    });
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&twins))]);
    let served = Served::start(&scratch, "store");
    for (id, scheme) in scratch.rows("", "id").iter().zip(["http", "https"]) {
        served
            .get(&format!("/store/capture?url={scheme}://a.org/&at=2020"))
            .shows(&[&format!("by {scheme}."), id]);
        served.get(&format!("/store/capture?url=a.org&at=2020&id={id}")).shows(&[&format!("by {scheme}.")]);
    }
}

#[test]
fn the_crawl_page_ranks_every_host_by_failures_and_shows_the_way_to_each_fetch() {
    use crate::crawls::line;
    let mut log = line(200, "http://a.org/first", "-", "-", 1)
        + &line(404, "http://a.org/page", "L", "http://a.org/first", 2);
    log += &line(200, "http://a.org/page", "LLL", "http://a.org/unlogged", 9);
    log += &line(-9998, "http://polite.org/", "-", "-", 1);
    log.extend((0..15).map(|host| line(-2, &format!("http://down{host}.org/"), "-", "-", 1)));
    let scratch = Scratch::new();
    scratch.write("crawl.log", log);
    scratch.run("ingest store crawl.log").exits(0);
    let served = Served::start(&scratch, "store");
    served.get("/store/crawl").shows(&["list=failures"]);
    let ranking = served.text("/store/crawl?list=failures");
    assert_eq!((ranking.matches("outcome=failed").count(), ranking.contains("polite")), (16, false));

    let failures = served.text("/store/crawl?outcome=http-error");
    let link =
        failures.split('"').find(|text| text.starts_with("/store/crawl?url=")).unwrap().replace("&amp;", "&");
    assert!(!served.get(&link).shows(&["a.org/first"]).text().contains("breaks off"));
    served.get("/store/crawl?url=http://a.org/page").shows(&["breaks off", "first 3 steps"]);
}
