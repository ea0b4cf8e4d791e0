//! Running work that cannot be bounded from within, in a process of its own.
//!
//! The process is a fork, since a library has no program that it could start.
#![allow(unsafe_code)]

use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;

use crate::contained::contained;

/// A process that only waits is ended after this many times its allowance of processor time.
const PATIENCE: u32 = 10;

/// What isolated work may use.
#[derive(Clone, Copy)]
pub struct Allowance {
    /// Seconds of processor time. The clock would make the outcome depend on how busy the machine is.
    pub seconds: u32,
    /// Bytes of memory beyond what the process has set aside already.
    pub bytes: u64,
}

/// The bytes that `work` returns, or `None` if it panics, crashes or uses up its allowance.
///
/// `work` must only compute: it has no files, and no thread but its own.
pub fn isolated(allowance: Allowance, work: impl FnOnce() -> Vec<u8>) -> io::Result<Option<Vec<u8>>> {
    let (mut from_child, to_parent) = io::pipe()?;
    let memory_limit = address_space().map(|used| used + allowance.bytes);
    // The child must not be the one to set up the panic hook, which takes a lock.
    contained(|| ());
    // SAFETY: the child has only this thread, and leaves by `_exit`, so it runs no destructor of the parent's. It
    // changes only its own copy of memory. If it needs a lock that another thread held, its alarm ends it.
    let child = unsafe { libc::fork() };
    if child < 0 {
        return Err(io::Error::last_os_error());
    } else if child == 0 {
        confine(allowance.seconds, memory_limit, &to_parent);
        if let Some(bytes) = contained(work) {
            let _ = (&to_parent)
                .write_all(&bytes.len().to_ne_bytes())
                .and_then(|()| (&to_parent).write_all(&bytes));
        }
        // SAFETY: this call only ends the process.
        unsafe { libc::_exit(0) };
    }
    drop(to_parent);
    let mut length = [0; size_of::<usize>()];
    let mut bytes = Vec::new();
    let received = from_child.read_exact(&mut length).and_then(|()| {
        bytes.resize(usize::from_ne_bytes(length), 0);
        from_child.read_exact(&mut bytes)
    });
    // SAFETY: the status is not asked for, so no memory is touched.
    while unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) } < 0
        && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
    {}
    Ok(received.ok().map(|()| bytes))
}

/// How many bytes of addresses the process has, if the system says.
fn address_space() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let size = status.lines().find_map(|line| line.strip_prefix("VmSize:"))?;
    size.trim().strip_suffix(" kB")?.parse::<u64>().ok().map(|kilobytes| kilobytes << 10)
}

/// Limits the calling child, and closes every file but `kept`, so that it holds no lock and prints nothing.
fn confine(seconds: u32, memory_limit: Option<u64>, kept: &PipeWriter) {
    let limits = [
        (libc::RLIMIT_CPU, Some(seconds.into())),
        (libc::RLIMIT_CORE, Some(0)),
        (libc::RLIMIT_AS, memory_limit),
    ];
    let kept = kept.as_raw_fd();
    // SAFETY: these calls take plain numbers, and a pointer to a local that outlives its call. The files that are
    // closed belong to objects of the parent's, which the child never uses or drops.
    unsafe {
        for (resource, limit) in limits {
            limit.inspect(|&limit| {
                _ = libc::setrlimit(resource, &libc::rlimit { rlim_cur: limit, rlim_max: limit })
            });
        }
        libc::signal(libc::SIGALRM, libc::SIG_DFL);
        libc::alarm(seconds * PATIENCE);
        (0..kept).for_each(|file| _ = libc::close(file));
        #[cfg(target_os = "linux")]
        libc::syscall(libc::SYS_close_range, kept + 1, libc::c_uint::MAX, 0);
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    fn deep(depth: u64) -> u64 {
        if black_box(depth) == u64::MAX { 0 } else { black_box([deep(depth + 1); 64])[3] }
    }

    #[test]
    fn work_that_never_ends_or_overflows_gives_nothing() {
        let run = |work: fn() -> Vec<u8>| isolated(Allowance { seconds: 1, bytes: 64 << 20 }, work).unwrap();
        assert_eq!(run(|| vec![7; 1 << 20]), Some(vec![7; 1 << 20]));
        assert_eq!(run(|| panic!()), None);
        assert_eq!(run(|| vec![deep(0) as u8]), None);
        assert_eq!(run(|| black_box(vec![1; 256 << 20])[..1].to_vec()), None);
        assert_eq!(
            run(|| (0u64..).find(|&number| black_box(number) == u64::MAX).map_or(vec![], |_| vec![1])),
            None
        );
    }
}
