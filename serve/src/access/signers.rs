//! The secrets with which each user's passes are signed. Forgetting a user's secret ends all those passes.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use warcstore_format::Result;

use crate::http::Signer;

/// A proxy does not say when one of its users goes or changes a password, but it stops sending that user's requests.
const UNSEEN_TIME: Duration = Duration::from_secs(10 * 60);

struct Secret {
    signer: Signer,
    /// The user's hash in the htpasswd file when the secret was made. A user whom only a proxy knows has none.
    password: Option<String>,
    seen: Instant,
}

impl Secret {
    fn holds(&self, password: &Option<String>, now: Instant) -> bool {
        self.password == *password
            && (password.is_some() || now.saturating_duration_since(self.seen) < UNSEEN_TIME)
    }
}

/// By user.
#[derive(Default)]
pub(super) struct Signers(Mutex<HashMap<String, Secret>>);

impl Signers {
    /// Notes that a user, whose hash is now `password`, has just been vouched for by a password or a proxy.
    pub fn sign_in(&self, user: &str, password: Option<String>, now: Instant) -> Result<Signer> {
        let mut signers = self.0.lock();
        if let Some(secret) = signers.get_mut(user).filter(|secret| secret.holds(&password, now)) {
            secret.seen = now;
            return Ok(secret.signer.clone());
        }
        let signer = Signer::new(user)?;
        signers.insert(user.to_owned(), Secret { signer: signer.clone(), password, seen: now });
        Ok(signer)
    }

    /// What has signed the passes of a user, whose hash is now `password`, if those still hold.
    pub fn signer_of(&self, user: &str, password: &Option<String>, now: Instant) -> Option<Signer> {
        self.0
            .lock()
            .get(user)
            .filter(|secret| secret.holds(password, now))
            .map(|secret| secret.signer.clone())
    }

    /// Ends a user's passes at once.
    pub fn forget(&self, user: &str) {
        self.0.lock().remove(user);
    }

    /// Forgets the secrets that have ended, so that putting an old password back does not revive its passes.
    pub fn prune(&self, password_of: impl Fn(&str) -> Option<String>, now: Instant) {
        self.0.lock().retain(|user, secret| secret.holds(&password_of(user), now));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_passes_of_a_proxys_user_end_when_it_stops_vouching() {
        let signers = Signers::default();
        let start = Instant::now();
        let after = |minutes: u64| start + Duration::from_secs(60 * minutes);
        let pass = signers.sign_in("ada", None, start).unwrap().added_to("/store/2020im_/a");
        assert_eq!(signers.sign_in("ada", None, after(9)).unwrap().added_to("/store/2020im_/a"), pass);
        assert!(signers.signer_of("ada", &None, after(18)).is_some());
        assert!(signers.signer_of("ada", &None, after(19)).is_none());
        assert_ne!(signers.sign_in("ada", None, after(20)).unwrap().added_to("/store/2020im_/a"), pass);
    }
}
