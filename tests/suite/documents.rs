//! The text of PDF and office files, and the main text of pages.

use std::io::Write;

use warcstore::Value;
use zip::CompressionMethod;

use crate::archives::{DATE, Record, gzip_warc, zip};
use crate::harness::{Scratch, test_data};

const OFFICE: &str = "application/vnd.openxmlformats-officedocument";

/// A PDF of one page. `more` are further objects from number 7 on, and the page may draw the first of them as `/X`.
fn pdf_of(title: &str, content: &str, more: &[Vec<u8>], trailer: &str) -> Vec<u8> {
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>".to_owned(),
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Contents 4 0 R \
         /Resources << /Font << /F 5 0 R >> /XObject << /X 7 0 R >> >> >>"
            .to_owned(),
        format!("<< /Length {} >>\nstream\n{content}\nendstream", content.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>".to_owned(),
        format!("<< /Title ({title}) >>"),
    ];
    let (mut file, mut table) = (b"%PDF-1.4\n".to_vec(), "0000000000 65535 f \n".to_owned());
    for (number, object) in
        (1..).zip(objects.iter().map(String::as_bytes).chain(more.iter().map(Vec::as_slice)))
    {
        table += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{number} 0 obj\n").as_bytes(), object, b"\nendobj\n"].concat());
    }
    let (size, start) = (objects.len() + more.len() + 1, file.len());
    let trailer = format!("<< /Size {size} /Root 1 0 R /Info 6 0 R {trailer} >>");
    write!(file, "xref\n0 {size}\n{table}trailer\n{trailer}\nstartxref\n{start}\n%%EOF\n").unwrap();
    file
}

pub fn pdf(title: &str, text: &str) -> Vec<u8> {
    let lines: String = text.lines().map(|line| format!("({line}) ' ")).collect();
    pdf_of(title, &format!("BT /F 12 Tf 14 TL 50 700 Td {lines} ET"), &[], "")
}

fn office(parts: &[(&str, &str)]) -> Vec<u8> {
    let properties =
        "<cp:coreProperties xmlns:cp='c' xmlns:dc='d'><dc:title>Yearly report</dc:title></cp:coreProperties>";
    let parts =
        parts.iter().copied().chain([("[Content_Types].xml", "<Types/>"), ("docProps/core.xml", properties)]);
    zip(&parts.map(|(name, xml)| (name, xml.as_bytes())).collect::<Vec<_>>(), CompressionMethod::DEFLATE)
}

fn open_document(content: &str, manifest: &str) -> Vec<u8> {
    let meta = b"<office:meta><dc:title>Yearly report</dc:title></office:meta>";
    let parts = [
        ("content.xml", content.as_bytes()),
        ("META-INF/manifest.xml", manifest.as_bytes()),
        ("meta.xml", meta),
    ];
    zip(&parts, CompressionMethod::DEFLATE)
}

fn store_of(documents: &[(&str, Vec<u8>)]) -> Scratch {
    let record = |(number, (mime, body)): (usize, &(&str, Vec<u8>))| {
        Record::typed(&format!("http://example.org/{number:02}"), DATE, mime, body)
    };
    Scratch::with_store(&[(
        "a.warc.gz",
        gzip_warc(&documents.iter().enumerate().map(record).collect::<Vec<_>>()),
    )])
}

