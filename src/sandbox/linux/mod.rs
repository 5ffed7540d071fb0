//! The sandbox on Linux. Namespaces or Landlock keep writes in, and a seccomp filter hands the controller each
//! call that names an address, a process or a file to change.
//!
//! The kernel keeps all three for each thread, and a child inherits them. So a process is started from a
//! short-lived thread that has confined itself.

mod call;
mod connections;
mod datagrams;
mod desk;
mod file_calls;
mod filter;
mod held;
mod names;
mod spaces;
mod supervisor;
mod view;
mod writes;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use anyhow::Result;
use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, path_beneath_rules};
use rustix::thread::{self, CapabilitySet as Can, CapabilitySets};
use tokio::process::{Child, Command};

pub use self::file_calls::{FileCall, FileTap, Operation};
pub use self::filter::can_hold;
pub use self::held::HeldCall;
pub use self::spaces::{join, on_thread, prepare};
use self::supervisor::Supervision;
use super::{Cell, Layout, Means, Sandbox, Snapshot};
use crate::sandbox::process::Tree;

/// What root needs to start a service as another user. None of these undoes a mount or reaches a network.
const KEPT: [Can; 9] = [
    Can::CHOWN,
    Can::DAC_OVERRIDE,
    Can::FOWNER,
    Can::FSETID,
    Can::KILL,
    Can::SETGID,
    Can::SETUID,
    Can::NET_BIND_SERVICE,
    Can::AUDIT_WRITE,
];

/// Files that hold no data of the user's, and without which programs fail.
const DEVICES: [&str; 10] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
    "/proc",
];

#[derive(Default)]
pub struct State {
    /// The namespaces other than the network.
    spaces: Vec<OwnedFd>,
    /// Each folder that is overlaid, with the name of its changes.
    overlaid: Vec<(PathBuf, String)>,
    shared: writes::Shared,
    supervision: Supervision,
    names: names::Names,
    datagrams: datagrams::Datagrams,
}

impl State {
    pub fn is_busy(&self) -> bool {
        self.supervision.is_busy()
    }
}

impl Drop for State {
    /// Whoever lets go of a mount namespace last waits for milliseconds while the kernel takes it down.
    fn drop(&mut self) {
        let spaces = std::mem::take(&mut self.spaces);
        if !spaces.is_empty() {
            let _ = std::thread::Builder::new().spawn(move || drop(spaces));
        }
    }
}

impl Sandbox {
    /// Gives it a network and a view of its own.
    pub(super) fn enclose(&mut self, layout: &Layout) -> Result<()> {
        let sockets = self.leave_alone.iter().filter_map(|opening| opening.socket()?.canonicalize().ok());
        let (real, sockets) = (&self.writable, Vec::from_iter(sockets));
        let (network, others, (overlaid, changes)) = spaces::create(|| view::build(layout, real, &sockets))?;
        (self.network, self.linux.spaces, self.changes) = (network, others, Some(changes));
        self.writable.extend(overlaid.iter().map(|(top, _)| top.clone()));
        self.linux.overlaid = overlaid;
        Ok(())
    }

    pub(super) fn save_changes(&self, room: &mut usize) -> Result<Vec<(PathBuf, Snapshot)>> {
        anyhow::ensure!(self.linux.shared.is_empty(), "it has files in the machine's shared memory");
        let Some(changes) = &self.changes else { return Ok(Vec::new()) };
        let changes = PathBuf::from(format!("/proc/self/fd/{}", changes.as_raw_fd()));
        let take = |(top, name): &(PathBuf, String)| Ok((top.clone(), Snapshot::take(&changes.join(name), room)?));
        self.linux.overlaid.iter().map(take).collect()
    }
}

pub fn launch(cell: &Cell, command: &mut Command, tree: Tree) -> io::Result<Child> {
    let (sandbox, runtime) = (&cell.sandbox, tokio::runtime::Handle::current());
    let supervisor = supervisor::start(cell, tree)?;
    on_thread(|| {
        sandbox.linux.spaces.iter().chain(sandbox.network.namespace()).try_for_each(join)?;
        thread::set_no_new_privs(true)?;
        if sandbox.means == Means::Landlock {
            restrict_writes(&sandbox.writable).map_err(io::Error::other)?;
        }
        drop_capabilities(cell.forks && sandbox.means == Means::Namespaces)?;
        let calls = filter::install(sandbox.layout.has_state_files)?;
        supervisor.send(calls).map_err(|_| io::Error::other("the sandbox's supervisor has ended"))?;
        let _inside = runtime.enter();
        command.spawn()
    })
}

fn restrict_writes(writable: &[PathBuf]) -> Result<()> {
    let writes = AccessFs::from_write(ABI::V3);
    let ruleset = Ruleset::default().handle_access(writes)?.create()?;
    let ruleset = ruleset.add_rules(path_beneath_rules(writable, writes))?;
    let status = ruleset.add_rules(path_beneath_rules(DEVICES, writes))?.restrict_self()?;
    anyhow::ensure!(status.ruleset != RulesetStatus::NotEnforced, "the kernel has no Landlock, or it is denied");
    Ok(())
}

/// With `no_new_privs`, not even root gets them back. A parent that forks needs two, which each child drops.
fn drop_capabilities(forks: bool) -> io::Result<()> {
    let moving = [Can::SYS_ADMIN, Can::SYS_CHROOT].into_iter().filter(|_| forks);
    let is_root = rustix::process::geteuid().is_root();
    let wanted = Can::from_iter(KEPT.into_iter().filter(|_| is_root).chain(moving.clone()));
    let kept = wanted & thread::capabilities(None)?.permitted;
    thread::set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable: moving.clone().collect() },
    )?;
    Ok({ moving }.try_for_each(|can| thread::configure_capability_in_ambient_set(can, true))?)
}
