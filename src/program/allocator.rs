//! The program's memory allocator, and how it is set up for a server.
#![allow(unsafe_code)]

// Records are allocated on one thread and freed on another, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Buffers of this many KiB or more count as large.
const LARGE_KIB: i32 = 256;

/// Gives a large buffer back to the system as soon as it is freed.
///
/// Allocators keep freed memory for a while, in the hope that it is soon needed again. A server bounds what its
/// responses hold at one time, but under many clients the memory so kept would be several times that bound.
pub fn give_back_large_buffers() {
    // SAFETY: the option is a plain number, of KiB, that mimalloc reads whenever it frees a range.
    unsafe {
        libmimalloc_sys::mi_option_set(
            libmimalloc_sys::mi_option_arena_purge_immediate_size,
            LARGE_KIB.into(),
        );
    }
    // RocksDB and zstd use the C library's allocator.
    #[cfg(target_env = "gnu")]
    // SAFETY: `mallopt` takes the allocator's own lock, and changes only where later blocks are put.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_KIB * 1024);
    }
}
