//! The links and embeds of a page or a style sheet, as absolute URLs.

use encoding_rs::Encoding;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use url::Url;
use warcstore_format::browser_url;

use crate::budget::{Budget, MAX_LINKS, TOO_MANY_TAGS};
use crate::document::{Document, Syntax};
use crate::html::{ParsedHtml, Tag};
use crate::markup::{Role, css_urls, refresh_url, srcset_urls};

/// The links of one page so far.
struct Links {
    /// What the URLs are relative to.
    base: Option<Url>,
    /// The encoding that a browser gives their query strings.
    encoding: &'static Encoding,
    found: Vec<Value>,
    budget: Budget,
}

/// The links of a page or a style sheet, unless there are too many.
pub fn links_of(content: &Document, url: &str) -> Result<Option<Vec<Value>>, &'static str> {
    let budget = Budget::for_page(&content.text);
    let mut links = Links { base: browser_url(url), encoding: encoding_rs::UTF_8, found: Vec::new(), budget };
    match content.page() {
        Some(page) if page.lacks_tags => return Err(TOO_MANY_TAGS),
        Some(page) => {
            links.encoding = content.encoding;
            links.add_page(page)?;
        }
        None if content.syntax == Syntax::Css => links.add_styles(&content.text)?,
        None => return Ok(None),
    }
    Ok(Some(links.found))
}

/// A picture that a page shows.
pub struct Picture {
    /// Its absolute URL.
    pub url: String,
    /// Its alt text, and then its name.
    pub caption: String,
}

/// The pictures of a page, in order.
pub fn pictures_of(content: &Document, url: &str) -> Vec<Picture> {
    let mut pictures = Vec::new();
    let Some(page) = content.page().filter(|page| page.tags_named("img").next().is_some()) else {
        return pictures;
    };
    let budget = Budget::for_page(&content.text);
    let mut links = Links { base: browser_url(url), encoding: content.encoding, found: Vec::new(), budget };
    links.take_base_of(page);
    for tag in page.tags_named("img") {
        let alt = tag.get("alt").unwrap_or_default().trim();
        for (written, role) in urls_of(tag) {
            let is_shown = role != Role::Link && !written.trim().is_empty();
            let Some(url) = links.resolve(written).filter(|url| is_shown && !url.cannot_be_a_base()) else {
                continue;
            };
            if links.budget.spend(url.as_str().len() + alt.len()).is_err() {
                return pictures;
            }
            let name = name_of_picture(url.as_str());
            let caption = if alt.is_empty() { name } else { format!("{alt} · {name}") };
            pictures.push(Picture { url: url.into(), caption });
        }
    }
    pictures
}

/// The last part of a URL's path, decoded and without its extension.
pub fn name_of_picture(url: &str) -> String {
    let path = url.split(['?', '#']).next().unwrap_or_default();
    let file = path.rsplit('/').next().unwrap_or_default();
    let name = file.rsplit_once('.').map_or(file, |(name, _)| name);
    percent_decode_str(name).decode_utf8_lossy().into_owned()
}

impl Links {
    fn take_base_of(&mut self, page: &ParsedHtml) {
        let href = page.tags_named("base").find_map(|base| base.get("href"));
        let declared = href.and_then(|href| self.resolve(href)).filter(|base| !base.cannot_be_a_base());
        self.base = declared.or(self.base.take());
    }

    fn add_page(&mut self, page: &ParsedHtml) -> Result<(), &'static str> {
        self.take_base_of(page);
        for tag in &page.tags {
            let text = tag.get("alt").filter(|_| tag.name != "a").unwrap_or(&tag.text).trim();
            urls_of(tag).into_iter().try_for_each(|(url, role)| self.add(url, role, &tag.name, text))?;
        }
        page.styles.iter().try_for_each(|css| self.add_styles(css))
    }

    fn add_styles(&mut self, css: &str) -> Result<(), &'static str> {
        // A bare fragment names a part of the page itself.
        let mut urls = css_urls(css).into_iter().filter(|found| !found.url.starts_with('#'));
        urls.try_for_each(|found| self.add(&found.url, found.role, "style", ""))
    }

    fn resolve(&self, url: &str) -> Option<Url> {
        let options = Url::options().base_url(self.base.as_ref());
        options.encoding_override(Some(&|query| self.encoding.encode(query).0)).parse(url).ok()
    }

    fn add(&mut self, url: &str, role: Role, element: &str, text: &str) -> Result<(), &'static str> {
        // These schemes hold their content, and name no other resource.
        let is_reference = |url: &Url| !["data", "javascript", "about", "blob"].contains(&url.scheme());
        let resolved =
            self.resolve(url).filter(is_reference).filter(|_| role == Role::Link || !url.trim().is_empty());
        let Some(url) = resolved else { return Ok(()) };
        self.budget.spend(url.as_str().len() + text.len())?;
        if self.found.len() == MAX_LINKS {
            return Err(TOO_MANY_TAGS);
        }
        self.found.push(json!({
            "url": String::from(url),
            "text": (!text.is_empty()).then_some(text),
            "kind": if role == Role::Link { "link" } else { "embed" },
            "element": element,
        }));
        Ok(())
    }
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
