//! Telling whether a URL holds a secret.

/// A query parameter with one of these in its name is taken for a credential.
const SECRET_WORDS: [&str; 7] = ["auth", "credential", "delegation", "password", "secret", "sig", "token"];

pub(crate) fn has_credentials(url: &str) -> bool {
    let (start, query) = url.split_once('?').filter(|_| !url.starts_with("s3")).unwrap_or((url, ""));
    let user = start.split('/').nth(2).and_then(|authority| authority.split_once('@'));
    let mut names = query.split('&').map(|item| item.split('=').next().unwrap_or(item).to_ascii_lowercase());
    user.is_some() || names.any(|name| SECRET_WORDS.iter().any(|word| name.contains(word)))
}
