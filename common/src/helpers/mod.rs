//! Running work that cannot be bounded from within, in helper processes with limits on time and memory.
//!
//! A helper is a program that is started, and never a fork: a fork of a process with threads inherits locks that nobody will
//! release. It takes one request after another on its standard input, and ends when that is closed.

mod serving;

pub use serving::serve;

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use rustix::process::Signal;

use crate::contained::contained;

/// The argument that tells a program to be a helper.
pub const ARGUMENT: &str = "--warcstore-helper";

/// How often work is tried, if its helper is killed from outside.
const ATTEMPTS: usize = 4;
/// A helper that has had a larger request is not kept, since it would hold on to its memory.
const LARGE_REQUEST_BYTES: usize = 8 << 20;
const MAX_IDLE: usize = 64;
/// Without a helper, nothing else stands between a deeply nested document and the end of the process.
const THREAD_STACK_BYTES: usize = 256 << 20;

/// Work that helpers do.
pub struct Service {
    /// What a helper says first. Another one would give other answers.
    pub greeting: &'static str,
    /// Answers a request.
    pub work: fn(&[u8]) -> Vec<u8>,
}

static OWN_COMMAND: OnceLock<Vec<OsString>> = OnceLock::new();
static IDLE: Mutex<Vec<Helper>> = Mutex::new(Vec::new());
static HAS_NO_HELPER: AtomicBool = AtomicBool::new(false);

/// Names the command that starts a helper for this program. Without one, an installed `warcstore` is tried.
pub fn start_with(command: Vec<OsString>) {
    let _ = OWN_COMMAND.set(command);
}

fn send(output: &mut impl Write, parts: &[&[u8]]) -> io::Result<()> {
    output.write_all(&parts.iter().map(|part| part.len() as u64).sum::<u64>().to_le_bytes())?;
    parts.iter().try_for_each(|part| output.write_all(part))?;
    output.flush()
}

fn receive(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    input.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let mut bytes = Vec::with_capacity(length.min(1 << 20) as usize);
    if input.take(length).read_to_end(&mut bytes)? as u64 == length {
        Ok(bytes)
    } else {
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

struct Helper {
    child: Child,
    /// The process that started it. A fork of that one must not talk to it.
    owner: u32,
}

/// Why a helper has ended.
#[derive(PartialEq)]
enum End {
    OutOfTime,
    /// It panicked, or ran out of memory or stack.
    Crashed,
    Killed,
}

impl Helper {
    fn idle() -> Option<Helper> {
        // In a fork, the lock may be held by a thread that is gone. So it is never waited for.
        let mut idle = IDLE.try_lock().ok()?;
        idle.retain(|helper| helper.owner == std::process::id());
        idle.pop()
    }

    fn put_back(self) {
        match IDLE.try_lock() {
            Ok(mut idle) if idle.len() < MAX_IDLE => idle.push(self),
            _ => self.end(),
        }
    }

    /// Returns `None` if there is no program that can be a helper.
    fn start(service: &Service) -> io::Result<Option<Helper>> {
        if HAS_NO_HELPER.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let installed = vec!["warcstore".into(), ARGUMENT.into()];
        for words in OWN_COMMAND.get().into_iter().chain([&installed]) {
            let mut command = Command::new(&words[0]);
            command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
            // In a group of its own, it does not get the Ctrl-C that its owner may want to live through.
            let child = match command.process_group(0).spawn() {
                Err(error)
                    if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) =>
                {
                    continue;
                }
                child => child?,
            };
            let mut helper = Helper { child, owner: std::process::id() };
            let mut greeting = vec![0; service.greeting.len()];
            let heard = helper.child.stdout.as_mut().map(|output| output.read_exact(&mut greeting));
            if greeting == service.greeting.as_bytes() {
                return Ok(Some(helper));
            } else if matches!(heard, Some(Err(_))) && helper.end_by_itself() == End::Killed {
                return Err(io::ErrorKind::Interrupted.into());
            }
            helper.end();
        }
        HAS_NO_HELPER.store(true, Ordering::Relaxed);
        Ok(None)
    }

    fn ask(&mut self, request: &[&[u8]]) -> io::Result<Vec<u8>> {
        let (Some(input), Some(output)) = (&mut self.child.stdin, &mut self.child.stdout) else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        send(input, request)?;
        receive(output)
    }

    /// Waits for a helper that has closed its output.
    fn end_by_itself(&mut self) -> End {
        let signal = self.child.wait().ok().and_then(|status| status.signal());
        match signal.and_then(Signal::from_named_raw) {
            Some(Signal::XCPU) => End::OutOfTime,
            None | Some(Signal::ABORT | Signal::SEGV | Signal::BUS | Signal::ILL) => End::Crashed,
            Some(_) => End::Killed,
        }
    }

    fn end(mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Service {
    /// The answer to a request, which is the parts end to end. It is `None` if the work crashes or goes past its limits.
    /// An error says nothing about the request.
    pub fn ask(&self, request: &[&[u8]]) -> io::Result<Option<Vec<u8>>> {
        let mut has_crashed = false;
        for attempt in 0..ATTEMPTS {
            let started = match if attempt == 0 { Helper::idle() } else { None } {
                Some(helper) => Ok(Some(helper)),
                None => Helper::start(self),
            };
            let mut helper = match started {
                Ok(Some(helper)) => helper,
                Ok(None) => return self.work_on_thread(&request.concat()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            };
            if let Ok(answer) = helper.ask(request) {
                let is_large =
                    request.iter().chain([&&answer[..]]).any(|part| part.len() > LARGE_REQUEST_BYTES);
                if is_large {
                    helper.end()
                } else {
                    helper.put_back()
                }
                return Ok(Some(answer));
            }
            match helper.end_by_itself() {
                End::OutOfTime => return Ok(None),
                // One crash may have come from outside, or from what earlier work has left behind.
                End::Crashed if has_crashed => return Ok(None),
                End::Crashed => has_crashed = true,
                End::Killed => {}
            }
        }
        Err(io::Error::other("it was killed again and again; the machine may be short of memory"))
    }

    fn work_on_thread(&self, request: &[u8]) -> io::Result<Option<Vec<u8>>> {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(THREAD_STACK_BYTES);
            Ok(thread.spawn_scoped(scope, || contained(|| (self.work)(request)))?.join().ok().flatten())
        })
    }
}
