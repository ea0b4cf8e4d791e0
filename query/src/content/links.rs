//! The links and embeds of a page or a style sheet, as absolute URLs.

use encoding_rs::Encoding;
use serde_json::{Value, json};
use url::Url;
use warcstore_format::markup::{Role, css_urls, refresh_url, srcset_urls};

use super::{Page, Tag};

/// What a page's URLs are relative to, and the encoding that a browser gives their query strings.
struct Base {
    url: Option<Url>,
    encoding: &'static Encoding,
}

pub(crate) fn in_page(page: &Page, url: &str, encoding: &'static Encoding) -> Vec<Value> {
    let mut base = Base { url: Url::parse(url).ok(), encoding };
    let declared = page.tags_named("base").find_map(|base| base.get("href"));
    base.url = declared.and_then(|href| resolve(&base, href)).or(base.url);
    let mut links = Vec::new();
    for tag in &page.tags {
        let text = tag.get("alt").filter(|_| tag.name != "a").unwrap_or(&tag.text).trim();
        links.extend(
            urls_of(tag).into_iter().filter_map(|(url, role)| link(&base, url, role, &tag.name, text)),
        );
    }
    links.extend(page.styles.iter().flat_map(|css| in_styles(css, &base)));
    links
}

pub(crate) fn in_css(css: &str, url: &str) -> Vec<Value> {
    in_styles(css, &Base { url: Url::parse(url).ok(), encoding: encoding_rs::UTF_8 })
}

fn in_styles(css: &str, base: &Base) -> Vec<Value> {
    // A bare fragment names a part of the page itself.
    let urls = css_urls(css).into_iter().filter(|found| !found.url.starts_with('#'));
    urls.filter_map(|found| link(base, &found.url, found.role, "style", "")).collect()
}

fn urls_of(tag: &Tag) -> Vec<(&str, Role)> {
    let mut urls = Vec::new();
    for (index, (name, value)) in tag.attributes.iter().enumerate() {
        match Role::of(&tag.name, name, |other| tag.get(other)) {
            Some(_) if tag.attributes[..index].iter().any(|(earlier, _)| earlier == name) => {}
            Some(Role::MediaSet) => {
                urls.extend(srcset_urls(value).into_iter().map(|url| (&value[url], Role::Media)))
            }
            Some(role) => urls.push((&**value, role)),
            None if name == "content" && tag.has("http-equiv", "refresh") => {
                urls.extend(refresh_url(value).map(|url| (&value[url], Role::Link)));
            }
            None => {}
        }
    }
    urls
}

fn resolve(base: &Base, url: &str) -> Option<Url> {
    Url::options()
        .base_url(base.url.as_ref())
        .encoding_override(Some(&|query| base.encoding.encode(query).0))
        .parse(url)
        .ok()
}

fn link(base: &Base, url: &str, role: Role, element: &str, text: &str) -> Option<Value> {
    // These schemes hold their content, and name no other resource.
    let is_reference = |url: &Url| !["data", "javascript", "about", "blob"].contains(&url.scheme());
    let url =
        resolve(base, url).filter(is_reference).filter(|_| role == Role::Link || !url.trim().is_empty())?;
    Some(json!({
        "url": String::from(url),
        "text": (!text.is_empty()).then_some(text),
        "kind": if role == Role::Link { "link" } else { "embed" },
        "element": element,
    }))
}
