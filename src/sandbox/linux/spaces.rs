//! Namespaces: the right to make them, and making and joining those of a trial.

use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use rustix::process::{self, Pid, WaitOptions};
use rustix::thread::{self, CapabilitySet, CapabilitySets, UnshareFlags};

use crate::sandbox::{Network, sockets};

/// Why this process has no user namespace, if it needs one.
static DENIED: OnceLock<io::Error> = OnceLock::new();
static PARENT_NETWORK: OnceLock<io::Result<OwnedFd>> = OnceLock::new();

/// Moves an ordinary user's controller into a user namespace, where it has the same ids and may make the other
/// namespaces. Root stays out, since it could not become PostgreSQL's user in there.
pub fn prepare() {
    // No file that the controller's own caller left open may reach an app.
    // SAFETY: the call takes numbers, and closes nothing.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
    if process::geteuid().is_root() {
        return;
    }
    // Ubuntu lets a process in and then denies it everything, and there is no way back. So a child goes first.
    if let Err(error) =
        in_a_child(|| enter_user_namespace().and_then(|()| rehearse())).and_then(|()| enter_user_namespace())
    {
        let _ = DENIED.set(error);
    }
}

fn in_a_child(attempt: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    // SAFETY: the process has one thread, and the child leaves by `_exit`.
    let child = match unsafe { libc::fork() } {
        0 => unsafe { libc::_exit(attempt().map_or_else(|error| error.raw_os_error().unwrap_or(libc::EPERM), |()| 0)) },
        child => Pid::from_raw(child.max(0)).ok_or_else(io::Error::last_os_error)?,
    };
    match process::waitpid(Some(child), WaitOptions::empty())?.and_then(|(_, status)| status.exit_status()) {
        Some(0) => Ok(()),
        code => Err(io::Error::from_raw_os_error(code.unwrap_or(libc::EPERM))),
    }
}

fn enter_user_namespace() -> io::Result<()> {
    let (user, group) = (process::geteuid().as_raw(), process::getegid().as_raw());
    unshare(UnshareFlags::NEWUSER)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    // Otherwise the controller could write to the user's read-only files.
    set_effective(|_| CapabilitySet::empty())
}

fn rehearse() -> io::Result<()> {
    set_effective(|permitted| permitted)?;
    unshare(UnshareFlags::NEWNS | UnshareFlags::NEWNET)?;
    bring_up_loopback()
}

fn set_effective(choose: impl FnOnce(CapabilitySet) -> CapabilitySet) -> io::Result<()> {
    let sets = thread::capabilities(None)?;
    Ok(thread::set_capabilities(None, CapabilitySets { effective: choose(sets.permitted), ..sets })?)
}

fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: only unsharing the table of open files is unsafe, and no caller asks for that.
    Ok(unsafe { thread::unshare_unsafe(flags) }?)
}

/// Runs it on a thread of its own, which may change what it likes about itself.
pub fn on_thread<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, work)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Moves this thread into a namespace for good.
pub fn join(namespace: &OwnedFd) -> io::Result<()> {
    set_effective(|permitted| permitted)?;
    unshare(UnshareFlags::FS)?;
    Ok(thread::move_into_link_name_space(namespace.as_fd(), None)?)
}

/// A network, and the namespaces for mounts and for shared memory, with what `furnish` gave when it ran in them.
pub fn create<T: Send>(furnish: impl FnOnce() -> Result<T> + Send) -> Result<(Network, Vec<OwnedFd>, T)> {
    if let Some(error) = DENIED.get() {
        bail!("cannot make namespaces as this user: {error}");
    }
    let create = || {
        set_effective(|permitted| permitted)?;
        if let Ok(parent) = PARENT_NETWORK.get_or_init(parent_network) {
            thread::move_into_link_name_space(parent.as_fd(), None)?;
        }
        unshare(UnshareFlags::NEWNS | UnshareFlags::NEWNET | UnshareFlags::NEWIPC).context("cannot make namespaces")?;
        bring_up_loopback().context("cannot set up the trial's network")?;
        let own = |kind| File::open(format!("/proc/thread-self/ns/{kind}")).map(OwnedFd::from);
        let (network, others) =
            (Network::private(own("net")?, sockets::open_tables()?), vec![own("mnt")?, own("ipc")?]);
        Ok((network, others, furnish().context("cannot set up the trial's view of the files")?))
    };
    on_thread(|| Ok(create()))?
}

/// Each look for idleness reads a trial's table of connections. That is the whole machine's table, unless the
/// trial's network is made from within this one. Linux has the setting from 6.1 on.
fn parent_network() -> io::Result<OwnedFd> {
    unshare(UnshareFlags::NEWNET)?;
    fs::write("/proc/sys/net/ipv4/tcp_child_ehash_entries", "1024")?;
    File::open("/proc/thread-self/ns/net").map(OwnedFd::from)
}

fn bring_up_loopback() -> io::Result<()> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    let set = |request, name: &str, value: &[u8]| {
        let mut interface = [0u8; size_of::<libc::ifreq>()];
        interface[..name.len()].copy_from_slice(name.as_bytes());
        interface[libc::IFNAMSIZ..][..value.len()].copy_from_slice(value);
        // SAFETY: both requests read one `ifreq`.
        let failed = unsafe { libc::ioctl(socket.as_raw_fd(), request as _, interface.as_ptr()) };
        if failed == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    };
    set(libc::SIOCSIFFLAGS, "lo", &(libc::IFF_UP as u16).to_ne_bytes())?;
    // With no address but 127.0.0.1, the C library may decline to look up any name.
    set(libc::SIOCSIFADDR, "lo:0", &[&(libc::AF_INET as u16).to_ne_bytes()[..], &[0, 0, 127, 0, 0, 2]].concat())
}
