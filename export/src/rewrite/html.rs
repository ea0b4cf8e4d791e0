//! Rewriting a page as it streams, into UTF-8.

use std::cell::RefCell;
use std::io::{self, Read, Write};

use encoding_rs::Encoding;
use htmlize::unescape_attribute;
use lol_html::html_content::{ContentType, Element, TextChunk};
use lol_html::{HandlerResult, HtmlRewriter, MemorySettings, Settings, element, end, text};
use warcstore_content::markup::{Role, lazily_set_by, refresh_url};

use super::Banner;
use super::addresses::Addresses;
use super::forms::{Forms, value_of};

/// The most bytes of one tag, style sheet or `noscript` that are held in memory.
const MAX_HELD_BYTES: usize = 16 << 20;
/// How deep markup nested in `noscript` and `srcdoc` is rewritten. Anything deeper is dropped.
const MAX_DEPTH: usize = 3;
/// The banner goes before the first element that is not one of these.
const BEFORE_CONTENT: [&str; 10] =
    ["html", "head", "title", "meta", "link", "base", "style", "script", "noscript", "template"];

/// Decodes a page, and passes it through a rewriter.
pub fn rewrite(
    page: &mut dyn Read,
    encoding: &'static Encoding,
    settings: Settings<'_, 'static>,
    output: &mut dyn Write,
) -> io::Result<()> {
    let mut decoder = encoding.new_decoder_with_bom_removal();
    let written = RefCell::new(Vec::new());
    let mut rewriter =
        HtmlRewriter::new(settings, |bytes: &[u8]| written.borrow_mut().extend_from_slice(bytes));
    let mut buffer = vec![0; 16 << 10];
    loop {
        let count = page.read(&mut buffer)?;
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(count).unwrap_or(0));
        let _ = decoder.decode_to_string(&buffer[..count], &mut text, count == 0);
        rewriter.write(text.as_bytes()).map_err(io::Error::other)?;
        output.write_all(&written.take())?;
        if count == 0 {
            rewriter.end().map_err(io::Error::other)?;
            return output.write_all(&written.take());
        }
    }
}

/// Settings under which any markup is taken, within a limit on memory.
pub fn lenient_settings<'h>() -> Settings<'h, 'static> {
    let memory = MemorySettings::new().with_max_allowed_memory_usage(MAX_HELD_BYTES);
    Settings::new().with_strict(false).with_memory_settings(memory)
}

/// The rewriting of one page.
pub struct Rewriting {
    addresses: RefCell<Addresses>,
    forms: RefCell<Forms>,
    /// The banner for the top of the page and the refresh notice for its foot, until each has been written.
    banner: RefCell<Option<Banner>>,
    onward: RefCell<Option<String>>,
}

impl Rewriting {
    /// `refresh` is the response's header of that name.
    pub fn new(addresses: Addresses, banner: Option<Banner>, refresh: Option<&str>) -> Rewriting {
        let rewriting = Rewriting {
            addresses: addresses.into(),
            forms: RefCell::default(),
            banner: banner.into(),
            onward: None.into(),
        };
        refresh.inspect(|instruction| rewriting.note_refresh(instruction));
        rewriting
    }

    /// Writes the page as it is read.
    pub fn run(self, page: &mut dyn Read, output: &mut dyn Write) -> io::Result<()> {
        let encoding = self.addresses.borrow().encoding;
        rewrite(page, encoding, self.settings(0), output)
    }

    fn settings(&self, depth: usize) -> Settings<'_, 'static> {
        let mut styles = String::new();
        let mut fallback = String::new();
        lenient_settings()
            .append_element_content_handler(element!("*", move |element| self.element(element, depth)))
            .append_element_content_handler(text!("style", move |chunk| {
                replace_whole(chunk, &mut styles, |css| self.addresses.borrow().in_css(css))
            }))
            // Scripts are off, so a browser shows a `noscript` as markup. lol_html passes it as text, unrewritten.
            .append_element_content_handler(text!("noscript", move |chunk| {
                replace_whole(chunk, &mut fallback, |markup| self.nested(markup, depth))
            }))
            .append_document_content_handler(end!(move |end| {
                if depth == 0 {
                    let rest = [self.banner.take().map(|banner| banner.bar), self.onward.take()];
                    rest.iter().flatten().for_each(|markup| end.append(markup, ContentType::Html));
                }
                Ok(())
            }))
    }

    fn nested(&self, markup: &str, depth: usize) -> String {
        if depth >= MAX_DEPTH {
            return String::new();
        }
        lol_html::rewrite_str(markup, self.settings(depth + 1)).unwrap_or_default()
    }

