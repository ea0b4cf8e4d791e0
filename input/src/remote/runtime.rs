//! The Tokio runtime that makes all requests, behind calls that block.

use std::io;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use super::retry::Failure;

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    // This fails if the program that embeds us has installed its own TLS provider, which then stays in use.
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds minutes sooner than aws-lc"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Builder::new_multi_thread().enable_all().thread_name("warcstore-network").build()
});

/// Work that has been started, and is cancelled if it is dropped.
pub(crate) struct Pending<T> {
    result: mpsc::Receiver<Result<T, Failure>>,
    task: Option<tokio::task::AbortHandle>,
}

impl<T: Send + 'static> Pending<T> {
    pub fn start(work: impl Future<Output = Result<T, Failure>> + Send + 'static) -> Pending<T> {
        let (sender, result) = mpsc::channel();
        // A forked child has none of the runtime's threads, so it starts nothing, and `wait` fails.
        static OWNER: LazyLock<u32> = LazyLock::new(std::process::id);
        let runtime = RUNTIME.as_ref().ok().filter(|_| *OWNER == std::process::id());
        let task = runtime.map(|runtime| runtime.spawn(async move { drop(sender.send(work.await)) }));
        Pending { result, task: task.map(|task| task.abort_handle()) }
    }

    /// Unlike `block_on`, this may be called from within another runtime.
    pub fn wait(self) -> Result<T, Failure> {
        self.result.recv().unwrap_or_else(|_| Err(not_running()))
    }

    /// The same, but it gives up and returns `None` once `is_interrupted` says so.
    pub fn wait_unless(self, is_interrupted: &dyn Fn() -> bool) -> Option<Result<T, Failure>> {
        while !is_interrupted() {
            match self.result.recv_timeout(Duration::from_millis(100)) {
                Ok(result) => return Some(result),
                Err(mpsc::RecvTimeoutError::Disconnected) => return Some(Err(not_running())),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
            }
        }
        None
    }
}

fn not_running() -> Failure {
    Failure::lasting("the network threads are not running, as happens after a fork")
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.task.as_ref().inspect(|task| task.abort());
    }
}
