//! A public archive, or any other CDX server: its name, its pace, its listings and its captures.

mod listing;
mod replay;

pub use listing::{Narrowing, Scope};
pub use replay::Rebuilt;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use url::Url;
use warcstore_format::text::{has_extension, without_gz};
use warcstore_format::{Error, Problem, ReadAt, Result};

use crate::answer::{Answer, Request, Wanted, without_secrets};
use crate::pace::{Lane, Pace};
use crate::path::stays_inside;
use listing::Dialect;

/// Says whether the caller wants to stop waiting.
pub type IsInterrupted<'a> = &'a (dyn Fn() -> bool + Sync);

/// How many requests a minute a service asks its clients to stay within.
#[derive(Clone, Copy)]
struct Limits {
    index: f64,
    captures: f64,
}

/// Four fifths of the Wayback Machine's limits, as its staff ask.
const WAYBACK: Limits = Limits { index: 24.0, captures: 480.0 };
const COMMON_CRAWL: Limits = Limits { index: 60.0, captures: 109.0 };
/// Four fifths of Arquivo.pt's, which are the only ones that another public archive is known to state.
const OTHER: Limits = Limits { index: 200.0, captures: 320.0 };

/// A server that lists captures, and the place that their records come from.
#[derive(Clone)]
pub struct CdxServer {
    index: Url,
    /// The URL below which it replays, if that is how captures are had.
    replay: Option<Url>,
    /// Otherwise, where its archives are.
    pub archives: Vec<PathBuf>,
    dialect: OnceLock<Dialect>,
    limits: Limits,
    is_public_service: bool,
    /// The time between any two requests, if the user has set it.
    own_interval: Option<Duration>,
}

fn web_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or_else(|| {
        Error::InvalidArgument(
            "after wayback+ or cdx+ comes a URL that starts with http:// or https://".to_owned(),
        )
    })
}

fn below(root: &Url, path: &str) -> Url {
    let mut url = root.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path.split('/'));
    }
    url
}

impl CdxServer {
    /// The server that a source's name stands for, if it is `wayback:`, `wayback+URL`, `commoncrawl:NAME` or `cdx+URL`.
    pub fn named(source: &Path, archives: &[PathBuf]) -> Result<Option<CdxServer>> {
        let name = source.to_str().unwrap_or_default();
        let Some((kind, rest)) = name.split_once([':', '+']) else { return Ok(None) };
        let is_url = name[kind.len()..].starts_with('+') && rest.contains("://");
        let mistake = |message: &str| Err(Error::InvalidArgument(message.to_owned()));
        let mut server = match (&*kind.to_ascii_lowercase(), is_url) {
            _ if source.exists() => return Ok(None),
            ("wayback", true) => CdxServer::wayback(&web_url(rest)?),
            ("wayback", false) if rest.is_empty() => CdxServer {
                is_public_service: true,
                ..CdxServer::wayback(&web_url("https://web.archive.org")?)
            },
            ("wayback", false) => {
                return mistake(
                    "write wayback: alone or wayback+URL, and then a space and the URL to look up",
                );
            }
            ("cdx", true) => CdxServer::plain(web_url(rest)?),
            ("commoncrawl", false)
                if !rest.is_empty()
                    && rest.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') =>
            {
                CdxServer::common_crawl(rest)?
            }
            ("commoncrawl", _) => return mistake("name one crawl, as in commoncrawl:CC-MAIN-2024-33"),
            _ => return Ok(None),
        };
        if !archives.is_empty() && server.replay.is_some() {
            return mistake("a Wayback Machine gives its captures through replay, so it takes no --archives");
        } else if !archives.is_empty() {
            server.archives = archives.to_vec();
        }
        Ok(Some(server))
    }

    fn plain(index: Url) -> CdxServer {
        CdxServer {
            index,
            replay: None,
            archives: Vec::new(),
            dialect: OnceLock::new(),
            limits: OTHER,
            is_public_service: false,
            own_interval: None,
        }
    }

