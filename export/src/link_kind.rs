//! The kinds of link that an export can keep.

use std::str::FromStr;

use warcstore_common::choice_named;
use warcstore_format::{Error, Result};

/// Which of a page's links are wanted. It parses from its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkKind {
    /// Those that a reader can follow.
    Link,
    /// All that the page loads.
    Embed,
    /// Just the embeds of `img` elements.
    Image,
}

impl FromStr for LinkKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<LinkKind> {
        choice_named(
            "kind of link",
            name,
            &[("link", LinkKind::Link), ("embed", LinkKind::Embed), ("image", LinkKind::Image)],
        )
    }
}
