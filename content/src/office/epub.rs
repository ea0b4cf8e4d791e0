//! The text of an EPUB, which is HTML pages in a ZIP with a list of their order.

use std::collections::HashMap;
use std::io::{Cursor, Read};

use quick_xml::events::Event;
use url::Url;
use zip::ZipArchive;

use super::{Failure, MAX_TEXT_BYTES};
use crate::html::ParsedHtml;

type Zip<'a> = ZipArchive<Cursor<&'a [u8]>>;

pub(super) const CONTAINER: &str = "META-INF/container.xml";

fn bytes_of(zip: &mut Zip<'_>, name: &str) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    let entry = zip.by_name(name).map_err(|_| Failure::Broken)?;
    entry.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|_| Failure::Broken)?;
    if bytes.len() > MAX_TEXT_BYTES { Err(Failure::TooLarge) } else { Ok(bytes) }
}

/// The values of two attributes for each element of one name.
fn attributes_in(xml: &[u8], element: &str, names: [&str; 2]) -> Vec<[String; 2]> {
    let mut reader = quick_xml::Reader::from_reader(xml);
    let mut found = Vec::new();
    loop {
        match reader.read_event() {
            Ok(Event::Start(tag) | Event::Empty(tag)) if tag.local_name().as_ref() == element.as_bytes() => {
                let value = |name| {
                    let raw = tag.try_get_attribute(name).ok()??.value;
                    Some(quick_xml::escape::unescape(&String::from_utf8_lossy(&raw)).ok()?.into_owned())
                };
                found.push(names.map(|name| value(name).unwrap_or_default()));
            }
            Ok(Event::Eof) | Err(_) => return found,
            Ok(_) => {}
        }
    }
}

/// The name of the entry that a link in another one leads to.
fn resolved(from: &str, link: &str) -> Option<String> {
    let mut base = Url::parse("file:///").ok()?;
    base.set_path(from);
    let target = base.join(link).ok()?;
    Some(percent_encoding::percent_decode_str(&target.path()[1..]).decode_utf8_lossy().into_owned())
}

/// Gives the book's text, and the name of the entry that has its title.
pub(super) fn read(zip: &mut Zip<'_>) -> Result<(String, String), Failure> {
    let roots = attributes_in(&bytes_of(zip, CONTAINER)?, "rootfile", ["full-path", "media-type"]);
    let [package_name, _] = roots.into_iter().next().ok_or(Failure::Broken)?;
    let package = bytes_of(zip, &package_name)?;
    let links: HashMap<String, String> =
        attributes_in(&package, "item", ["id", "href"]).into_iter().map(|[id, link]| (id, link)).collect();
    let mut text = String::new();
    for [id, _] in attributes_in(&package, "itemref", ["idref", "linear"]) {
        let name = links.get(&id).and_then(|link| resolved(&package_name, link));
        let Some(name) = name.filter(|name| zip.index_for_name(name).is_some()) else { continue };
        let bytes = bytes_of(zip, &name)?;
        let (html, ..) = encoding_rs::UTF_8.decode(&bytes);
        if html.matches(char::REPLACEMENT_CHARACTER).count() > html.len() / 10 {
            return Err(Failure::Encrypted);
        }
        text.extend([&ParsedHtml::parse(html.as_bytes()).text, "\n"]);
        if text.len() > MAX_TEXT_BYTES {
            return Err(Failure::TooLarge);
        }
    }
    Ok((text, package_name))
}
