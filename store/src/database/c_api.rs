//! The two calls of RocksDB's C interface that its Rust binding lacks.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::ptr;

use librocksdb_sys as ffi;
use rocksdb::{AsColumnFamilyRef, AsRawPtr};
use warcstore_format::Result;

use crate::Family;
use crate::database::Database;

impl Database {
    /// Reads every block of every table, and checks its checksum.
    pub fn check_tables(&self) -> Result<()> {
        // SAFETY: the database is open for as long as `self` is borrowed.
        self.checked(|status| unsafe { ffi::rocksdb_verify_checksum(self.db.as_raw_ptr(), status) })
    }

    /// Gives each key of a family to `visit`. No blob is read, so a corrupt one does not stop this.
    pub fn for_each_key(&self, family: Family, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let handle = self.family(family)?.inner();
        // SAFETY: the database and the family outlive the cursor, which does not leave this function.
        // Its options are destroyed after it.
        let cursor = unsafe {
            let options = ffi::rocksdb_readoptions_create();
            ffi::rocksdb_readoptions_set_allow_unprepared_value(options, 1);
            let iterator = ffi::rocksdb_create_iterator_cf(self.db.as_raw_ptr(), options, handle);
            ffi::rocksdb_iter_seek_to_first(iterator);
            Cursor { iterator, options }
        };
        // SAFETY: the iterator is alive. A key is taken only while it is valid, and is used before it moves.
        unsafe {
            while ffi::rocksdb_iter_valid(cursor.iterator) != 0 {
                let mut length = 0;
                let key = ffi::rocksdb_iter_key(cursor.iterator, &mut length);
                visit(std::slice::from_raw_parts(key.cast(), length))?;
                ffi::rocksdb_iter_next(cursor.iterator);
            }
            self.checked(|status| ffi::rocksdb_iter_get_error(cursor.iterator, status))
        }
    }

    fn checked(&self, call: impl FnOnce(*mut *mut c_char)) -> Result<()> {
        let mut status = ptr::null_mut();
        call(&mut status);
        if status.is_null() {
            return Ok(());
        }
        // SAFETY: RocksDB has set the pointer to a C string of its own, which the caller must free once.
        unsafe {
            let error = self.error(CStr::from_ptr(status).to_string_lossy());
            ffi::rocksdb_free(status.cast());
            Err(error)
        }
    }
}

struct Cursor {
    iterator: *mut ffi::rocksdb_iterator_t,
    options: *mut ffi::rocksdb_readoptions_t,
}

impl Drop for Cursor {
    fn drop(&mut self) {
        // SAFETY: the cursor owns both, and nothing uses them afterwards.
        unsafe {
            ffi::rocksdb_iter_destroy(self.iterator);
            ffi::rocksdb_readoptions_destroy(self.options);
        }
    }
}
