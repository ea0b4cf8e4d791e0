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

pub const CONNECTIONS: usize = 1024;
/// How many connections beyond the limit can be answered with 503 at once, and how long each has to send its request.
pub const REFUSALS: usize = 256;
pub const REFUSAL_TIME: Duration = Duration::from_secs(1);
/// How many requests are worked on at once, and how long another may wait for its turn.
pub const WORKERS: usize = 64;
pub const QUEUE_TIME: Duration = Duration::from_secs(5);
/// How long responses that are under way get to finish at a shutdown.
pub const SHUTDOWN_TIME: Duration = Duration::from_secs(5);

/// The most `filter` and `collapse` parameters in one request.
pub const FILTERS: usize = 32;
/// The largest regular expression, as written and as compiled.
pub const REGEX_BYTES: usize = 1000;
pub const COMPILED_REGEX_BYTES: usize = 4 << 20;
