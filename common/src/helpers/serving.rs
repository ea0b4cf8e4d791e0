//! Being a helper.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};

use super::{Service, receive, send};

/// Seconds of processor time for each request. The clock would make the outcome depend on how busy the machine is. R's reference
/// manual, a PDF of 6.5 MB, takes a tenth of this.
const SECONDS: u64 = 20;
/// Bytes of memory beyond what the helper has set aside when it starts.
const BYTES: u64 = 1 << 30;

fn limit(resource: Resource, wanted: u64) {
    let maximum = getrlimit(resource).maximum;
    let _ = setrlimit(resource, Rlimit { current: Some(wanted.min(maximum.unwrap_or(u64::MAX))), maximum });
}

/// How many bytes of addresses the process has, if the system says.
fn address_space() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let size = status.lines().find_map(|line| line.strip_prefix("VmSize:"))?;
    size.trim().strip_suffix(" kB")?.parse::<u64>().ok().map(|kilobytes| kilobytes << 10)
}

/// Answers requests until there are no more, and then ends the process. So does a panic.
pub fn serve(service: &Service) -> ! {
    let answer_all = || -> io::Result<()> {
        // Rust's own standard output would look for line ends in all that it is given.
        let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        limit(Resource::Core, 0);
        if let Some(used) = address_space() {
            limit(Resource::As, used + BYTES);
        }
        output.write_all(service.greeting.as_bytes())?;
        loop {
            let request = receive(&mut io::stdin().lock())?;
            limit(Resource::Cpu, clock_gettime(ClockId::ProcessCPUTime).tv_sec.unsigned_abs() + 1 + SECONDS);
            send(&mut output, &[&(service.work)(&request)])?;
        }
    };
    let _ = std::panic::catch_unwind(answer_all);
    std::process::exit(0)
}
