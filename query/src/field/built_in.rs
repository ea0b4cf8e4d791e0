//! The built-in fields that take no argument.
//!
//! A new field needs only a line here: filters, exports, the command line, Python and Spark all use this table.

use std::sync::{Arc, LazyLock};

use serde_json::Value;
use warcstore_content::{language_of, links_of};
use warcstore_format::digest::Algorithm;
use warcstore_text::{quality_of, word_count};

use super::FieldType;
use super::definition::{Cost, Definition};
use super::values::{self, has_position, headers_json, of_page};
use crate::capture::CaptureProse;

macro_rules! built_in_fields {
    ($($(#[$doc:meta])* $variant:ident($name:literal, $cost:ident, $type:ident, $lineage:literal) = $work:expr;)*) => {
        /// A value that a capture has, or that is worked out from it on demand.
        ///
        /// It parses from its name, or from a call such as `http_header(Server)`, `css(h1)` or `json($.id)`.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Field {
            $($(#[$doc])* $variant,)*
            /// A header, a CSS selection, a JSON path, or a field of your own.
            Defined(Arc<Definition>),
        }

        pub(super) const BUILT_IN: &[Field] = &[$(Field::$variant),*];

        impl Field {
            pub(super) fn definition(&self) -> &Definition {
                match self {
                    $(Field::$variant => {
                        static DEFINITION: LazyLock<Definition> = LazyLock::new(|| {
                            let lineage = $lineage.split(' ').map(str::to_owned).collect();
                            Definition::new($name, Cost::$cost, FieldType::$type, lineage, $work)
                        });
                        &DEFINITION
                    })*
                    Field::Defined(definition) => definition,
                }
            }
        }
    };
}

// Each line gives a field's name, its cost, its column type, its path in `--format lineage`, and how it is worked out.
built_in_fields! {
    /// `urlkey`: the URL in SURT form.
    UrlKey("urlkey", Index, Text, "record surtUrl") = |capture| Ok(capture.urlkey().into());
    /// `url`
    Url("url", Index, Text, "record originalUrl") = |capture| Ok(capture.url().into());
    /// `host`
    Host("host", Index, Text, "record originalUrl host") = |capture| Ok(capture.host().into());
    /// `domain`: the registered domain, such as `example.co.uk`.
    Domain("domain", Index, Text, "record originalUrl domain") = |capture| Ok(capture.domain().into());
    /// `timestamp`: 14 digits, in UTC.
    Timestamp("timestamp", Index, Text, "record timestamp") = |capture| Ok(capture.time().to_string().into());
    /// `status`: the HTTP status.
    Status("status", Index, Integer, "record status") = |capture| Ok(capture.status().into());
    /// `mime`
    Mime("mime", Index, Text, "record mime") = |capture| Ok(capture.mime().into());
    /// `type`: `response`, `resource` or `revisit`.
    Type("type", Index, Text, "record type") =
        |capture| Ok(capture.has_real_type()?.then(|| capture.capture_type().as_str()).into());
    /// `digest`: the payload's digest.
    Digest("digest", Index, Text, "record digest") = |capture| Ok(capture.digest().into());
    /// `redirect`: where a 3xx response points.
    Redirect("redirect", Index, Text, "record redirectUrl") = |capture| Ok(capture.redirect().into());
    /// `length`: how many bytes the record takes in its file.
    Length("length", Index, Integer, "record compressedSize") =
        |capture| Ok(Some(capture.length()).filter(|&length| length > 0).into());
    /// `offset`: where the record starts in its file.
    Offset("offset", Index, Integer, "record offset") =
        |capture| Ok(has_position(capture).then(|| capture.offset()).into());
    /// `filename`
    Filename("filename", Index, Text, "record filename") =
        |capture| Ok(has_position(capture).then(|| capture.filename()).into());
    /// `http_headers`: names and values.
    HttpHeaders("http_headers", Record, Any, "httpHeader") =
        |capture| Ok(capture.http_headers()?.as_ref().map(headers_json).into());
    /// `warc_headers`: names and values.
    WarcHeaders("warc_headers", Record, Any, "recordHeader") =
        |capture| Ok(if capture.has_real_headers()? { headers_json(&capture.warc_headers()?) } else { Value::Null });
    /// `request`: the method, target, headers and body of the request that was answered.
    Request("request", Body, Any, "request") = values::request;
    /// `body`: the decoded body, in base64.
    Body("body", Body, Bytes, "payload") =
        |capture| Ok(capture.small_body()?.map(|body| data_encoding::BASE64.encode(&body)).into());
    /// `body_length`: the size of the decoded body, in bytes.
    BodyLength("body_length", Body, Integer, "payload length") = values::body_length;
    /// `body_sha1`: the SHA-1 of the decoded body, in hex.
    BodySha1("body_sha1", Body, Text, "payload sha1") = values::body_sha1;
    /// `mime_detected`: the MIME type as detected from the body's bytes.
    MimeDetected("mime_detected", Body, Text, "payload mime") = values::detected_mime;
    /// `charset`: the encoding that `content` was decoded from.
    Charset("charset", Body, Text, "payload charset") =
        |capture| Ok(capture.content()?.map(|content| content.encoding.name()).into());
    /// `content`: the body as text.
    Content("content", Body, Text, "payload string") =
        |capture| Ok(capture.content()?.map(|content| content.text.clone()).into());
    /// `title`
    Title("title", Page, Text, "payload string html title text") =
        |capture| Ok(capture.prose()?.and_then(|prose| prose.title).into());
    /// `text`: what a reader sees, with a line for each block.
    Text("text", Page, Text, "payload string html body text") =
        |capture| Ok(capture.prose()?.map(|prose| prose.text).into());
    /// `description`: from the page's metadata.
    Description("description", Page, Text, "payload string html meta description") =
        |capture| of_page(capture, |page| page.meta("description"));
    /// `keywords`: from the page's metadata.
    Keywords("keywords", Page, Text, "payload string html meta keywords") =
        |capture| of_page(capture, |page| page.meta("keywords"));
    /// `links`: links and embeds, each with `url`, `text`, `kind` and `element`.
    Links("links", Page, Links, "payload string html links") =
        |capture| Ok(capture.content()?.and_then(|page| capture.parsed(links_of(page, &capture.url()))).into());
    /// `language`: the language of the text, as an ISO 639-3 code.
    Language("language", Tree, Text, "payload string html body text language") =
        |capture| Ok(capture.prose()?.and_then(|prose| language_of(prose.text)).into());
    /// `main_text`: the text without the page's menus, headers and footers.
    MainText("main_text", Tree, Text, "payload string html main text") = |capture| Ok(capture.main_text()?.into());
    /// `method`: that of the request, such as `POST`.
    Method("method", Record, Text, "request method") =
        |capture| Ok(capture.read_request_query()?.map(|request| &*request.method).into());
    /// `post_key`: the `urlkey` with the request's method and body added, as pywb keys it.
    PostKey("post_key", Record, Text, "request postKey") =
        |capture| Ok(if capture.is_from_derivative() { Value::Null } else { capture.post_key()?.into() });
    /// `time`: the same as `timestamp`, but as a time.
    Time("time", Index, Time, "record time") = |capture| Ok(capture.time().to_iso().into());
    /// `last_modified`: the time in the header of that name.
    LastModified("last_modified", Record, Time, "httpHeader lastModified") = values::last_modified;
    /// `name`: the file name of a download, or else the last part of the URL's path.
    Name("name", Record, Text, "record name") = |capture| Ok(values::name(capture)?.into());
    /// `extension`: that of the name, in lower case.
    Extension("extension", Record, Text, "record name extension") = values::extension;
    /// `body_md5`: the MD5 of the decoded body, in hex.
    BodyMd5("body_md5", Body, Text, "payload md5") = |capture| values::hash(capture, Algorithm::Md5);
    /// `body_sha256`: its SHA-256.
    BodySha256("body_sha256", Body, Text, "payload sha256") = |capture| values::hash(capture, Algorithm::Sha256);
    /// `width`: of an image, in pixels.
    Width("width", Body, Integer, "payload width") = |capture| Ok(values::image_size(capture)?.map(|size| size.width).into());
    /// `height`
    Height("height", Body, Integer, "payload height") = |capture| Ok(values::image_size(capture)?.map(|size| size.height).into());
    /// `id`: the [`CaptureId`](warcstore_format::CaptureId).
    Id("id", Index, Text, "record id") = |capture| Ok(capture.id().to_string().into());
    /// `copy_count`: how many files hold the capture.
    CopyCount("copy_count", Index, Integer, "record copyCount") = |capture| Ok(capture.copy_count().into());
    /// `year`: such as `2008`.
    Year("year", Index, Text, "record time year") = |capture| Ok(capture.time().to_iso()[..4].into());
    /// `month`: such as `2008-04`.
    Month("month", Index, Text, "record time month") = |capture| Ok(capture.time().to_iso()[..7].into());
    /// `day`: such as `2008-04-30`.
    Day("day", Index, Text, "record time day") = |capture| Ok(capture.time().to_iso()[..10].into());
    /// `word_count`: that of `main_text`.
    WordCount("word_count", Tree, Integer, "payload string html main text wordCount") =
        |capture| Ok(capture.field(&Field::MainText)?.as_str().map(word_count).into());
    /// `markdown`: `main_text` with its headline, headings, lists, tables, links and code.
    Markdown("markdown", Tree, Text, "payload string html main markdown") = |capture| Ok(capture.markdown()?.into());
    /// `quality`: `ok`, or the name of the first of Gopher's rules that `main_text` fails.
    Quality("quality", Tree, Text, "payload string html main text quality") =
        |capture| Ok(capture.field(&Field::MainText)?.as_str().map(quality_of).into());
}
