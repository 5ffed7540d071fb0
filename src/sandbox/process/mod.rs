//! Child processes that cannot outlive the controller.

mod command;
mod group;
mod held;
mod orphans;
mod scratch;
mod start;
mod tree;

pub use command::{Finished, run, run_and_keep};
pub use group::Group;
pub use held::Hold;
pub use orphans::{adopt_orphans, end_orphans};
pub use scratch::Scratch;
pub use start::{Launcher, Start, variable};
pub use tree::{STAND_IN, Tree};

/// Hold this while spawning. macOS has no atomic close-on-exec pipe, so a concurrent spawn could
/// inherit a sibling's.
fn alone() -> impl Sized {
    static SPAWNING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    cfg!(target_os = "macos").then(|| SPAWNING.lock())
}

/// The end of a log, as text without colours, for an error message.
pub fn tail(log: &[u8]) -> String {
    const BYTES: usize = 2_000;
    // Before the cut, which could split a credential.
    let plain = anstream::adapter::strip_bytes(log).into_vec();
    let log = crate::support::secrets::known().mask_bytes(&plain);
    String::from_utf8_lossy(&log[log.len().saturating_sub(BYTES)..]).trim().to_owned()
}
