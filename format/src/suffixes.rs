//! The public suffix list. It is compiled into each function that calls it, at nearly a megabyte each, so only this one does.

/// A public suffix, such as `co.uk`.
pub struct Suffix {
    /// How many labels it has.
    pub labels: usize,
    /// Whether a company has listed it, as for `github.io`, and not a registry.
    pub is_private: bool,
}

/// The longest public suffix of a host's name. An unknown last label counts as one.
#[inline(never)]
pub fn public_suffix(name: &str) -> Option<Suffix> {
    let suffix = psl::suffix(name.as_bytes())?.trim();
    Some(Suffix {
        labels: suffix.as_bytes().split(|&byte| byte == b'.').count(),
        is_private: suffix.typ() == Some(psl::Type::Private),
    })
}

/// The part of a host's name that was registered: its public suffix, and the label before that.
pub fn registered_domain(name: &str) -> Option<&str> {
    let labels = public_suffix(name)?.labels;
    let name = name.strip_suffix('.').unwrap_or(name);
    let mut dots = name.rmatch_indices('.').map(|(at, _)| at);
    let before_suffix = dots.nth(labels - 1)?;
    let start = dots.next().map_or(0, |dot| dot + 1);
    (start < before_suffix).then(|| &name[start..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registered_domain_is_the_one_that_the_list_gives() {
        for name in [
            "www.example.com",
            "example.com",
            "com",
            "a.b.example.co.uk",
            "co.uk",
            "me.github.io",
            "github.io",
            "localhost",
            "a.site.example",
            "www.example.com.",
            "a.b.ck",
            "www.ck",
            "",
        ] {
            assert_eq!(registered_domain(name), psl::domain_str(name), "{name}");
        }
    }
}
