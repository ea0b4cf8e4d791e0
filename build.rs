//! Tells the linker how to make the program, but not the library.

use std::path::Path;
use std::process::Command;

fn main() {
    // These are the linker scripts that `scripts/prepare-build` has written.
    println!("cargo::rerun-if-env-changed=WARCSTORE_PROGRAM_LINKS");
    if let Ok(folder) = std::env::var("WARCSTORE_PROGRAM_LINKS") {
        println!("cargo::rustc-link-arg-bins=-L{folder}");
    }
    // Generic code gives many functions with the same bytes, and LLD can keep just one of each.
    if links_with_lld() {
        println!("cargo::rustc-link-arg-bins=-Wl,--icf=all");
    }
}

/// A toolchain from rustup has LLD, and uses it for this one target. Other linkers refuse its options.
fn links_with_lld() -> bool {
    let variable = |name| std::env::var(name).unwrap_or_default();
    let has_other_linker =
        !variable("RUSTC_LINKER").is_empty() || variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if variable("TARGET") != "x86_64-unknown-linux-gnu" || has_other_linker {
        return false;
    }
    let Ok(printed) = Command::new(variable("RUSTC")).args(["--print", "target-libdir"]).output() else {
        return false;
    };
    Path::new(String::from_utf8_lossy(&printed.stdout).trim()).with_file_name("bin/gcc-ld/ld.lld").exists()
}
