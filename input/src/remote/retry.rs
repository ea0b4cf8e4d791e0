//! Which failures are tried again, and after how long.

use std::time::Duration;

const DEFAULT_RETRIES: u32 = 8;
const FIRST_DELAY: Duration = Duration::from_millis(200);
const LONGEST_DELAY: Duration = Duration::from_secs(20);
/// How long to wait for a connection, and for each part of an answer.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_ASKED_DELAY: Duration = Duration::from_secs(120);

/// How many times in a row a request that makes no progress is tried again.
fn retries() -> u32 {
    std::env::var("WARCSTORE_RETRIES").ok().and_then(|count| count.parse().ok()).unwrap_or(DEFAULT_RETRIES)
}

/// Why a request failed. No reason quotes a URL or an answer's body, since either can hold credentials.
#[derive(Clone, Debug)]
pub(crate) enum Failure {
    NotFound,
    /// A temporary failure that is worth a retry, with the delay that the server asked for.
    Passing(String, Option<Duration>),
    Lasting(String),
}

impl Failure {
    pub fn lasting(reason: impl Into<String>) -> Failure {
        Failure::Lasting(reason.into())
    }

    pub fn changed() -> Failure {
        Failure::lasting("it changed while it was being read")
    }

    pub fn endless_listing() -> Failure {
        Failure::lasting("the server's listing does not advance")
    }

    /// Adds the server's own name for the error.
    pub fn with_name(self, name: &str) -> Failure {
        match self {
            Failure::NotFound => self,
            Failure::Passing(reason, delay) => Failure::Passing(format!("{reason} ({name})"), delay),
            Failure::Lasting(reason) => Failure::Lasting(format!("{reason} ({name})")),
        }
    }
}

/// Whether a word from an answer looks like an error's name rather than a credential, and so is safe to show.
pub(crate) fn is_error_name(word: &str) -> bool {
    (1..=64).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
}

/// The innermost cause, which says what happened without naming the request.
pub(crate) fn cause_of(error: &(dyn std::error::Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |error| error.source()).last();
    innermost.map(ToString::to_string).unwrap_or_default()
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Failure {
        let is_ours = error.is_builder() || error.is_redirect();
        let reason = cause_of(&error.without_url());
        let is_lasting = is_ours || reason.contains("certificate");
        if is_lasting { Failure::Lasting(reason) } else { Failure::Passing(reason, None) }
    }
}

#[derive(Default)]
pub(crate) struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Waits until it is time to try again, or gives the failure back.
    pub async fn after(&mut self, failure: Failure) -> Result<(), Failure> {
        match failure {
            Failure::Passing(_, asked) if self.failures < retries() => {
                let own = FIRST_DELAY.saturating_mul(1 << self.failures.min(16)).min(LONGEST_DELAY);
                // Jitter keeps requests that were throttled together from all being retried together.
                let delay = own.mul_f64(0.75 + fastrand::f64() / 2.0);
                self.failures += 1;
                tokio::time::sleep(asked.unwrap_or_default().min(LONGEST_ASKED_DELAY).max(delay)).await;
                Ok(())
            }
            Failure::Passing(reason, _) => {
                Err(Failure::Lasting(format!("{reason} (tried {} times)", self.failures + 1)))
            }
            other => Err(other),
        }
    }
}

pub(crate) async fn retrying<T, F: Future<Output = Result<T, Failure>>>(
    attempt: impl Fn() -> F,
) -> Result<T, Failure> {
    let mut backoff = Backoff::default();
    loop {
        match attempt().await {
            Ok(value) => return Ok(value),
            Err(failure) => backoff.after(failure).await?,
        }
    }
}
