//! The kernel's tables of sockets, through `sock_diag`. The tables in /proc take many times as long.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};

use super::Network;

pub enum Peer {
    /// It listens, and always will.
    Listener,
    /// Not connected, or the other end has closed.
    Nobody,
    /// The other end has not accepted yet, or bytes are between the two ends.
    InTransit,
    /// The other end's inode, and whether it has bytes to read.
    Socket {
        inode: u32,
        has_unread: bool,
    },
    Remote,
}

pub struct Socket {
    pub peer: Peer,
    /// What it is connected to, for a message.
    pub address: Option<SocketAddr>,
}

// Linux's numbers, which are the same on every processor.
const UNIX: u8 = 1;
const FAMILIES: [u8; 2] = [2, 10];
const TCP: u8 = 6;
const UDP: u8 = 17;
const ESTABLISHED: u8 = 1;
const SYN_SENT: u8 = 2;
const TIME_WAIT: u8 = 6;
const CLOSE_WAIT: u8 = 8;
const LISTEN: u8 = 10;

struct End {
    state: u8,
    inode: u32,
    unread: u32,
    /// Bytes that the program has written, and that the kernel has received for it.
    written: u64,
    received: u64,
}

/// Where one end of a connection is, and where the other.
type Row = (SocketAddr, SocketAddr, End);

/// Each of `inodes` that is a stream, or that asks a name server.
pub fn look_up(network: &Network, inodes: &[u32]) -> io::Result<HashMap<u32, Socket>> {
    let mut found = HashMap::new();
    for table in [usual_tcp, unix, tcp, name_queries] {
        if found.len() < inodes.len() {
            found.extend(table(network)?.into_iter().filter(|(inode, _)| inodes.contains(inode)));
        }
    }
    let outside = Vec::from_iter(inodes.iter().copied().filter(|&inode| network.own().outside.contains(&inode.into())));
    if !outside.is_empty() {
        found.extend(look_up(&Network::default(), &outside)?);
    }
    Ok(found)
}

/// The inodes of the sockets that could take a connection or a datagram to this address of loopback.
#[cfg(target_os = "linux")]
pub(super) fn receivers(network: &Network, to: SocketAddr, kind: rustix::net::SocketType) -> io::Result<Vec<u64>> {
    let (protocol, states) = if kind == rustix::net::SocketType::STREAM { (TCP, 1 << LISTEN) } else { (UDP, !0) };
    let fits = |here: &SocketAddr| {
        let to_ip = to.ip().to_canonical();
        here.port() == to.port() && (here.ip().is_unspecified() || to_ip.is_unspecified() || here.ip() == to_ip)
    };
    Ok(internet(network, &FAMILIES, protocol, states)?
        .iter()
        .filter(|row| fits(&row.0))
        .map(|row| row.2.inode.into())
        .collect())
}

fn unix(network: &Network) -> io::Result<Vec<(u32, Socket)>> {
    const PEER_AND_QUEUE: u32 = 0x4 | 0x10;
    let request = [[UNIX, 0, 0, 0], [255; 4], [0; 4], PEER_AND_QUEUE.to_ne_bytes(), [0; 4], [0; 4]].concat();
    let rows = dump(network, &request)?;
    let field = |row: &[u8], kind| attribute(row, 16, kind).map(|bytes| word(bytes, 0));
    let unread: HashMap<u32, _> = rows.iter().map(|row| (word(row, 4), field(row, 4))).collect();
    let peer = |row: &[u8]| match field(row, 2) {
        _ if row[2] == LISTEN => Peer::Listener,
        // A datagram is no question.
        _ if row[1] == 2 => Peer::Nobody,
        // The peer has no inode before it is accepted, and after it has closed, which shuts this end down.
        Some(0) if attribute(row, 16, 6).is_some_and(|shut| shut == [0]) => Peer::InTransit,
        None | Some(0) => Peer::Nobody,
        Some(inode) => Peer::Socket { inode, has_unread: unread.get(&inode).is_some_and(|&bytes| bytes > Some(0)) },
    };
    Ok(rows.iter().map(|row| (word(row, 4), Socket { peer: peer(row), address: None })).collect())
}

/// The connections that have both ends in IPv4. Most are such, and the kernel lists them much sooner than listeners.
fn usual_tcp(network: &Network) -> io::Result<Vec<(u32, Socket)>> {
    let mut found = pair(&internet(network, &FAMILIES[..1], TCP, 1 << ESTABLISHED)?);
    found.retain(|(_, socket)| matches!(socket.peer, Peer::Socket { .. } | Peer::InTransit));
    Ok(found)
}

fn tcp(network: &Network) -> io::Result<Vec<(u32, Socket)>> {
    Ok(pair(&internet(network, &FAMILIES, TCP, !(1 << TIME_WAIT))?))
}

