//! Where a connection or a datagram may go: to the trial's own sockets, to the world, or out through an opening.

use std::net::{SocketAddr, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{self as unix, UnixListener};
use std::path::{Path, PathBuf};

use rustix::net::SocketType;

use super::call::{Address, Answer, Call, Outcome, fail, loopback, resolve};
use super::filter::{Change, Trap};
use super::{datagrams, writes};
use crate::sandbox::opening::THIS_MACHINE;
use crate::sandbox::process::Scratch;
use crate::sandbox::{Cell, Network, Refusal, Sandbox, sockets};

/// The system's own services, which programs try unasked and can do without. The first three look up names.
const OPTIONAL: [&str; 7] =
    ["/run/nscd", "/run/systemd", "/run/avahi-daemon", "/run/dbus", "/run/user", "/var/lib/sss", "/dev/log"];

const LARGEST: u64 = 1 << 16;

pub fn connect(call: &Call<'_>, cell: &Cell) -> Answer {
    reach(call, call.address(call.args[1], call.args[2])?, None, cell)
}

pub fn send(call: &Call<'_>, trap: Trap, cell: &Cell) -> Answer {
    let [_, first, second, _, name, size] = call.args;
    if trap == Trap::SendTo {
        return match name {
            0 => Ok(Outcome::Proceeds),
            _ => reach(call, call.address(name, size)?, Some([first, second]), cell),
        };
    }
    // An `mmsghdr` is a `msghdr` and the size that was sent, in 64 bytes.
    let count = if trap == Trap::SendMessages { u64::from(second as u32).min(1024) } else { 1 };
    for header in (0..count).map(|number| first + 64 * number) {
        let [name, size, parts, part_count] = call.words(header)?;
        if name == 0 || size as u32 == 0 {
            continue;
        }
        let part = if part_count == 0 { [0, 0] } else { call.words(parts)? };
        match reach(call, call.address(name, size)?, Some(part), cell)? {
            Outcome::Proceeds => {}
            Outcome::Returns(sent) if trap == Trap::SendMessages => {
                call.write(header + 56, &(sent as u32).to_ne_bytes())?;
                return Ok(Outcome::Returns(((header - first) / 64 + 1) as usize));
            }
            sent => return Ok(sent),
        }
    }
    Ok(Outcome::Proceeds)
}

pub fn bind(call: &Call<'_>, sandbox: &Sandbox) -> Answer {
    match call.address(call.args[1], call.args[2])? {
        // If the name is taken, the call fails, and whoever has it is not the trial's.
        Address::Unix(name) if is_free(&name, &sandbox.network) => {
            sandbox.network.own().names.insert(name.clone());
            if name.is_absolute() {
                return writes::check(name, Change::Make, sandbox);
            }
        }
        Address::Internet(_) => return adopt(call, sandbox),
        _ => {}
    }
    Ok(Outcome::Proceeds)
}

/// Notes that the call's socket is the trial's.
pub fn adopt(call: &Call<'_>, sandbox: &Sandbox) -> Answer {
    let inode = call.inode()?;
    sandbox.network.own().sockets.insert(inode);
    Ok(Outcome::Proceeds)
}

fn is_free(name: &Path, network: &Network) -> bool {
    match name.as_os_str().as_bytes().strip_prefix(b"@") {
        Some(name) => network.inside(|| UnixListener::bind_addr(&unix::SocketAddr::from_abstract_name(name)?)).is_ok(),
        None => name.symlink_metadata().is_err(),
    }
}

/// `data` is where the bytes lie that the call would send, and how many they are.
fn reach(call: &Call<'_>, address: Address, data: Option<[u64; 2]>, cell: &Cell) -> Answer {
    match (address, call.kind().map(|(_, kind)| kind)) {
        (Address::Harmless, _) => Ok(Outcome::Proceeds),
        (Address::Unix(name), _) => reach_socket(name, cell),
        // To open a connection with its first bytes is optional, and clients fall back on `connect`.
        (Address::Internet(_), Some(SocketType::STREAM)) if data.is_some() => fail(libc::EOPNOTSUPP),
        (Address::Internet(to), Some(SocketType::STREAM)) => dial(call, to, cell),
        (Address::Internet(to), Some(_)) => post(call, to, data, cell),
        (Address::Internet(_) | Address::Other, _) => fail(libc::ENETUNREACH),
    }
}

fn reach_socket(name: PathBuf, cell: &Cell) -> Answer {
    let sandbox = &cell.sandbox;
    let mut openings = sandbox.leave_alone.iter().filter_map(|opening| opening.socket());
    if sandbox.network.own().names.contains(&name)
        || Scratch::root().is_ok_and(|root| name.starts_with(root))
        || openings.any(|opening| name.starts_with(resolve(opening, true)))
    {
        return Ok(Outcome::Proceeds);
    }
    if name.is_absolute() && !name.exists() {
        return fail(libc::ENOENT);
    }
    let is_optional = OPTIONAL.iter().any(|folder| name.starts_with(folder)) && !name.ends_with("docker.sock");
    if name.is_absolute() && !is_optional && !cell.outlet.iter().any(|outlet| outlet.ignores(THIS_MACHINE)) {
        sandbox.refuse(Refusal::Socket(name));
    }
    fail(libc::ECONNREFUSED)
}

fn dial(call: &Call<'_>, to: SocketAddr, cell: &Cell) -> Answer {
    let (sandbox, port) = (&cell.sandbox, to.port());
    let (network, host) = (&sandbox.network, sandbox.linux.names.host(to.ip()));
    let is_local = host == THIS_MACHINE;
    let is_own = is_local && is_own(to, SocketType::STREAM, network)?;
    // An app may dial its own server by the machine's address.
    if !is_local && UdpSocket::bind((to.ip(), 0)).is_ok() && self::is_own(to, SocketType::STREAM, network)? {
        return if network.namespace().is_some() { lead(call, port, network) } else { Ok(Outcome::Proceeds) };
    }
    let is_reserved = is_local && network.has_port(port);
    if !is_own && !is_reserved && is_left_alone(to, sandbox) {
        return let_out(call, sandbox);
    }
    if let Some((_, relay)) = cell.taps.relays.iter().find(|(real, _)| is_local && *real == port) {
        return lead(call, *relay, network);
    }
    // The world's own address has a door too, by which the worker is known.
    if let Some(door) = cell.outlet.iter().find_map(|outlet| outlet.door(&host, port, is_own)) {
        return lead(call, door, network);
    }
    if is_own {
        network.claim(port);
        return Ok(Outcome::Proceeds);
    }
    if is_local && !is_reserved && !cell.outlet.iter().any(|outlet| outlet.ignores(&host)) {
        let is_open = !sockets::receivers(&Network::default(), to, SocketType::STREAM)?.is_empty();
        sandbox.refuse(Refusal::Port { port, is_open });
    }
    fail(libc::ECONNREFUSED)
}

/// Connects the caller's socket to a port of the trial's loopback.
fn lead(call: &Call<'_>, port: u16, network: &Network) -> Answer {
    // Some clients find out that a connection is made by asking for it again.
    let inode = call.inode()?;
    if !network.own().led.contains(&inode) {
        let socket = call.socket(network)?;
        network.own().led.insert(rustix::fs::fstat(&socket)?.st_ino);
        rustix::net::connect(&socket, &loopback(&socket, port)?)?;
    }
    Ok(Outcome::Returns(0))
}

fn post(call: &Call<'_>, to: SocketAddr, data: Option<[u64; 2]>, cell: &Cell) -> Answer {
    let sandbox = &cell.sandbox;
    // An answer may be sent to it.
    adopt(call, sandbox)?;
    if sandbox.linux.names.host(to.ip()) == THIS_MACHINE && is_own(to, SocketType::DGRAM, &sandbox.network)? {
        return Ok(Outcome::Proceeds);
    }
    // A name server on this machine would look up any name.
    if to.port() != datagrams::DNS && is_left_alone(to, sandbox) {
        return let_out(call, sandbox);
    }
    let datagram = data.map(|[at, size]| call.read(at, size.min(LARGEST) as usize)).transpose()?;
    datagrams::divert(call, to, datagram.as_deref(), cell)
}

fn is_own(to: SocketAddr, kind: SocketType, network: &Network) -> std::io::Result<bool> {
    let receivers = sockets::receivers(network, to, kind)?;
    Ok(!receivers.is_empty() && receivers.iter().all(|inode| network.own().sockets.contains(inode)))
}

fn is_left_alone(to: SocketAddr, sandbox: &Sandbox) -> bool {
    sandbox.linux.names.is_left_alone(to.ip(), to.port(), &sandbox.leave_alone)
}

/// On a private network, the caller first gets a socket of the machine's.
fn let_out(call: &Call<'_>, sandbox: &Sandbox) -> Answer {
    let inode = call.inode()?;
    if sandbox.network.namespace().is_some() && !sandbox.network.own().outside.contains(&inode) {
        let socket = call.replace_socket(&Network::default())?;
        sandbox.network.own().outside.insert(rustix::fs::fstat(socket)?.st_ino);
    }
    Ok(Outcome::Proceeds)
}