#[test]
fn each_kind_of_document_has_a_title_and_a_text() {
    let word = "<w:document><w:p><w:r><w:t>Ap</w:t></w:r><w:r><w:t>ples &amp; pears</w:t></w:r></w:p>\
                <w:p><w:r><w:delText>deleted</w:delText><w:instrText>PAGE</w:instrText><w:t>2</w:t></w:r></w:p></w:document>";
    let slide = |text| format!("<p:sld><a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:sld>");
    let relation = |kind, target| {
        format!(
            "<Relationships><Relationship Id='r1' Target='{target}' \
             Type='http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}'/></Relationships>"
        )
    };
    let workbook = office(&[
        ("_rels/.rels", &relation("officeDocument", "xl/workbook.xml")),
        (
            "xl/workbook.xml",
            "<workbook xmlns:r='r'><sheets><sheet name='Apples &amp; pears' sheetId='1' r:id='r1'/></sheets></workbook>",
        ),
        ("xl/_rels/workbook.xml.rels", &relation("worksheet", "worksheets/sheet1.xml")),
        (
            "xl/worksheets/sheet1.xml",
            "<worksheet><sheetData><row r='1'><c r='A1' t='s'><v>0</v></c></row></sheetData></worksheet>",
        ),
        ("xl/sharedStrings.xml", "<sst><si><t>2</t></si></sst>"),
    ]);
    let open_text = "<office:text><text:h>Apples<text:s/>&amp; <text:span>pears</text:span></text:h><text:p>2</text:p></office:text>";
    let scratch = store_of(&[
        ("application/pdf", pdf("Yearly report", "Apples & pears\n2")),
        ("application/octet-stream", pdf("Yearly report", "Apples & pears\n2")),
        (&format!("{OFFICE}.wordprocessingml.document"), office(&[("word/document.xml", word)])),
        (
            &format!("{OFFICE}.presentationml.presentation"),
            office(&[
                ("ppt/slides/slide10.xml", &slide("2")),
                ("ppt/slides/slide9.xml", &slide("Apples &amp; pears")),
            ]),
        ),
        (&format!("{OFFICE}.spreadsheetml.sheet"), workbook),
        ("application/vnd.oasis.opendocument.text", open_document(open_text, "<manifest/>")),
    ]);
    let listing = scratch.agreed_listing("--format jsonl --fields title,text");
    assert_eq!(listing, "{\"title\":\"Yearly report\",\"text\":\"Apples & pears\\n2\"}\n".repeat(6));
    scratch.run("index-text store").quietly();
    let hits = scratch.run("search store title:yearly␣pears --format csv --fields snippet").quietly().text();
    assert_eq!(hits.matches("Apples & pears 2").count(), 6);
}

#[test]
fn a_pdf_has_a_language_and_its_broken_words_are_joined() {
    let text =
        "Die Bauern haben in diesem Jahr sehr viele Birnen ge-\nerntet, weil der Sommer lang und warm war.";
    let scratch = store_of(&[("application/pdf", pdf("", text))]);
    assert_eq!(scratch.rows("--text geerntet", "language"), ["deu"]);
}

#[test]
fn a_document_that_cannot_be_read_is_null_and_counted() {
    let lock = format!("<< /Filter /Standard /V 1 /R 2 /P -4 /O <{0}> /U <{0}> >>", "ab".repeat(32));
    let form = |content: &[u8], more: &str| {
        let head = format!("<< /Subtype /Form /BBox [0 0 9 9] /Length {} {more} >>\nstream\n", content.len());
        [head.as_bytes(), content, b"\nendstream"].concat()
    };
    let deflated = |bytes: &[u8], times: usize| {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        (0..times).for_each(|_| encoder.write_all(bytes).unwrap());
        encoder.finish().unwrap()
    };
    let bomb =
        form(&deflated(&deflated(&vec![b' '; 1 << 20], 1200), 1), "/Filter [/FlateDecode /FlateDecode]");
    let endless = form(b"/X Do", "/Resources << /XObject << /X 7 0 R >> >>");
    let word = format!("{OFFICE}.wordprocessingml.document");
    let scratch = store_of(&[
        ("application/pdf", pdf("", "apple")[..200].to_vec()),
        ("application/pdf", pdf_of("", "", &[lock.into_bytes()], "/Encrypt 7 0 R /ID [<ab> <ab>]")),
        ("application/pdf", pdf_of("", "/X Do", &[bomb], "")),
        ("application/pdf", pdf_of("", "/X Do", &[endless], "")),
        (&word, office(&[("word/document.xml", &format!("<w:t>{}</w:t>", "apple ".repeat(6 << 20)))])),
        (&word, office(&[("word/document.xml", "<w:t>apple</w:p>")])),
        (&word, b"\xd0\xcf\x11\xe0apple".to_vec()),
        ("application/vnd.oasis.opendocument.text", open_document("apple", "<manifest:encryption-data/>")),
        ("application/pdf", pdf("", "apple")),
    ]);
    let ran = scratch.run("query store --format jsonl --fields text").exits(0);
    let texts: Vec<Value> = ran.says("the document is encrypted").says("too much").json();
    assert!(texts[..8].iter().all(|row| row["text"].is_null()) && texts[8]["text"] == "apple", "{texts:?}");
    assert!(scratch.run("index-text store").exits(0).text().contains("8 documents have no readable text"));
    let found = scratch.run("search store apple --format jsonl").says("8 documents have no readable text");
    assert_eq!(found.exits(0).json().len(), 1);
}

