//! Tells the crate whether RocksDB is prebuilt and not bundled, so that its CRC32C function can be replaced.

use std::env;

fn main() {
    println!("cargo::rerun-if-env-changed=ROCKSDB_LIB_DIR");
    println!("cargo::rerun-if-env-changed=ROCKSDB_STATIC");
    println!("cargo::rustc-check-cfg=cfg(prebuilt_rocksdb)");
    let is_prebuilt = env::var_os("ROCKSDB_LIB_DIR").is_some() && env::var_os("ROCKSDB_STATIC").is_none();
    if is_prebuilt && env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-cfg=prebuilt_rocksdb");
    }
}