    fn element(&self, element: &mut Element<'_, '_>, depth: usize) -> HandlerResult {
        let name = element.tag_name();
        let is_sandboxed = self.addresses.borrow().place.sandbox().is_some();
        if name == "noscript" && !is_sandboxed {
            // Elsewhere a policy stops the scripts, and a browser then hides this all the same.
            element.remove_and_keep_content();
        } else if name == "base" {
            value_of(element, "href").inspect(|url| self.addresses.borrow_mut().declare_base(url));
            // The `base` element is dropped, but its target has to stay because it applies to every link.
            match value_of(element, "target").filter(|target| is_other_window(target)) {
                Some(_) if !is_sandboxed => element.remove_attribute("href"),
                Some(_) => element.replace("<base target=\"_top\">", ContentType::Html),
                None => element.remove(),
            }
        } else if name == "meta"
            && let Some(header) = value_of(element, "http-equiv")
        {
            if header.trim().eq_ignore_ascii_case("refresh") {
                self.note_refresh(&value_of(element, "content").unwrap_or_default());
            }
            element.remove();
        } else {
            self.rewrite_attributes(element, &name, depth)?;
        }
        match self.banner.borrow_mut().take_if(|_| depth == 0 && !BEFORE_CONTENT.contains(&&*name)) {
            Some(Banner { bar, .. }) if name == "body" => element.prepend(&bar, ContentType::Html),
            Some(Banner { bar, frame }) if name == "frameset" => {
                element.replace(&(bar + &frame), ContentType::Html)
            }
            Some(Banner { bar, .. }) => element.before(&bar, ContentType::Html),
            None => {}
        }
        Ok(())
    }

    /// Makes the notice for a refresh header or `meta` element. As in a browser, only the first one counts.
    fn note_refresh(&self, instruction: &str) {
        if let Some(url) = refresh_url(instruction).map(|url| &instruction[url]) {
            let addresses = self.addresses.borrow();
            let notice = || addresses.place.notice_of_refresh(&addresses.rewritten(url, Role::Link), url);
            self.onward.borrow_mut().get_or_insert_with(notice);
        }
    }

    fn rewrite_attributes(&self, element: &mut Element<'_, '_>, name: &str, depth: usize) -> HandlerResult {
        let attributes: Vec<(String, String)> =
            element.attributes().iter().map(|found| (found.name(), found.value())).collect();
        let value_of =
            |name: &str| attributes.iter().find(|(known, _)| known == name).map(|(_, value)| &**value);
        // Of two attributes with one name a browser uses the first, so going in reverse lets the first one win.
        for (attribute, raw) in attributes.iter().rev() {
            let value = unescape_attribute(raw);
            let rewritten = match &**attribute {
                "integrity" | "crossorigin" | "ping" => None,
                "target" if is_other_window(&value) && self.addresses.borrow().place.sandbox().is_some() => {
                    Some("_top".to_owned())
                }
                "style" if value.contains('(') => Some(self.addresses.borrow().in_css(&value)),
                "srcdoc" => Some(self.nested(&value, depth)),
                // An SVG animation could give a link an address that was never rewritten.
                "attributename" if value.trim().ends_with("href") => None,
                _ if lazily_set_by(name, attribute).is_some() => continue,
                _ => match Role::of(name, attribute, value_of)
                    .or(attribute.ends_with("href").then_some(Role::Link))
                {
                    Some(role) => Some(self.addresses.borrow().rewritten(&value, role)),
                    None => continue,
                },
            };
            match rewritten {
                Some(value) => element
                    .set_attribute(attribute, &value.replace('&', "&amp;"))
                    .unwrap_or_else(|_| element.remove_attribute(attribute)),
                None => element.remove_attribute(attribute),
            }
        }
        let addresses = self.addresses.borrow();
        for (attribute, raw) in &attributes {
            let Some(set) = lazily_set_by(name, attribute) else { continue };
            let url = unescape_attribute(raw);
            let role = Role::of(name, set, value_of);
            // A crawler that ran no scripts may have got only the stand-in.
            let has_stand_in =
                value_of("src").is_some_and(|url| !url.is_empty() && !url.starts_with("data:"));
            if let Some(role) = role.filter(|_| !has_stand_in || addresses.holds(&url)) {
                element.set_attribute(set, &addresses.rewritten(&url, role).replace('&', "&amp;"))?;
                let style = element.get_attribute("style").unwrap_or_default();
                element.set_attribute("style", &format!("opacity:1;visibility:inherit;{style}"))?;
            }
        }
        let Some(sandbox) = addresses.place.sandbox() else { return Ok(()) };
        let sends_forms = sandbox.root_of_posts.is_some();
        match name {
            "a" | "area" if sandbox.opens_links_on_top => {
                if let Some(url) = element.get_attribute("href").or(element.get_attribute("xlink:href")) {
                    let is_within_page = url.trim_start().starts_with('#');
                    element.set_attribute("target", if is_within_page { "_self" } else { "_top" })?;
                }
            }
            "form" if sends_forms => {
                let action = value_of("action").map(unescape_attribute);
                self.forms.borrow_mut().rewrite_form(element, action.as_deref(), &addresses)?;
            }
            "input" | "button" if sends_forms => {
                let action = value_of("formaction").map(unescape_attribute);
                self.forms.borrow().rewrite_control(element, action.as_deref(), &addresses)?;
            }
            _ => {}
        }
        Ok(())
    }
}

/// Whether a target must become `_top`, because the sandbox lets a frame navigate only itself or the top window.
fn is_other_window(target: &str) -> bool {
    !target.is_empty() && !target.eq_ignore_ascii_case("_self")
}

/// Collects the chunks of a text node, and rewrites the text once the last chunk has come.
fn replace_whole(
    chunk: &mut TextChunk<'_>,
    held: &mut String,
    rewrite: impl Fn(&str) -> String,
) -> HandlerResult {
    if held.len() < MAX_HELD_BYTES {
        held.push_str(chunk.as_str());
    }
    if chunk.last_in_text_node() {
        chunk.replace(&rewrite(&std::mem::take(held)), ContentType::Html);
    } else {
        chunk.remove();
    }
    Ok(())
}