#[test]
fn the_main_text_has_no_menus() {
    let story =
        "The growers met on Monday, and agreed that the harvest had been the best for many years. ".repeat(4);
    let page = format!(
        "<header><nav><a href=/>Home</a> <a href=/shop>Shop</a></nav></header>\
         <div><p>{story}</p><p>{story}</p></div><footer><a href=/legal>Imprint</a></footer>"
    );
    let scratch = store_of(&[
        ("text/html", page.into_bytes()),
        ("application/pdf", pdf("", "A report")),
        ("image/png", b"none".to_vec()),
        ("text/html", "<div>a, b".repeat(50_000).into_bytes()),
    ]);
    let rows = scratch
        .run("query store --format jsonl --fields main_text")
        .says("too deeply nested")
        .exits(0)
        .json();
    let texts: Vec<_> = rows.iter().map(|row| row["main_text"].as_str()).collect();
    assert_eq!(texts, [Some(&*format!("{0}\n{0}", story.trim())), Some("A report"), None, None]);
}

fn texts_of(documents: &[(&str, Vec<u8>)]) -> Vec<String> {
    let rows = store_of(documents).run("query store --format jsonl --fields text").quietly().json();
    rows.iter().map(|row| row["text"].as_str().unwrap().to_owned()).collect()
}

/// A PDF whose page is a form with a font of its own, which may refer to objects from number 9 on.
fn pdf_in_font(font: &str, content: &str, more: &[&str]) -> (&'static str, Vec<u8>) {
    let stream = |entries: &str, text: &str| {
        format!("<< /Length {} {entries} >>\nstream\n{text}\nendstream", text.len())
    };
    let form = stream(
        "/Subtype /Form /Resources << /Font << /G 8 0 R >> >>",
        &format!("BT /G 10 Tf 12 TL 50 700 Td {content} ET"),
    );
    let objects = [form, format!("<< /Type /Font {font} >>")]
        .into_iter()
        .chain(more.iter().map(|text| stream("", text)));
    ("application/pdf", pdf_of("", "/X Do", &objects.map(String::into_bytes).collect::<Vec<_>>(), ""))
}

#[test]
fn a_pdf_is_read_as_a_reader_sees_it() {
    const COURIER: &str = "/Subtype /Type1 /BaseFont /Courier /Encoding /WinAnsiEncoding";
    let hebrew =
        "1 begincodespacerange <00> <FF> endcodespacerange 1 beginbfrange <61> <7A> <05D0> endbfrange";
    let in_hebrew = |content| pdf_in_font(&format!("{COURIER} /ToUnicode 9 0 R"), content, &[hebrew]);
    let narrow = format!(
        "/Subtype /TrueType /BaseFont /Unknown /FirstChar 32 /LastChar 126 /Widths [{}]",
        "250 ".repeat(95)
    );
    let type_3 = "/Subtype /Type3 /FontBBox [0 0 5 7] /FontMatrix [1 0 0 1 0 0] /CharProcs << >> /FirstChar 1 /LastChar 3 \
                  /Widths [5 5 5] /Encoding << /Differences [1 /G68 /a105 /c115] >>";
    let japanese = "/Subtype /Type0 /BaseFont /Plain /Encoding /90ms-RKSJ-V /DescendantFonts [<< /Subtype /CIDFontType0 /BaseFont /Plain >>]";
    let (documents, expected): (Vec<_>, Vec<_>) = [
        (in_hebrew("(ed 1948 cba) Tj"), "אבג 1948 דה"),
        (in_hebrew("(a) Tj -6 0 Td (b) Tj -12 0 Td (c) Tj"), "אב ג"),
        (pdf_in_font(COURIER, "(all) Tj 0.3 0.2 Td (all) Tj", &[]), "all"),
        (pdf_in_font(COURIER, "(o) Tj /Span << /ActualText (ff) >> BDC (#$) Tj EMC (er) Tj", &[]), "offer"),
        (
            pdf_in_font(COURIER, r"(HAR- ) Tj (VEST in sum\255) ' (mer at Baden-) ' (Baden) '", &[]),
            "HARVEST in summer at Baden-\nBaden",
        ),
        (pdf_in_font(COURIER, r"[(caf\264) 600 (e)] TJ", &[]), "café"),
        (pdf_in_font(COURIER, "2 Tc (WIDE TITLE) Tj", &[]), "WIDE TITLE"),
        (pdf_in_font(&narrow, "(Mown meadow) Tj", &[]), "Mown meadow"),
        (pdf_in_font(type_3, "[<01> -500 <02> -4000 <020303>] TJ", &[]), "hi iss"),
        (pdf_in_font(japanese, "<938C8B9E> Tj", &[]), "東京"),
    ]
    .into_iter()
    .unzip();
    assert_eq!(texts_of(&documents), expected);
}

