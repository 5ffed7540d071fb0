//! Every bound on input and on a trial, each well above real use.

/// Bytes in a scenario, workload, manifest or project file.
pub const TOML_FILE: usize = 1 << 20;
/// Bytes in a worker's source file or a lockfile.
pub const SOURCE_FILE: usize = 32 << 20;
/// Source files in an adapter.
pub const SOURCE_FILES: usize = 10_000;
/// Bytes in all the sources of an adapter that are copied into the cache.
pub const SOURCES: usize = 256 << 20;
/// Bytes in a report, a baseline or a pack that is read.
pub const REPORT: u64 = 8 << 30;
/// Bytes in one that comes through a pipe, whose size shows only as it is copied.
pub const PIPED: u64 = 1 << 30;
/// Bytes in an unpacked pack.
pub const PACK: u64 = 1 << 30;
/// Entries in a pack.
pub const PACK_FILES: usize = 200_000;
/// Levels of nesting in a value from a file or a worker. Reports add their own levels to these, and
/// must stay within what the JSON reader accepts.
pub const NESTING: usize = 48;
/// Bytes in one request to the world.
pub const REQUEST_BODY: usize = 4 << 20;
/// Connections to one trial's world that are open at once.
pub const CONNECTIONS: usize = 256;
/// Bytes in the first line of an intercepted request, in a proxy's headers, and in an SMTP command.
pub const LINE: usize = 64 << 10;
/// Recipients of one SMTP message.
pub const RECIPIENTS: usize = 1_000;
/// Certificates that are kept for reuse.
pub const CERTIFICATES: usize = 1_000;
/// Bytes in all the requests of one trial.
pub const TRIAL_BODIES: usize = 64 << 20;
/// Bytes in one message between an app and PostgreSQL.
pub const DATABASE_MESSAGE: usize = 256 << 20;
/// Bytes that one worker may write to stdout and stderr.
pub const LOG: usize = 8 << 20;
/// Bytes of memory for the history of one trial, which holds its requests and their replies.
pub const HISTORY: usize = 64 << 20;
/// Events in one trial.
pub const EVENTS: usize = 20_000;
/// Steps in one scenario, which also bounds its restarts.
pub const STEPS: usize = 200;
/// Effects of one operation.
pub const EFFECTS: usize = 32;
/// Approvals that one call may need.
pub const APPROVALS: usize = 8;
/// Replacements that the final recovery may start.
pub const RECOVERIES: usize = 3;
/// Trials that one scenario's parameters may fan out into.
pub const FAN_OUT: usize = 10_000;
/// Trials in one run.
pub const TRIALS: usize = 1_000_000;
