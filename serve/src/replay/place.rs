//! Where the URLs of a replayed page lead.

use encoding_rs::Encoding;
use url::Url;
use warcstore_content::markup::Role;
use warcstore_export::rewrite::{Addresses, Place, Sandbox};
use warcstore_format::Timestamp;
use warcstore_query::Capture;

use super::banner;
use crate::collection::{View, exactly};
use crate::http::Destination;

struct Replayed {
    view: View,
    time: Timestamp,
    /// The collection's path, and the time.
    root: String,
}

pub(super) fn addresses_in(view: &View, capture: &Capture, encoding: &'static Encoding) -> Addresses {
    let root = format!("{}/{}/", view.collection.root, capture.time());
    Addresses::new(
        Box::new(Replayed { view: view.clone(), time: capture.time(), root }),
        &capture.url(),
        encoding,
    )
}

impl Place for Replayed {
    fn path_of(&self, url: &Url, role: Role) -> String {
        let modifier = match role {
            Role::Link => return self.view.path_of(self.time, url.as_str()),
            Role::Frame => "if_",
            Role::Style => "cs_",
            Role::Script => "js_",
            Role::Media | Role::MediaSet => "im_",
        };
        self.view.embedded_path(format!("{}{modifier}", self.time), url.as_str())
    }

    fn holds(&self, url: &Url) -> bool {
        self.view.source.first(&exactly(url.as_str())).is_ok_and(|found| found.is_some())
    }

    fn notice_of_refresh(&self, path: &str, url: &str) -> String {
        banner::onward(path, url)
    }

    fn sandbox(&self) -> Option<Sandbox<'_>> {
        let is_navigation = self.view.destination != Destination::Other;
        Some(Sandbox {
            // So the bar always describes what is shown. A browser also sends credentials for the whole window, and giving each link a
            // pass instead would open up the whole archive.
            opens_links_on_top: is_navigation || self.view.visitor.is_signed_in,
            root_of_posts: is_navigation.then_some(&self.root),
        })
    }
}