#[test]
fn a_pdf_has_the_values_of_its_form_but_no_password() {
    let field =
        |entries: &str| format!("<< /Subtype /Widget /Rect [0 0 9 9] /Parent << /FT /Tx {entries} >> >>");
    let annotations = format!("/Annots [{} {}] /Contents", field("/V (Bees)"), field("/V (secret) /Ff 8192"));
    // The offsets are wrong after this, so the file also has to be repaired.
    let file = String::from_utf8(pdf("", "Course")).unwrap().replace("/Contents", &annotations);
    assert_eq!(texts_of(&[("application/pdf", file.into_bytes())]), ["Course\nBees"]);
}

#[test]
fn a_document_is_known_by_its_bytes() {
    let word = office(&[("word/document.xml", "<w:p><w:t>apple</w:t></w:p>")]);
    let scratch = store_of(&[
        ("text/html", pdf("", "apple")),
        ("image/jpeg", pdf("", "apple")),
        ("application/zip", word),
        ("text/plain", br"{\rtf1 apple}".to_vec()),
        ("text/html", b"<p>A file starts with %PDF-1.4".to_vec()),
        ("application/zip", zip(&[("apple.txt", b"apple")], CompressionMethod::DEFLATE)),
        ("text/plain", b"%!PS-Adobe-3.0 (apple) show".to_vec()),
    ]);
    assert_eq!(scratch.rows("--text apple", "main_text"), ["apple"; 4]);
    scratch.run("index-text store").exits(0);
    assert_eq!(scratch.rows("--text apple", "text"), ["apple"; 4]);
    scratch.run("search store pdf").says("1 document has no readable text");
}

#[test]
fn charts_smart_art_rtf_and_books_have_their_words() {
    let chart = "<c:chart><a:p><a:t>Yield</a:t></a:p><c:f>A1</c:f><c:strCache><c:v>Pears</c:v></c:strCache><c:numCache><c:v>7</c:v></c:numCache></c:chart>";
    let word = office(&[
        ("word/document.xml", "<w:p><w:t>Report</w:t></w:p>"),
        ("word/charts/chart1.xml", chart),
        ("word/diagrams/data1.xml", "<dgm:t><a:p><a:t>Sowing</a:t></a:p></dgm:t>"),
        ("word/diagrams/drawing1.xml", "<a:p><a:t>Sowing</a:t></a:p>"),
    ]);
    let rtf = br"{\rtf1\ansi\deff0{\fonttbl{\f0 Times;}{\f1\fcharset204 Arial;}{\f2\fcharset128 Mincho;}}{\*\generator x}
Caf\'e9 {\f1 \'e4\'e0} {\f2 \'93\'8c} \u1488? \{{\b b}old\}{\v hidden}\par{\field{\*\fldinst LINK}{\fldrslt link}}{\pict\bin2 }}}}";
    let package = b"<package><item id='b' href='b%20.xhtml'/><item id='a' href='../a.xhtml'/><itemref idref='a'/><itemref idref='b'/></package>";
    let book: [(&str, &[u8]); 4] = [
        ("META-INF/container.xml", b"<container><rootfile full-path='text/book.opf'/></container>"),
        ("text/book.opf", package),
        ("text/b .xhtml", b"<p>Two</p>"),
        ("a.xhtml", b"<head><title/></head><p>One</p>"),
    ];
    let texts = texts_of(&[
        (OFFICE, word),
        ("application/rtf", rtf.to_vec()),
        ("application/epub+zip", zip(&book, CompressionMethod::DEFLATE)),
    ]);
    assert_eq!(texts, ["Report\nSowing\nYield\nPears", "Café да 東 א {bold}\nlink", "One\nTwo"]);
}