    fn wayback(root: &Url) -> CdxServer {
        CdxServer {
            replay: Some(below(root, "web")),
            dialect: Dialect::InternetArchive.into(),
            limits: WAYBACK,
            ..CdxServer::plain(below(root, "cdx/search/cdx"))
        }
    }

    fn common_crawl(name: &str) -> Result<CdxServer> {
        Ok(CdxServer {
            archives: vec!["https://data.commoncrawl.org/".into()],
            dialect: Dialect::Paged.into(),
            limits: COMMON_CRAWL,
            is_public_service: true,
            ..CdxServer::plain(web_url(&format!(
                "https://index.commoncrawl.org/{}-index",
                name.to_ascii_uppercase()
            ))?)
        })
    }

    /// The same server, asked this many times a second in all. A public service can only be asked less often than its limit.
    pub fn at_rate(&self, rate: f64) -> Result<CdxServer> {
        if !(0.001..=1e9).contains(&rate) {
            return Err(Error::InvalidArgument(format!(
                "the rate is a number of requests a second, from 0.001 up, and cannot be {rate}"
            )));
        } else if self.is_public_service && rate * 60.0 > self.limits.index {
            let most = self.limits.index / 60.0;
            return Err(Error::InvalidArgument(format!(
                "{self} allows {most} requests a second; a higher rate is for a server of your own"
            )));
        }
        Ok(CdxServer { own_interval: Some(Duration::from_secs_f64(1.0 / rate)), ..self.clone() })
    }

    fn pace(&self, lane: Lane) -> Pace {
        let in_a_minute = match lane {
            Lane::Index => self.limits.index,
            Lane::Captures => self.limits.captures,
        };
        match self.own_interval {
            Some(interval) => Pace { lane: Lane::Index, interval },
            None => Pace { lane, interval: Duration::from_secs_f64(60.0 / in_a_minute) },
        }
    }

    /// The least time that fetching a capture takes at its pace.
    pub fn time_for_capture(&self) -> Duration {
        if self.replays() || self.web_folder().is_some() {
            self.pace(Lane::Captures).interval
        } else {
            Duration::ZERO
        }
    }

    /// Whether its captures are had through replay, and not from archives.
    pub fn replays(&self) -> bool {
        self.replay.is_some()
    }

    fn ask(&self, url: Url, wanted: Wanted, is_interrupted: IsInterrupted<'_>) -> Result<Answer> {
        let lane = if matches!(wanted, Wanted::Listing) { Lane::Index } else { Lane::Captures };
        let request = Request { url, wanted, pace: self.pace(lane) };
        #[cfg(feature = "remote")]
        return crate::remote::ask_politely(request, is_interrupted);
        #[cfg(not(feature = "remote"))]
        {
            let _ = (request, is_interrupted);
            Err(crate::path::lacks_remote())
        }
    }

    /// The folder of its archives, if that is one on a web server.
    pub fn web_folder(&self) -> Option<Url> {
        let [folder] = &self.archives[..] else { return None };
        let is_file = |url: &Url| {
            [".paths", ".warc", ".arc"].iter().any(|end| has_extension(without_gz(url.path()), end))
        };
        web_url(folder.to_str()?).ok().filter(|url| !is_file(url))
    }

    /// The bytes of a record in that folder, with one request. Returns `None` if the record cannot be had in this way.
    pub fn range(
        &self,
        name: &str,
        offset: u64,
        length: u64,
        is_interrupted: IsInterrupted<'_>,
    ) -> Result<Option<Arc<dyn ReadAt>>> {
        let is_addressed = stays_inside(name) && !name.contains("://") && length > 0;
        let Some(folder) = self.web_folder().filter(|_| is_addressed) else { return Ok(None) };
        let answer =
            self.ask(below(&folder, name), Wanted::Range(offset..offset + length), is_interrupted)?;
        if answer.status == 206 {
            return Ok(Some(answer.body));
        }
        let reason = format!("{} answered {}", without_secrets(&folder), answer.status);
        Err(Error::Damaged(Problem::new(name, Some(warcstore_format::Place::at(offset)), reason)))
    }
}

/// The address of its index, without any password.
impl fmt::Display for CdxServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&without_secrets(&self.index))
    }
}
