//! Calling a library that may panic on bad input.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_CONTAINING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, and returns `None` if it panics. No message is printed for such a panic, since the caller reports it.
pub fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    static SILENCE: Once = Once::new();
    SILENCE.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_CONTAINING.get() {
                report(panic);
            }
        }));
    });
    let was_containing = IS_CONTAINING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work)).ok();
    IS_CONTAINING.set(was_containing);
    result
}