fn pair(rows: &[Row]) -> Vec<(u32, Socket)> {
    let ends: HashMap<_, _> = rows.iter().map(|(here, there, end)| ((here, there), end)).collect();
    let peer = |end: &End, other: Option<&&End>| match other {
        _ if end.state == LISTEN => Peer::Listener,
        _ if end.state == CLOSE_WAIT => Peer::Nobody,
        None if matches!(end.state, ESTABLISHED | SYN_SENT) => Peer::Remote,
        None => Peer::Nobody,
        Some(other) if other.inode == 0 || end.written > other.received || other.written > end.received => {
            Peer::InTransit
        }
        Some(other) => Peer::Socket { inode: other.inode, has_unread: other.state == ESTABLISHED && other.unread > 0 },
    };
    let socket = |(here, there, end): &Row| {
        (end.inode, Socket { peer: peer(end, ends.get(&(there, here))), address: Some(*there) })
    };
    rows.iter().map(socket).collect()
}

fn name_queries(network: &Network) -> io::Result<Vec<(u32, Socket)>> {
    let asking =
        internet(network, &FAMILIES, UDP, 1 << ESTABLISHED)?.into_iter().filter(|(_, there, _)| there.port() == 53);
    Ok(asking.map(|(_, there, end)| (end.inode, Socket { peer: Peer::Remote, address: Some(there) })).collect())
}

fn internet(network: &Network, families: &[u8], protocol: u8, states: u32) -> io::Result<Vec<Row>> {
    const WITH_INFO: u8 = 2;
    let mut ends = Vec::new();
    for &family in families {
        let request = [&[family, protocol, WITH_INFO, 0], &states.to_ne_bytes(), &[0; 48][..]].concat();
        for row in dump(network, &request)?.iter().filter(|row| row.len() >= 72) {
            let address = |port: usize, at: usize| {
                let ip = if family == 2 { IpAddr::from(array::<4>(row, at)) } else { array::<16>(row, at).into() };
                SocketAddr::new(ip.to_canonical(), u16::from_be_bytes(array(row, port)))
            };
            // In `tcp_info`: bytes sent, sent again, not yet sent, and received.
            let info = attribute(row, 72, 2).unwrap_or_default();
            let long = |at| u64::from_ne_bytes(array(info, at));
            let written = long(200).saturating_sub(long(208)) + u64::from(word(info, 144));
            let end = End { state: row[1], inode: word(row, 68), unread: word(row, 56), written, received: long(128) };
            ends.push((address(4, 8), address(6, 24), end));
        }
    }
    Ok(ends)
}

/// Zeros where an older kernel gives less.
fn array<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    bytes.get(at..).and_then(|rest| rest.first_chunk().copied()).unwrap_or([0; N])
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_ne_bytes(array(bytes, at))
}

fn attribute(row: &[u8], mut at: usize, kind: u16) -> Option<&[u8]> {
    loop {
        let size = usize::from(u16::from_ne_bytes(array(row, at)));
        let value = row.get(at + 4..at + size)?;
        if u16::from_ne_bytes(array(row, at + 2)) == kind {
            return Some(value);
        }
        at += size.next_multiple_of(4);
    }
}

#[cfg(target_os = "linux")]
pub(super) fn open_tables() -> io::Result<std::os::fd::OwnedFd> {
    use rustix::net::{AddressFamily, SocketFlags, SocketType, netlink, socket_with};
    Ok(socket_with(AddressFamily::NETLINK, SocketType::DGRAM, SocketFlags::CLOEXEC, Some(netlink::SOCK_DIAG))?)
}

fn dump(network: &Network, request: &[u8]) -> io::Result<Vec<Vec<u8>>> {
    match network.tables() {
        Some(kernel) => ask(&kernel.lock().unwrap(), request),
        None => ask(&open_tables()?, request),
    }
}

fn ask(kernel: &std::os::fd::OwnedFd, request: &[u8]) -> io::Result<Vec<Vec<u8>>> {
    const BY_FAMILY: u16 = 20;
    const DUMP: u16 = 0x301;
    let size = (16 + request.len() as u32).to_ne_bytes();
    rustix::io::write(kernel, &[&size[..], &BY_FAMILY.to_ne_bytes(), &DUMP.to_ne_bytes(), &[0; 8], request].concat())?;
    let (mut rows, mut buffer) = (Vec::new(), vec![0; 32 << 10]);
    loop {
        let read = rustix::io::read(kernel, &mut buffer[..])?;
        let mut at = 0;
        while let Some(row) = buffer[..read].get(at + 16..at + word(&buffer, at) as usize) {
            match (u16::from_ne_bytes(array(&buffer, at + 4)), word(row, 0) as i32) {
                (BY_FAMILY, _) => rows.push(row.to_vec()),
                (_, 0) => return Ok(rows),
                (_, error) => return Err(io::Error::from_raw_os_error(-error)),
            }
            at += (16 + row.len()).next_multiple_of(4);
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn open_tables() -> io::Result<std::os::fd::OwnedFd> {
    Err(io::ErrorKind::Unsupported.into())
}
