//! Writes a made-up site, crawled on four dates, as one WARC file per crawl.
//!
//! `cargo run --release --example make_sample FOLDER [FOLDER FOR THE LAST CRAWL'S LOG]`

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;
use std::{env, fs};

use flate2::Compression;
use flate2::write::GzEncoder;

const SITE: &str = "http://www.example.org";
const CRAWLS: [(&str, &str); 4] = [
    ("2008-04-30", "The first trees are planted"),
    ("2011-09-12", "Our first harvest"),
    ("2016-10-03", "The cider press opens"),
    ("2021-05-20", "Forty kinds of apple in bloom"),
];

struct Response {
    url: String,
    status: &'static str,
    headers: String,
    body: String,
}

fn ok(url: String, mime: &str, body: String) -> Response {
    Response { url, status: "200 OK", headers: format!("Content-Type: {mime}\r\n"), body }
}

fn page(url: String, title: &str, content: &str) -> Response {
    let html = format!(
        "<!doctype html>\n<html lang=\"en\"><head><title>{title}</title>\n\
         <link rel=\"stylesheet\" href=\"{SITE}/style.css\"></head>\n\
         <body><header><img src=\"{SITE}/logo.svg\" alt=\"An apple\" width=\"64\" height=\"64\">\n\
         <nav><a href=\"{SITE}/\">Home</a> <a href=\"{SITE}/about\">About</a> \
         <a href=\"http://shop.example.org/\">Shop</a></nav></header>\n<h1>{title}</h1>\n{content}\n</body></html>\n"
    );
    ok(url, "text/html; charset=utf-8", html)
}

/// The site as it was at the time of a crawl.
fn site(crawl: usize) -> Vec<Response> {
    let news = &CRAWLS[..=crawl];
    let list: String = news
        .iter()
        .rev()
        .map(|(date, title)| format!("<li><a href=\"/news/{date}\">{title}</a></li>\n"))
        .collect();
    let script = if crawl >= 2 { "<script>document.body.className = 'modern'</script>" } else { "" };
    let colour = if crawl >= 2 { "#2d6a4f" } else { "#9b2226" };
    let style = format!(
        "body {{ font: 18px/1.5 Georgia, serif; max-width: 36em; margin: 2em auto }}\nh1, a {{ color: {colour} }}\n"
    );
    let logo = "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 8 8\"><circle cx=\"4\" cy=\"5\" r=\"3\" fill=\"#c33\"/>\
                <path d=\"M4 2q0-2 2-2q0 2-2 2\" fill=\"#494\"/></svg>";
    let about = "<p>The orchard belongs to the village, and anyone may pick what is ripe.</p>\
        <p>Its trees came from Normandy and from England. One descends from the tree of Isaac Newton.</p>";
    let mut responses = vec![
        page(format!("{SITE}/"), "The Village Orchard", &format!("<ul>\n{list}</ul>{script}")),
        page(format!("{SITE}/about"), "About the orchard", about),
        ok(format!("{SITE}/style.css"), "text/css", style),
        ok(format!("{SITE}/logo.svg"), "image/svg+xml", logo.to_owned()),
        Response {
            url: format!("{SITE}/info"),
            status: "301 Moved",
            headers: "Location: /about\r\n".into(),
            body: String::new(),
        },
    ];
    for (date, title) in news {
        let story = format!(
            "<p>{title}, as of {date}. See also <a href=\"http://example.com/apples\">our neighbours</a>.</p>"
        );
        responses.push(page(format!("{SITE}/news/{date}"), title, &story));
    }
    let shop =
        page("http://shop.example.org/".into(), "The orchard shop", "<p>Juice and cider, on Saturdays.</p>");
    responses.push(if crawl >= 2 {
        shop
    } else {
        Response { status: "404 Not Found", body: "No shop yet.".into(), ..shop }
    });
    responses
}

fn write_record(file: &mut fs::File, fields: &str, block: &str) -> io::Result<()> {
    let mut member = GzEncoder::new(file, Compression::default());
    write!(member, "WARC/1.1\r\n{fields}Content-Length: {}\r\n\r\n{block}\r\n\r\n", block.len())?;
    member.finish().map(drop)
}

