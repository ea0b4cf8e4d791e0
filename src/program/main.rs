//! The `warcstore` program. The commands are in the library, since the Python package has them too.

mod allocator;

use std::process::ExitCode;

fn main() -> ExitCode {
    warcstore::init();
    ExitCode::from(warcstore::cli::main(std::env::args_os(), allocator::give_back_large_buffers))
}
