//! Inflating a whole gzip member at once, which libdeflate does a third faster than a streaming decoder.
//!
//! This calls the C API, because the safe wrapper crate does not say where a member ends, as a WARC reader needs.
#![allow(unsafe_code)]

use libdeflate_sys as sys;

struct Decompressor(*mut sys::libdeflate_decompressor);

impl Drop for Decompressor {
    fn drop(&mut self) {
        // SAFETY: the pointer came from `libdeflate_alloc_decompressor` and is freed only here. Null is allowed.
        unsafe { sys::libdeflate_free_decompressor(self.0) }
    }
}

thread_local! {
    // SAFETY: the function has no preconditions. A null result is checked before each use.
    static DECOMPRESSOR: Decompressor = Decompressor(unsafe { sys::libdeflate_alloc_decompressor() });
}

/// Why a member was not inflated.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum InflateError {
    /// The output does not fit.
    TooLarge,
    /// The member is corrupt, or goes on past the input.
    Unreadable,
}

/// Replaces `output` with the content of the first member of `input`, and gives the member's length.
/// The content must fit in `room` bytes. Its checksum is checked.
pub(crate) fn inflate_member(input: &[u8], output: &mut Vec<u8>, room: usize) -> Result<usize, InflateError> {
    output.clear();
    output.reserve(room);
    let mut consumed = 0;
    let mut written = 0;
    let result = DECOMPRESSOR.with(|decompressor| {
        // SAFETY: the decompressor is valid and belongs to this thread. `input` is readable for its length,
        // and `output` has capacity for the `room` bytes that libdeflate may write.
        (!decompressor.0.is_null()).then(|| unsafe {
            sys::libdeflate_gzip_decompress_ex(
                decompressor.0,
                input.as_ptr().cast(),
                input.len(),
                output.as_mut_ptr().cast(),
                room,
                &mut consumed,
                &mut written,
            )
        })
    });
    match result {
        Some(sys::libdeflate_result_LIBDEFLATE_SUCCESS) => {
            // SAFETY: on success libdeflate has initialised the first `written` bytes, at most `room`.
            unsafe { output.set_len(written) };
            Ok(consumed)
        }
        Some(sys::libdeflate_result_LIBDEFLATE_INSUFFICIENT_SPACE) => Err(InflateError::TooLarge),
        _ => Err(InflateError::Unreadable),
    }
}