fn main() -> io::Result<()> {
    write_into(Path::new(&env::args_os().nth(1).unwrap_or_else(|| "sample".into())))?;
    env::args_os().nth(2).map_or(Ok(()), |folder| write_log(Path::new(&folder)))
}

/// Writes the last crawl's log as Heritrix would, with the URLs that gave no capture.
pub fn write_log(folder: &Path) -> io::Result<()> {
    let (day, _) = CRAWLS[CRAWLS.len() - 1];
    let home = format!("{SITE}/");
    let about = format!("{SITE}/about");
    // Each fetch has its status, its size, its URL, its steps from the seed, and the page that it was found on.
    let mut fetches = Vec::new();
    for Response { url, status, body, .. } in site(CRAWLS.len() - 1) {
        let step = if url.ends_with(".css") || url.ends_with(".svg") { "E" } else { "L" };
        let (steps, via) = if url == home { ("-", "-") } else { (step, &*home) };
        fetches.push((&status[..3], body.len(), url, steps.to_owned(), via.to_owned()));
    }
    fetches.push(("-9998", 0, format!("{SITE}/members/"), "LL".into(), about.clone()));
    fetches.push(("-5000", 0, "http://example.com/apples".into(), "LL".into(), format!("{SITE}/news/{day}")));
    fetches.push(("-6", 0, "http://cider.example.net/".into(), "-".into(), "-".into()));
    let mut via = about;
    for week in 1..=30 {
        let url = format!("{SITE}/calendar?week={week}");
        fetches.push(("503", 0, url.clone(), "L".repeat(week + 1), std::mem::replace(&mut via, url)));
    }
    fs::create_dir_all(folder)?;
    let mut log = fs::File::create(folder.join("crawl.log"))?;
    for (second, (status, size, url, steps, via)) in fetches.into_iter().enumerate() {
        let logged = format!("{day}T09:30:{second:02}.250Z");
        let began = format!("{}0930{second:02}000+240", day.replace('-', ""));
        writeln!(log, "{logged} {status:>5} {size:>10} {url} {steps} {via} unknown #001 {began} - - -")?;
    }
    Ok(())
}

/// Writes the crawls into a folder.
pub fn write_into(folder: &Path) -> io::Result<()> {
    write_crawls(folder, true)
}

/// Writes the crawls. If `deduplicates` is set, a response that has not changed becomes a revisit.
pub fn write_crawls(folder: &Path, deduplicates: bool) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    // The record id and the date under which each version of each URL was first written.
    let mut originals: HashMap<(String, String), (String, String)> = HashMap::new();
    for (crawl, (day, _)) in CRAWLS.iter().enumerate() {
        let mut file = fs::File::create(folder.join(format!("orchard-{day}.warc.gz")))?;
        for (second, Response { url, status, headers, body }) in site(crawl).into_iter().enumerate() {
            let id = format!("<urn:uuid:00000000-0000-4000-8000-{crawl:06}{second:06}>");
            let date = format!("{day}T09:30:{second:02}Z");
            let head = format!("HTTP/1.1 {status}\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
            let common = format!(
                "WARC-Record-ID: {id}\r\nWARC-Date: {date}\r\nWARC-Target-URI: {url}\r\n\
                 Content-Type: application/http; msgtype=response\r\n"
            );
            let (first_id, first_date) =
                originals.entry((url.clone(), body.clone())).or_insert((id.clone(), date));
            if *first_id == id || !deduplicates {
                write_record(&mut file, &format!("WARC-Type: response\r\n{common}"), &(head + &body))?;
            } else {
                let fields = format!(
                    "WARC-Type: revisit\r\n{common}\
                     WARC-Profile: http://netpreserve.org/warc/1.1/revisit/identical-payload-digest\r\n\
                     WARC-Refers-To: {first_id}\r\nWARC-Refers-To-Target-URI: {url}\r\nWARC-Refers-To-Date: {first_date}\r\n"
                );
                write_record(&mut file, &fields, &head)?;
            }
        }
    }
    Ok(())
}
