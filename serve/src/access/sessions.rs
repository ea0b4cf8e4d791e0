//! The sessions of the readers who have signed in by the form. A cookie holds just a random name, so ending one here ends it for good.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use cookie::{Cookie, SameSite};
use data_encoding::BASE32_NOPAD;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use warcstore_format::Result;

use crate::http::random_bytes;

/// A session ends when its reader has asked for nothing for this long, and in any case after the longer time.
const IDLE_TIME: Duration = Duration::from_secs(30 * 60);
const LONGEST_TIME: Duration = Duration::from_secs(12 * 60 * 60);

struct Session {
    /// It is empty for a reader who gave the token.
    user: String,
    /// The user's hash in the htpasswd file when the session began.
    password: Option<String>,
    began: Instant,
    seen: Instant,
}

impl Session {
    fn holds(&self, password: &Option<String>, now: Instant) -> bool {
        self.password == *password
            && now.saturating_duration_since(self.seen) < IDLE_TIME
            && now.saturating_duration_since(self.began) < LONGEST_TIME
    }
}

pub(super) struct Sessions {
    /// A browser sends a host's cookies to all its ports, so each server's cookie has its port in its name.
    cookie_name: String,
    /// By the hash of their cookie's value, so that the time of a look-up tells nothing about that.
    open: Mutex<HashMap<[u8; 32], Session>>,
}

impl Sessions {
    pub fn new(port: u16) -> Sessions {
        Sessions { cookie_name: format!("warcstore-{port}"), open: Mutex::default() }
    }

    /// A cookie that no script can read, and that the browser forgets when it is closed.
    fn cookie(&self, value: String, is_secure: bool) -> Cookie<'static> {
        let cookie = Cookie::build((self.cookie_name.clone(), value));
        cookie.path("/").http_only(true).same_site(SameSite::Lax).secure(is_secure).build()
    }

    fn keys_in(&self, headers: &HeaderMap) -> Vec<[u8; 32]> {
        let lists = headers.get_all("cookie").iter().map(|list| String::from_utf8_lossy(list.as_bytes()));
        let cookies = lists.flat_map(Cookie::split_parse).flatten();
        let ours = cookies.filter(|cookie| cookie.name() == self.cookie_name);
        ours.map(|cookie| Sha256::digest(cookie.value()).into()).collect()
    }

    /// Gives the value for Set-Cookie.
    pub fn begin(
        &self,
        user: String,
        password: Option<String>,
        is_secure: bool,
        now: Instant,
    ) -> Result<String> {
        let value = BASE32_NOPAD.encode(&random_bytes::<20>()?);
        let session = Session { user, password, began: now, seen: now };
        self.open.lock().insert(Sha256::digest(&value).into(), session);
        Ok(self.cookie(value, is_secure).to_string())
    }

    /// The user of a request's session, if it has one that holds.
    pub fn user_of(
        &self,
        headers: &HeaderMap,
        password_of: impl Fn(&str) -> Option<String>,
        now: Instant,
    ) -> Option<String> {
        self.keys_in(headers).iter().find_map(|key| {
            let mut open = self.open.lock();
            let session =
                open.get_mut(key).filter(|session| session.holds(&password_of(&session.user), now))?;
            session.seen = now;
            Some(session.user.clone())
        })
    }

    /// Ends a request's sessions. It gives their users, and the value for Set-Cookie.
    pub fn end(&self, headers: &HeaderMap) -> (Vec<String>, String) {
        let ended = self.keys_in(headers).into_iter().filter_map(|key| self.open.lock().remove(&key));
        let mut cookie = self.cookie(String::new(), false);
        cookie.make_removal();
        (ended.map(|session| session.user).collect(), cookie.to_string())
    }

    /// Forgets those that no longer hold, and gives the users who are left with none.
    pub fn prune(&self, password_of: impl Fn(&str) -> Option<String>, now: Instant) -> Vec<String> {
        let mut open = self.open.lock();
        let ended = open.extract_if(|_, session| !session.holds(&password_of(&session.user), now));
        let mut users: Vec<String> = ended.map(|(_, session)| session.user).collect();
        users.retain(|user| open.values().all(|session| session.user != *user));
        users
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_ends_when_it_is_idle_or_old() {
        let sessions = Sessions::new(80);
        let start = Instant::now();
        let begin = || {
            let cookie = sessions.begin("ada".to_owned(), None, false, start).unwrap();
            let sent = format!("other=1; {}", cookie.split(';').next().unwrap());
            HeaderMap::from_iter([("cookie".parse().unwrap(), sent.parse().unwrap())])
        };
        let holds = |headers: &HeaderMap, minutes: u64| {
            sessions.user_of(headers, |_| None, start + Duration::from_secs(60 * minutes)).is_some()
        };
        let idle = begin();
        assert!(holds(&idle, 29) && holds(&idle, 58) && !holds(&idle, 88));
        let busy = begin();
        assert!((0..36).all(|step| holds(&busy, 20 * step)) && !holds(&busy, 720));
        assert_eq!(sessions.prune(|_| None, start + LONGEST_TIME), ["ada", "ada"]);
    }
}
