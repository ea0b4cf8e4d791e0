//! Filters, as people who know other languages type them.

use crate::archives::{DATE, Record, gzip_warc};
use crate::harness::Scratch;

fn store() -> Scratch {
    let prose =
        "<p>The orchard lies behind the church, and anyone in the village may pick the apples in autumn.";
    let records = [
        Record::page("http://example.com/", DATE, format!("<title>Apples and pears</title>{prose}")),
        Record::http("http://www.example.com/gone", DATE, "404 Gone\r\nETag: \"v1\"", ""),
        Record::page("http://example.org/a=b", DATE, "<title>null</title>"),
    ];
    Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))])
}

fn option(filter: &str) -> String {
    format!("--filter {}", filter.replace(' ', "␣"))
}

#[test]
fn each_spelling_of_a_filter_selects_the_same() {
    let scratch = store();
    let [front, gone, other] =
        ["http://example.com/", "http://www.example.com/gone", "http://example.org/a=b"];
    let spellings: [(&[&str], &[&str]); 9] = [
        (
            &[
                "domain != example.com",
                " domain<>EXAMPLE.com ",
                "domain !== 'example.com'",
                "host = “example.org”",
            ],
            &[other],
        ),
        (&["domain == example.com", "domain=\"example.com\"", "domain === ‘example.com’"], &[front, gone]),
        (&["url =~ gone$", "url ~ 'gone$'", "status >= 400", "status == \"404\"", "url !=~ m/$|b$"], &[gone]),
        (&["title = Apples and pears", "title ~ \" and \"", "language=en", "language = English"], &[front]),
        (&["http_header(ETag) = \"v1\"", "http_header('ETag') = '\"v1\"'"], &[gone]),
        (&["title = 'null'", "url ~ a=b", "url = http://example.org/a=b"], &[other]),
        (&["title =", "title = ''"], &[gone]),
        (&["mime = Text/HTML", "charset = utf8"], &[front, other]),
        (&["timestamp > '2020'", "type != Response"], &[]),
    ];
    for (filters, expected) in spellings {
        for filter in filters {
            assert_eq!(scratch.rows(&option(filter), "url"), *expected, "{filter}");
        }
    }
}

#[test]
fn a_filter_that_could_mean_two_things_is_refused() {
    let scratch = store();
    for (filter, advice) in [
        ("domain ~= example.com", "operator that is not known"),
        ("domain =! example.com", "operator that is not known"),
        ("status => 400", "operator that is not known"),
        ("title != a and status = 200", "more than one condition"),
        ("title!=a,status=200", "more than one condition"),
        ("url!~ gone", "a space at an end"),
        ("url =~ /gone/", "slashes"),
        ("title != null", "missing value"),
        ("domain != www.example.com", "host=www.example.com"),
        ("host != *.example.com", "one bare name"),
        ("mime != image/*", "--mime"),
        ("url != example.com/gone", "whole URL"),
        ("mime != html", "whole type"),
        ("mime != warc/revisit", "type=revisit"),
        ("charset != unicorn", "no encoding"),
        ("extension != css,js", "several values"),
        ("filename != a.warc.gz or b.warc.gz", "several values"),
        ("url !~ gone or lost", "several values"),
        ("url !~ /gone/i", "slashes"),
        ("domain is example.com", "no operator"),
    ] {
        scratch.run(&format!("remove store {} --yes", option(filter))).exits(2).says(advice);
    }
    assert_eq!(scratch.rows("", "url").len(), 3);
}

#[test]
fn a_removal_takes_what_a_filter_with_spaces_says() {
    let scratch = store();
    scratch.run(&format!("remove store {} --yes", option("domain != example.com"))).exits(0);
    assert_eq!(scratch.rows("", "domain"), ["example.com", "example.com"]);
}

#[test]
fn a_long_number_in_json_keeps_its_digits() {
    let body = r#"{"id": 123456789012345678901234567890, "count": 7, "note": "12345678901234567890123"}"#;
    let record = Record::typed("http://example.org/", DATE, "application/json", body);
    let scratch = Scratch::with_store(&[("a.warc", record.plain())]);
    assert_eq!(
        scratch.rows(
            "--filter json($.id)=123456789012345678901234567890",
            "json($.id),json($.count),json($.note)"
        ),
        ["123456789012345678901234567890,7,12345678901234567890123"]
    );
    assert!(scratch.rows("--filter json($.id)=123456789012345678901234567891", "url").is_empty());
}
