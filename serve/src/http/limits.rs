//! Limits on how much of the server a client can use. docs/server.md lists them for users.

use std::time::Duration;

/// The largest request line and headers, together. An archived URL can be 40,000 bytes long.
pub const HEAD_BYTES: usize = 128 << 10;
/// How long a request's head may take to arrive, and how long a connection may stay idle.
pub const HEAD_TIME: Duration = Duration::from_secs(10);
/// How long a client may take to receive each part of a response.
pub const WRITE_TIME: Duration = Duration::from_secs(15);
/// How long a query may take to produce each part of its response.
pub const QUERY_TIME: Duration = Duration::from_secs(30);
/// A response is streamed in parts of about this size.
pub const PART_BYTES: usize = 64 << 10;

/// How much the system may buffer for a connection beyond what is on its way. It would take megabytes from any client.
pub const UNSENT_BYTES: u32 = 256 << 10;

pub const CONNECTIONS: usize = 1024;
/// How many connections beyond the limit can be answered with 503 at once, and how long each has to send its request.
pub const REFUSALS: usize = 256;
pub const REFUSAL_TIME: Duration = Duration::from_secs(1);
/// How many requests are worked on at once, and how long another may wait for its turn.
pub const WORKERS: usize = 64;
pub const QUEUE_TIME: Duration = Duration::from_secs(5);
/// A request may hold this much without asking. What it holds beyond comes out of the shared MiB.
pub const FREE_BYTES: u64 = 512 << 10;
pub const SHARED_MIB: u32 = 96;
/// What a worker counts as holding, at least, while it waits for its client.
pub const WAITING_MIB: u32 = 4;
/// How many records are read at once. Each may turn out to take 16 MiB.
pub const BLIND_READS: usize = 4;
/// How far a worker writes ahead of a slow client before it pauses: as far as that has come, within these bounds.
pub const LEAST_AHEAD_BYTES: u64 = 256 << 10;
pub const MOST_AHEAD_BYTES: u64 = 1 << 30;
/// A worker with a quick client makes way after twice this, or twice what it had to skip.
pub const SHARE_BYTES: u64 = 32 << 20;
/// How long responses that are under way get to finish at a shutdown.
pub const SHUTDOWN_TIME: Duration = Duration::from_secs(5);

/// The most `filter` and `collapse` parameters in one request.
pub const FILTERS: usize = 32;
/// The largest regular expression, as written and as compiled.
pub const REGEX_BYTES: usize = 1000;
pub const COMPILED_REGEX_BYTES: usize = 4 << 20;
