//! The URLs in CSS, found with a browser's tokenizer.

use std::ops::Range;

use cssparser::{ParseError, Parser, Token};

use super::Role;

/// A URL in a style sheet.
pub struct CssUrl {
    /// Where it is written, without its quotes.
    pub place: Range<usize>,
    /// The URL with its escapes undone.
    pub url: String,
    /// Whether the URL points to another style sheet or to media.
    pub role: Role,
}

/// The URLs in a style sheet, in order.
pub fn css_urls(css: &str) -> Vec<CssUrl> {
    let mut urls = Vec::new();
    find_in_block(&mut Parser::new(css), None, &mut urls);
    urls
}

/// Collects the URLs in a block. `of_strings` is the role of its quoted strings if they are URLs, as in `image-set()`.
fn find_in_block(parser: &mut Parser<'_>, of_strings: Option<Role>, urls: &mut Vec<CssUrl>) {
    let mut is_import = false;
    let mut is_namespace = false;
    loop {
        let start = parser.position();
        let Ok(token) = parser.next_including_whitespace_and_comments().cloned() else { return };
        let written = parser.slice_from(start);
        let imported = is_import.then_some(Role::Style);
        let mut add = |url: &str, opening: usize, closing: &str, role: Role| {
            let length = written[opening..].strip_suffix(closing).unwrap_or(&written[opening..]).len();
            let start = start.byte_index() + opening;
            urls.push(CssUrl { place: start..start + length, url: url.to_owned(), role });
        };
        let mut enter = |of_strings: Option<Role>, urls: &mut Vec<CssUrl>| {
            // The parser refuses a depth that no real style sheet has, which bounds this recursion.
            let _: Result<(), ParseError<()>> = parser.parse_nested_block(|block| {
                find_in_block(block, of_strings, urls);
                Ok(())
            });
        };
        match &token {
            Token::WhiteSpace(_) | Token::Comment(_) => continue,
            Token::Semicolon | Token::CurlyBracketBlock if is_namespace => is_namespace = false,
            // A namespace is a name that looks like a URL, and selectors depend on its spelling.
            _ if is_namespace => {}
            Token::AtKeyword(name) => is_namespace = name.eq_ignore_ascii_case("namespace"),
            Token::UnquotedUrl(url) => {
                add(url, written.find('(').map_or(0, |at| at + 1), ")", imported.unwrap_or(Role::Media));
            }
            Token::QuotedString(url) if let Some(role) = imported.or(of_strings) => {
                add(url, 1, &written[..1], role)
            }
            Token::Function(name) => {
                let url_functions = ["url", "image-set", "-webkit-image-set"];
                let holds_urls = url_functions.iter().any(|known| name.eq_ignore_ascii_case(known));
                enter(holds_urls.then_some(imported.unwrap_or(Role::Media)), urls);
            }
            Token::CurlyBracketBlock | Token::ParenthesisBlock | Token::SquareBracketBlock => {
                enter(None, urls)
            }
            _ => {}
        }
        is_import = matches!(&token, Token::AtKeyword(name) if name.eq_ignore_ascii_case("import"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_found_where_a_browser_finds_them() {
        let nested = format!("{}{} p {{ a: url(after) }}", "(".repeat(100_000), ")".repeat(100_000));
        for (css, expected) in [
            ("@import 'a'; @IMPORT/**/url(b) print; @import url('c');", "Style a, Style b, Style c"),
            (r#"/* url(no) */ p { content: "url(no)"; a: URL( "b c" ), url(d) }"#, "Media b c, Media d"),
            (r#"@media (x) { p { a: image-set("é" 1x, url(b) 2x type("image/png")) } }"#, "Media é, Media b"),
            (
                r#"@font-face { src: url(a\(1\)) format("woff"), \75rl("\62 ") }"#,
                r"Media a(1) as a\(1\), Media b as \62 ",
            ),
            ("@namespace svg url(no); @namespace 'no'; p { a: url(a", "Media a"),
            ("p { a: url(no good); b: url('", "Media "),
            (&nested, "Media after"),
        ] {
            let show = |CssUrl { place, url, role }| match &css[place] {
                written if written == url => format!("{role:?} {url}"),
                written => format!("{role:?} {url} as {written}"),
            };
            assert_eq!(css_urls(css).into_iter().map(show).collect::<Vec<_>>().join(", "), expected);
        }
    }

    proptest::proptest! {
        #[test]
        fn places_can_be_replaced_in_order(css in r#"(url\(|image-set\(|@import|[\\"'(){}/*; \né0a]){0,40}"#) {
            let mut copied = 0;
            for CssUrl { place, .. } in css_urls(&css) {
                assert!(css.get(copied..place.start).is_some() && css.get(place.clone()).is_some());
                copied = place.end;
            }
        }
    }
}
