//! What all requests share, so that together they stay within the server's threads and memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use parking_lot::{Condvar, Mutex};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use super::limits;

pub(crate) struct Capacity {
    /// A permit for each request at work.
    turns: Arc<Semaphore>,
    /// What is left of [`limits::SHARED_MIB`].
    free_mebibytes: AtomicU32,
    memory_freed: Notify,
    /// How many requests are waiting for a turn or for memory.
    waiting: AtomicUsize,
    /// How many reads of unknown size are under way.
    reads: Mutex<usize>,
    read_ended: Condvar,
}

/// Some of the shared memory. It is given back when this is dropped.
pub(crate) struct Memory {
    capacity: Arc<Capacity>,
    mebibytes: u32,
}

impl Memory {
    pub fn none(capacity: &Arc<Capacity>) -> Memory {
        Memory { capacity: Arc::clone(capacity), mebibytes: 0 }
    }

    /// Takes what it lacks of this many MiB, if that much is free now.
    pub fn try_to_grow(&mut self, mebibytes: u32) -> bool {
        let lacking = mebibytes.saturating_sub(self.mebibytes);
        let free = &self.capacity.free_mebibytes;
        let has_grown =
            free.try_update(Ordering::SeqCst, Ordering::SeqCst, |free| free.checked_sub(lacking)).is_ok();
        if has_grown {
            self.mebibytes += lacking;
        }
        has_grown
    }

    pub fn release(&mut self) {
        if self.mebibytes > 0 {
            self.capacity.free_mebibytes.fetch_add(std::mem::take(&mut self.mebibytes), Ordering::SeqCst);
            self.capacity.memory_freed.notify_last();
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.release();
    }
}

/// Counts a request as waiting until it is dropped, as it also is if the client leaves.
struct Waiting<'a>(&'a AtomicUsize);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Counts a read as under way until it is dropped.
struct Reading<'a>(&'a Capacity);

impl Drop for Reading<'_> {
    fn drop(&mut self) {
        *self.0.reads.lock() -= 1;
        self.0.read_ended.notify_one();
    }
}

impl Capacity {
    pub fn new() -> Arc<Capacity> {
        Arc::new(Capacity {
            turns: Arc::new(Semaphore::new(limits::WORKERS)),
            free_mebibytes: AtomicU32::new(limits::SHARED_MIB),
            memory_freed: Notify::new(),
            waiting: AtomicUsize::new(0),
            reads: Mutex::new(0),
            read_ended: Condvar::new(),
        })
    }

    /// Whether some request is kept waiting by the others.
    pub fn is_short(&self) -> bool {
        self.waiting.load(Ordering::Relaxed) > 0
    }

    fn wait(&self) -> Waiting<'_> {
        self.waiting.fetch_add(1, Ordering::Relaxed);
        Waiting(&self.waiting)
    }

    pub async fn turn(&self) -> Option<OwnedSemaphorePermit> {
        if let Ok(turn) = Arc::clone(&self.turns).try_acquire_owned() {
            return Some(turn);
        }
        let _waiting = self.wait();
        Arc::clone(&self.turns).acquire_owned().await.ok()
    }

    /// The request that has begun to wait last is served first. Otherwise a reader would have to wait for every one of a
    /// crowd of clients that ask for large bodies and read nothing.
    pub async fn memory(self: &Arc<Capacity>, mebibytes: u32) -> Memory {
        let mut memory = Memory::none(self);
        if memory.try_to_grow(mebibytes) {
            return memory;
        }
        let _waiting = self.wait();
        loop {
            // A release that comes before this is awaited is not lost: it leaves a permit.
            self.memory_freed.notified().await;
            if memory.try_to_grow(mebibytes) {
                // What is left may be enough for the next.
                self.memory_freed.notify_last();
                return memory;
            }
        }
    }

    /// Blocks until fewer than [`limits::BLIND_READS`] others are reading, and then reads.
    pub fn read_in_turn(&self, read: &mut dyn FnMut()) {
        let mut reads = self.reads.lock();
        self.read_ended.wait_while(&mut reads, |reads| *reads >= limits::BLIND_READS);
        *reads += 1;
        drop(reads);
        let _reading = Reading(self);
        read();
    }
}
