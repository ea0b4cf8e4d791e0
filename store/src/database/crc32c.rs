//! The processor's CRC32C instructions for a prebuilt RocksDB.
//!
//! RocksDB checksums every blob that it writes or reads, and a portable build does that in software. The linker
//! script that `scripts/prepare-build` writes redirects that one function here. The checksums are the same.
#![allow(unsafe_code)]

use crc_fast::{CrcAlgorithm, Digest};

/// `rocksdb::crc32c::Extend(uint32_t, const char*, size_t)`
///
/// # Safety
/// `data` must be readable for `length` bytes.
// SAFETY: no other library has a symbol of this name.
#[unsafe(export_name = "warcstore_crc32c_extend")]
unsafe extern "C" fn extend(crc: u32, data: *const u8, length: usize) -> u32 {
    if length == 0 {
        return crc;
    }
    let mut digest = Digest::new_with_init_state(CrcAlgorithm::Crc32Iscsi, u64::from(!crc));
    // SAFETY: the caller vouches for the bytes, and with a length above 0 the pointer is not null.
    digest.update(unsafe { std::slice::from_raw_parts(data, length) });
    digest.finalize() as u32
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_sum_in_two_parts_gives_the_standard_check_value() {
        // SAFETY: each pointer is to a literal of the given length.
        let sum = unsafe { super::extend(super::extend(0, b"1234".as_ptr(), 4), b"56789".as_ptr(), 5) };
        assert_eq!(sum, 0xe306_9283);
    }
}
