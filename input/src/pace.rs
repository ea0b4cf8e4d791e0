//! How often a service may be asked. All the threads and sources of a process share one pace for each host.
#![cfg_attr(not(feature = "remote"), allow(dead_code))]

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use url::Url;

/// Services limit their index and their captures apart.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    Index,
    Captures,
}

/// The least time from one request in a lane to the next.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    pub lane: Lane,
    pub interval: Duration,
}

struct Host {
    paused_until: Instant,
    /// When each lane is free again.
    free_at: [Instant; 2],
}

static HOSTS: Mutex<BTreeMap<String, Host>> = Mutex::new(BTreeMap::new());

fn with_host<T>(url: &Url, work: impl FnOnce(&mut Host, Instant) -> T) -> T {
    let mut hosts = HOSTS.lock();
    let now = Instant::now();
    let host = hosts.entry(url.origin().ascii_serialization());
    work(host.or_insert(Host { paused_until: now, free_at: [now; 2] }), now)
}

impl Pace {
    /// Takes the turn for a request, or says how long to wait before trying again.
    pub fn take_turn(self, url: &Url) -> Result<(), Duration> {
        with_host(url, |host, now| {
            let start = host.free_at[self.lane as usize].max(host.paused_until);
            if start > now {
                return Err(start - now);
            }
            host.free_at[self.lane as usize] = now + self.interval;
            Ok(())
        })
    }
}

/// Holds back all requests to a URL's host.
pub(crate) fn pause(url: &Url, length: Duration) {
    with_host(url, |host, now| host.paused_until = host.paused_until.max(now + length));
}
