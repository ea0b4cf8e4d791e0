//! The fields and the step that make a corpus.

use crate::archives::{Record, gzip_warc};
use crate::harness::Scratch;

/// Made-up English of some sentences, which differs for each seed.
fn prose(seed: u64, sentences: usize) -> String {
    let mut chance = fastrand::Rng::with_seed(seed);
    let mut word = move || (0..6).map(|_| chance.lowercase()).collect::<String>();
    let sentence =
        |_| format!("The {} of {} {} and {} {} with {}. ", word(), word(), word(), word(), word(), word());
    (0..sentences).map(sentence).collect()
}

fn article(name: &str, date: &str, text: &str) -> Record {
    let menu: String =
        ["Home", "News", "Shop", "About"].map(|item| format!("<a href=/{item}>{item}</a> ")).concat();
    Record::page(
        &format!("http://example.org/{name}"),
        date,
        format!("<meta charset=utf-8><nav>{menu}</nav><article><p>{text}</p></article>"),
    )
}

fn store_of(records: &[Record]) -> Scratch {
    Scratch::with_store(&[("a.warc.gz", gzip_warc(records))])
}

#[test]
fn quality_names_the_first_rule_that_fails_in_the_pages_own_language() {
    let lines = |form: &dyn Fn(u64) -> String| (0..20).map(form).collect::<Vec<_>>().join("\n");
    let german = "Im Herbst pflücken die Familien des Dorfes ihre Äpfel, und am Wochenende läuft die alte Presse hinter der Kirche von früh bis spät. \
        Wer eigenes Obst bringt, darf den frischen Saft gleich mitnehmen. Kinder helfen beim Waschen, während ihre Großeltern von kalten Wintern erzählen. \
        Was übrig bleibt, wird im Keller gelagert und im nächsten Frühjahr auf dem Markt verkauft.";
    let chinese = "每年秋天，村里的人都会到果园去采摘苹果。周末的时候，教堂后面那台老式榨汁机从早到晚响个不停。自己带水果来的人可以马上把新鲜的果汁带回家。\
        孩子们在一旁帮忙清洗，老人则讲述着过去寒冷冬天的故事。剩下的果实存放在地窖里，等到第二年春天再拿到集市上出售，换回种子和农具。";
    let cases = [
        (prose(1, 20), "ok"),
        (german.to_owned(), "ok"),
        (chinese.to_owned(), "ok"),
        (prose(1, 4), "too_few_words"),
        ("to be of a it is ".repeat(20), "short_words"),
        (prose(1, 20).replace(" of ", " #of #it "), "hashes"),
        (lines(&|seed| format!("- {}", prose(seed, 1))), "bullet_lines"),
        (lines(&|seed| format!("{}more…", prose(seed, 2))), "ellipsis_lines"),
        (prose(1, 20).replace(" of ", " of 1234 5678 9012 "), "few_letters"),
        ("Cheap watches, buy cheap watches online today from your shop where people find every good thing ".repeat(9), "few_stop_words"),
        (lines(&|seed| prose(seed % 10, 1)), "repeated_lines"),
        (prose(1, 10) + &"marvellous offering ".repeat(15), "top_2_gram"),
        (prose(1, 10).repeat(2), "repeated_5_grams"),
    ];
    let plain = |(number, (text, _)): (usize, &(String, &str))| {
        Record::typed(&format!("http://example.org/{number:02}"), "2020", "text/plain; charset=utf-8", text)
    };
    let scratch = store_of(&cases.iter().enumerate().map(plain).collect::<Vec<_>>());
    assert_eq!(scratch.rows("", "quality"), cases.iter().map(|(_, name)| *name).collect::<Vec<_>>());
    for (_, name) in &cases {
        let found = scratch.rows(&format!("--filter quality={} --limit 1", name.to_uppercase()), "quality");
        assert_eq!(found, [*name]);
    }
    scratch.run("query store --filter quality=good").exits(2).says("names no quality");
    let counts = scratch.rows("--limit 3", "word_count");
    assert_eq!(counts[..2], ["200", "59"]);
    assert!((55..80).contains(&counts[2].parse().unwrap()), "{counts:?}");
}

