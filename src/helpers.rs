//! What a program does at its start, and when it is ended.

use warcstore_common::helpers;

/// Call this first in `main`, so that documents and main texts are parsed in helper processes with limits on their time and memory.
/// The program is then started again as its own helper, and in those processes this call does not return.
///
/// Without it, an installed `warcstore` is the helper. If there is none, parsing is done on a thread, where nothing limits it.
pub fn init() {
    if std::env::args_os().nth(1).is_some_and(|first| first == helpers::ARGUMENT) {
        helpers::serve(&warcstore_content::PARSERS);
    }
    // On Linux this name holds even when an upgrade has replaced the program's file.
    let program =
        if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() };
    if let Ok(program) = program {
        helpers::start_with(vec![program.into(), helpers::ARGUMENT.into()]);
    }
}

/// Deletes the temporary stores and unfinished outputs of this process, also in S3, and then calls `exit`. It is for a
/// program that is about to end without unwinding, as on Ctrl-C.
pub fn delete_temporary_files(exit: impl FnOnce()) {
    warcstore_input::output::abort_uploads();
    warcstore_common::delete_temporary_files(exit);
}
