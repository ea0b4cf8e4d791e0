//! The files of a WASAPI listing, such as Archive-It's.

use std::collections::{BTreeMap, HashSet};

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;
use warcstore_format::{Error, Result};

use super::retry::{Failure, retrying};
use super::{RemoteUrl, Service, http};
use crate::credentials::has_credentials;

pub(crate) const PREFIX: &str = "wasapi+";

#[derive(Deserialize)]
struct Page {
    count: Option<usize>,
    next: Option<String>,
    files: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    filename: String,
    size: Option<u64>,
    #[serde(default)]
    locations: Vec<String>,
    /// Archive-It's form.
    checksums: Option<BTreeMap<String, Option<String>>>,
    /// The specification's: `sha1:…`, perhaps several with semicolons between them.
    checksum: Option<String>,
}

pub(crate) struct ListedFile {
    pub location: RemoteUrl,
    pub name: String,
    pub size: u64,
    /// The name of each algorithm, and the hash in hex.
    pub checksums: Vec<(String, String)>,
}

/// A password, and the listing that it was given for.
struct Account {
    listing: Url,
    user: String,
    password: Option<String>,
}

impl Account {
    fn of(listing: &Url) -> Account {
        let variable = |name| std::env::var(name).ok();
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let user =
            Some(decoded(listing.username())).filter(|user| !user.is_empty()).or(variable("WASAPI_USER"));
        let password = listing.password().map(decoded).or(variable("WASAPI_PASS"));
        Account { listing: listing.clone(), user: user.unwrap_or_default(), password }
    }

    /// The password is for the listing's own server, for others of its domain over TLS, and for those that the user names.
    fn is_for(&self, url: &Url) -> bool {
        let is_secure = url.scheme() == "https";
        let domain =
            |url: &Url| url.domain().and_then(warcstore_format::registered_domain).map(str::to_owned);
        let is_sibling = is_secure && domain(url).is_some() && domain(url) == domain(&self.listing);
        let authority = &url[url::Position::BeforeHost..url::Position::AfterPort];
        let named = std::env::var("WASAPI_HOSTS").unwrap_or_default();
        let is_named = named.split([',', ' ']).any(|host| host.eq_ignore_ascii_case(authority));
        url.origin() == self.listing.origin()
            || is_sibling
            || (is_named && (is_secure || self.listing.scheme() == "http"))
    }

    fn signed(&self, mut url: Url) -> Url {
        // A location with a signature of its own refuses a password.
        if !self.user.is_empty()
            && self.is_for(&url)
            && (url.path() == self.listing.path() || !has_credentials(url.as_str()))
        {
            let escaped = |text: &str| text.replace('%', "%25");
            let _ = url.set_username(&escaped(&self.user));
            let _ = url.set_password(self.password.as_deref().map(escaped).as_deref());
        }
        url
    }

    /// A URL that the listing gives. It may not lead to anything but a web server.
    fn resolve(&self, link: &str) -> Option<Url> {
        let mut base = self.listing.clone();
        let _ = (base.set_username(""), base.set_password(None));
        let url = base.join(link).ok().filter(|url| ["http", "https"].contains(&url.scheme()))?;
        Some(self.signed(url))
    }
}

async fn page_at(url: Url) -> Result<Page, Failure> {
    let body = retrying(|| async { Ok(http::get(&url, None).await?.bytes().await?) }).await?;
    serde_json::from_slice(&body).map_err(|_| Failure::lasting("its answer is not a WASAPI listing"))
}

/// All the files, in the listing's order. `address` is what follows [`PREFIX`].
pub(crate) fn list(address: &str) -> Result<Vec<ListedFile>> {
    let server = RemoteUrl::parse(address)?;
    let Service::Http(first) = &server.0 else {
        return Err(Error::InvalidArgument(format!(
            "after {PREFIX} comes a URL that starts with http:// or https://"
        )));
    };
    let account = Account::of(first);
    let mut next = Some(account.signed(first.clone()));
    let mut asked = HashSet::new();
    let mut files = Vec::new();
    let mut count = None;
    while let Some(url) = next.take() {
        if !asked.insert(url.clone()) {
            return Err(server.error(Failure::endless_listing()));
        }
        let page = server.run(page_at(url))?;
        count = count.or(page.count);
        if let Some(link) = page.next.filter(|link| !link.is_empty()) {
            next = Some(
                account
                    .resolve(&link)
                    .ok_or_else(|| Error::remote(&server, "its next page has no address"))?,
            );
        }
        for entry in page.files {
            files.push(
                file_of(entry, &account)
                    .ok_or_else(|| Error::remote(&server, "it lists a file with no address on the web"))?,
            );
        }
    }
    match count {
        Some(count) if files.len() < count => {
            Err(Error::remote(&server, format!("its listing ends after {} of {count} files", files.len())))
        }
        _ if files.is_empty() => Err(Error::remote(
            &server,
            "it lists no files, as it also does without the right password in WASAPI_USER and WASAPI_PASS",
        )),
        _ => Ok(files),
    }
}

fn file_of(entry: Entry, account: &Account) -> Option<ListedFile> {
    let locations: Vec<RemoteUrl> = entry
        .locations
        .iter()
        .filter_map(|link| Some(RemoteUrl(Service::Http(account.resolve(link)?))))
        .collect();
    let answers = |location: &&RemoteUrl| locations.len() == 1 || location.status().is_ok();
    let location = locations.iter().find(answers).or(locations.first())?.clone();
    let in_one_text =
        entry.checksum.iter().flat_map(|text| text.split([';', ','])).filter_map(|pair| pair.split_once(':'));
    let mut checksums: Vec<(String, String)> =
        in_one_text.map(|(name, hash)| (name.trim().to_owned(), hash.trim().to_owned())).collect();
    checksums.extend(entry.checksums.into_iter().flatten().filter_map(|(name, hash)| Some((name, hash?))));
    let name = entry.filename.rsplit(['/', '\\']).find(|name| !name.trim_matches('.').is_empty())?.to_owned();
    Some(ListedFile { location, name, size: entry.size.unwrap_or(0), checksums })
}