#[test]
fn markdown_keeps_the_structure_of_the_main_text() {
    let page = format!(
        "<title>Pressing apples</title><nav><a href=/>Home</a></nav><article><h1>Pressing apples</h1><p>{} See <a href=press>our press</a>.</p>\
         <h2>Steps</h2><ol><li>Wash<li>Crush</ol><table><tr><th>Kind<th>Sugar<tr><td>Russet<td>High</table><pre><code>yield = 0.6\n</code></pre><p>{}</p></article>",
        prose(1, 9),
        prose(2, 9)
    );
    let scratch = store_of(&[Record::page("http://example.org/a/b", "2020", page)]);
    let rows = scratch.run("query store --fields markdown --format jsonl").quietly().json();
    let markdown = rows[0]["markdown"].as_str().unwrap();
    assert!(markdown.starts_with("# Pressing apples\n\nThe ") && !markdown.contains("Home"), "{markdown}");
    for part in [
        "[our press](http://example.org/a/press)",
        "\n## Steps\n",
        "1. Wash\n",
        "| Russet | High |",
        "```\nyield = 0.6\n",
    ] {
        assert!(markdown.contains(part), "{part} in {markdown}");
    }
}

#[test]
fn distinct_keeps_the_earliest_of_each_text_on_every_source() {
    let text = prose(1, 60);
    let scratch = store_of(&[
        article("a-copy", "2003", &text),
        article("b-first", "2001", &text),
        article("c-dated", "2002", &format!("{text} Printed on 3 May 2002 by the village press.")),
        article("d-other", "2004", &(prose(2, 50) + &prose(1, 10))),
        article("e-short", "2004", "Closed"),
        article("f-short", "2004", "Open"),
        Record::typed("http://example.org/g.png", "2000", "image/png", b"\x89PNG\r\n\x1a\n"),
    ]);
    let kept = |options: &str| {
        let listing = scratch.agreed_listing(&format!("{options} --format csv --fields url"));
        listing.lines().skip(1).map(|url| &url[19..20]).collect::<String>()
    };
    assert_eq!(
        ["exact", "near", "near --reverse", "near --from 2002", "near --limit 1", "near --sample 9"]
            .map(|how| kept(&format!("--distinct {how}"))),
        ["bcdef", "bdef", "fedb", "cdef", "b", "bdef"]
    );
    scratch.run("rules store add block example.org/b-first").exits(0);
    scratch.run("rules store add exclude example.org/c-dated").exits(0);
    assert_eq!(scratch.rows("--as public --distinct near --to 2003", "url"), ["http://example.org/a-copy"]);
}

#[test]
fn similarity_ranks_how_much_pages_changed() {
    let versions = [("a", prose(1, 20)), ("b", prose(1, 20) + &prose(2, 2)), ("c", prose(3, 20))];
    let mut records: Vec<Record> = versions
        .iter()
        .flat_map(|(name, text)| [article(name, "2001", &prose(1, 20)), article(name, "2002", text)])
        .collect();
    records.push(article("d", "2002", "New"));
    let rows =
        store_of(&records).run("diff store 2001 2002 --fields similarity --format jsonl").quietly().json();
    let shares: Vec<_> = rows.iter().map(|row| row["similarity"].as_f64()).collect();
    assert!(matches!(shares[..], [Some(1.0), Some(0.9..0.99), Some(..0.1), None]), "{shares:?}");
}

#[test]
fn a_corpus_does_not_go_on_once_a_capture_has_taken_anothers_place() {
    use warcstore::{Error, Export, ExportFormat, Query, Source};

    let scratch = store_of(&[article("a", "2001", &prose(1, 9)), article("b", "2001", &prose(2, 9))]);
    let run = |export: Export<'_>| {
        export.run(&Source::open(scratch.path("store")).unwrap(), &Query::all(), scratch.path("corpus"))
    };
    let stopping = || Export::new(ExportFormat::Corpus).on_progress(|_| std::ops::ControlFlow::Break(()));
    for _ in 0..2 {
        assert!(matches!(run(stopping()), Err(Error::Interrupted)));
    }
    scratch.run("remove store example.org/a --yes").exits(0);
    scratch.write("more.warc.gz", gzip_warc(&[article("c", "2001", &prose(3, 9))]));
    scratch.run("ingest store more.warc.gz").exits(0);
    let refusal = run(Export::new(ExportFormat::Corpus)).unwrap_err().to_string();
    assert!(refusal.contains("--force starts it anew"), "{refusal}");
}
