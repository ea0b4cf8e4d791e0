//! Spelling a filter's value as its field does, and refusing one that the field can never have.

use encoding_rs::Encoding;
use warcstore_content::language_code_for;
use warcstore_format::digest::Digest;
use warcstore_format::host;
use warcstore_format::surt::has_scheme;
use warcstore_text::QUALITIES;

use crate::capture::domain_of;
use crate::field::{Field, FieldType};

/// The error is worded to follow the filter in a message.
pub(super) fn spelt_for(field: &Field, value: &str) -> Result<String, String> {
    let lower = value.to_ascii_lowercase();
    match field {
        Field::Host => host_in(value),
        Field::Domain => {
            let host = host_in(value)?;
            let domain = domain_of(host.clone());
            if domain != host {
                return Err(format!("names a host and no domain: write host={host} or domain={domain}"));
            }
            Ok(domain)
        }
        Field::Mime if lower != "*/*" && lower.contains(['*', ',', ';', '|', ' ']) => {
            Err("names no single type: use --mime, which takes kinds and lists, or mime~regex".to_owned())
        }
        Field::Mime if lower == "warc/revisit" => {
            Err("names no capture's type: write type=revisit".to_owned())
        }
        Field::Mime if !lower.contains('/') => {
            Err("needs a whole type, such as text/html: for a part of one, write mime~regex".to_owned())
        }
        Field::Charset => Encoding::for_label(value.as_bytes())
            .map(|encoding| encoding.name().to_owned())
            .ok_or_else(|| "names no encoding, such as UTF-8 or windows-1252".to_owned()),
        Field::Method | Field::Extension if value.contains([',', '|', ' ']) => {
            Err("names several values: for alternatives write field~a|b".to_owned())
        }
        Field::Url if (value.contains('.') && !has_scheme(value.as_bytes())) || value.ends_with("/*") => {
            Err("needs a whole URL, as its capture spells it: for a part of one, write url~regex".to_owned())
        }
        Field::Type if !["response", "resource", "revisit"].contains(&&*lower) => {
            Err("names no type: use response, resource or revisit".to_owned())
        }
        Field::Quality if !QUALITIES.contains(&&*lower) => {
            Err(format!("names no quality: use one of {}", QUALITIES.join(", ")))
        }
        Field::Language => language_code_for(value)
            .map(str::to_owned)
            .ok_or_else(|| "names no language: use a code of three letters, such as language=eng".to_owned()),
        Field::Digest => {
            Ok(Digest::parse(value.as_bytes()).map_or_else(String::new, |digest| digest.to_string()))
        }
        Field::Method => Ok(value.to_ascii_uppercase()),
        Field::Extension => Ok(value.trim_start_matches(['*', '.']).to_lowercase()),
        Field::Id
        | Field::Mime
        | Field::Type
        | Field::Quality
        | Field::BodySha1
        | Field::BodyMd5
        | Field::BodySha256 => Ok(lower),
        _ if field.field_type() == FieldType::Boolean => match &*lower {
            "true" | "yes" | "1" => Ok("true".to_owned()),
            "false" | "no" | "0" => Ok("false".to_owned()),
            _ => Err("needs true or false".to_owned()),
        },
        _ => Ok(value.to_owned()),
    }
}

/// The one host that a value names, in lower case and ASCII.
fn host_in(value: &str) -> Result<String, String> {
    let name = value.trim_matches(['[', ']']);
    if name.parse::<std::net::Ipv6Addr>().is_ok() {
        return Ok(name.to_ascii_lowercase());
    }
    let is_bare_name =
        name.chars().all(|c| c.is_alphanumeric() || "-._".contains(c)) && !name.starts_with('.');
    let found = if is_bare_name { host(name.as_bytes()) } else { None };
    found.ok_or_else(|| {
        "needs one bare name, such as example.com: for several, or for a pattern, use ~regex".to_owned()
    })
}
