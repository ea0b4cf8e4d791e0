//! One run of a request's handler: the time and the memory that it has, and when it must stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use warcstore_format::{Error, Result};
use warcstore_query::MemoryBudget;

use super::capacity::{Capacity, Memory};
use super::limits;

/// An attempt never waits for memory, since it would keep its thread and what it holds already. It stops, and the request
/// is run again once that much memory is free.
pub(crate) struct Attempt {
    capacity: Arc<Capacity>,
    started: Instant,
    allowed: Duration,
    /// When the allowed time last began anew, in milliseconds after `started`. Each part that is sent renews it.
    renewed: AtomicU64,
    is_abandoned: AtomicBool,
    memory: Mutex<Memory>,
    /// The most MiB that it has asked for.
    wanted: AtomicU32,
    lacks_memory: AtomicBool,
}

impl Attempt {
    pub fn new(capacity: &Arc<Capacity>, allowed: Duration, memory: Memory) -> Arc<Attempt> {
        Arc::new(Attempt {
            capacity: Arc::clone(capacity),
            started: Instant::now(),
            allowed,
            renewed: AtomicU64::new(0),
            is_abandoned: AtomicBool::new(false),
            memory: Mutex::new(memory),
            wanted: AtomicU32::new(0),
            lacks_memory: AtomicBool::new(false),
        })
    }

    /// Whether it has used up its time, has lost its client, or lacks memory.
    pub fn must_stop(&self) -> bool {
        self.is_abandoned.load(Ordering::Relaxed) || self.lacks_memory() || self.time_left().is_zero()
    }

    pub fn time_left(&self) -> Duration {
        let renewed = Duration::from_millis(self.renewed.load(Ordering::Relaxed));
        self.allowed.saturating_add(renewed).saturating_sub(self.started.elapsed())
    }

    pub fn renew_after(&self, wait: Duration) {
        self.renewed.store((self.started.elapsed() + wait).as_millis() as u64, Ordering::Relaxed);
    }

    pub fn abandon(&self) {
        self.is_abandoned.store(true, Ordering::Relaxed);
    }

    pub fn lacks_memory(&self) -> bool {
        self.lacks_memory.load(Ordering::Relaxed)
    }

    pub fn wanted_mebibytes(&self) -> u32 {
        self.wanted.load(Ordering::Relaxed)
    }

    /// Takes what it lacks of this many MiB, if that much is free now.
    pub fn try_to_hold(&self, mebibytes: u32) -> bool {
        self.memory.lock().try_to_grow(mebibytes)
    }

    /// Gives back its memory. The handler must have returned.
    pub fn release(&self) {
        self.memory.lock().release();
    }
}

impl MemoryBudget for Attempt {
    fn reserve(&self, bytes: u64) -> Result<()> {
        if bytes <= limits::FREE_BYTES {
            return Ok(());
        }
        let mebibytes = bytes.div_ceil(1 << 20).min(limits::SHARED_MIB.into()) as u32;
        self.wanted.fetch_max(mebibytes, Ordering::Relaxed);
        if !self.try_to_hold(mebibytes) {
            self.lacks_memory.store(true, Ordering::Relaxed);
            return Err(Error::Interrupted);
        }
        Ok(())
    }

    fn in_turn(&self, read: &mut dyn FnMut()) {
        self.capacity.read_in_turn(read);
    }
}
