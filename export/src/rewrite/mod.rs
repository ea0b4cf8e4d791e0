//! Rewriting pages and style sheets so that their URLs lead into an archive. Replay and the export of a site both use this.

mod addresses;
mod forms;
mod html;
mod xhtml;

pub use addresses::Addresses;
pub use html::{Rewriting, lenient_settings, rewrite};
pub use xhtml::with_end_tags;

use url::Url;
use warcstore_content::markup::Role;

/// Where a rewritten page is shown.
pub trait Place: Send {
    /// What stands for a URL in the page.
    fn path_of(&self, url: &Url, role: Role) -> String;
    /// Whether there is a capture of a URL.
    fn holds(&self, url: &Url) -> bool;
    /// The markup that offers the page's refresh, which leads to `path`, as a link.
    fn notice_of_refresh(&self, path: &str, url: &str) -> String;
    /// Set if the page is shown in a server's sandbox.
    fn sandbox(&self) -> Option<Sandbox<'_>>;
}

/// How a page behaves in a server's sandbox, where it has no scripts and can lead only itself or the whole window elsewhere.
pub struct Sandbox<'a> {
    /// Whether every link opens in the whole window.
    pub opens_links_on_top: bool,
    /// If its forms are to work, the path to which the URL of a POST is appended.
    pub root_of_posts: Option<&'a str>,
}

/// What is added to a page that has no frame around it.
pub struct Banner {
    /// The markup for its top.
    pub bar: String,
    /// An iframe of the page, which replaces a `frameset` because a browser shows no banner beside one.
    pub frame: String,
}