#[test]
fn the_formats_from_before_2007_have_their_words() {
    let document =
        |name| ("application/octet-stream", std::fs::read(test_data("documents").join(name)).unwrap());
    for text in texts_of(&["report.doc", "report.xls", "report.ppt"].map(document)) {
        assert!(text.contains("Crème of quince") && text.contains("Груша"), "{text}");
    }
    assert!(texts_of(&[document("report.doc")])[0].contains("の東京で"));
}

#[test]
fn a_helper_that_is_killed_says_nothing_about_its_document() {
    let slow =
        pdf_of("", &format!("{} BT /F 9 Tf (apple) Tj ET", "0 0 m 9 9 l S ".repeat(1_000_000)), &[], "");
    let scratch = store_of(&[("application/pdf", slow)]);
    let mut indexer = scratch.command("index-text store").spawn().unwrap();
    let helper = loop {
        assert!(indexer.try_wait().unwrap().is_none(), "no helper was seen");
        if let Some(helper) = children_of(indexer.id()).pop() {
            break helper;
        }
    };
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &format!("kill -KILL {helper}")])
            .status()
            .unwrap()
            .success()
    );
    assert!(indexer.wait().unwrap().success());
    assert_eq!(scratch.run("query store --text apple --count").quietly().text(), "1\n");
}

#[test]
fn boxes_comments_and_ruby_do_not_enter_words() {
    let word = "<w:p><w:ruby><w:rt><w:t>かんじ</w:t></w:rt><w:rubyBase><w:t>漢字</w:t></w:rubyBase></w:ruby><w:p><w:t>box</w:t></w:p></w:p>";
    let open = "<text:p>漢字<text:ruby-text>かんじ</text:ruby-text><office:annotation><dc:creator>A</dc:creator><text:p>box</text:p></office:annotation></text:p>";
    let rtf =
        br"{\rtf1{\field{\*\fldinst EQ \\o(\\s\\up 9(kanji),{\u28450?\u23383?})}}\par{\upr{?}{\*\ud{box}}}}";
    let documents = [
        (OFFICE, office(&[("word/document.xml", word)])),
        (OFFICE, open_document(open, "")),
        (OFFICE, rtf.to_vec()),
    ];
    assert_eq!(texts_of(&documents), ["漢字\nbox"; 3]);
}

/// This program has no call of `init`. It runs itself, so that its `PATH` can be another.
#[test]
fn a_program_without_init_has_an_installed_command_as_its_helper_or_else_a_thread() {
    const NAME: &str =
        "documents::a_program_without_init_has_an_installed_command_as_its_helper_or_else_a_thread";
    if let Ok(helpers) = std::env::var("EXPECTED_HELPERS") {
        let scratch = store_of(&[("application/pdf", pdf("", "apple"))]);
        let capture = warcstore::Source::open(scratch.path("store"))
            .unwrap()
            .first(&warcstore::Query::all())
            .unwrap()
            .unwrap();
        assert_eq!(capture.field(&warcstore::Field::Text).unwrap(), "apple");
        assert_eq!(children_of(std::process::id()).len().to_string(), helpers);
        return;
    }
    let installed = std::path::Path::new(env!("CARGO_BIN_EXE_warcstore")).parent().unwrap();
    for (path, helpers) in [(installed, "1"), ("/nowhere".as_ref(), "0")] {
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        let output = again
            .args(["--exact", NAME])
            .env("PATH", path)
            .env("EXPECTED_HELPERS", helpers)
            .output()
            .unwrap();
        let said = String::from_utf8(output.stdout).unwrap();
        assert!(said.contains("1 passed"), "{said}");
    }
}

fn children_of(process: u32) -> Vec<String> {
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten();
    let lists: String =
        threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("children"))).collect();
    lists.split_whitespace().map(str::to_owned).collect()
}
