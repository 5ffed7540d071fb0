//! UDP that would leave the trial. All of it arrives at one socket, which answers look-ups and names the rest.

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, Weak};

use rustix::net::{RecvFlags, Shutdown};

use super::call::{Answer, Call, Outcome};
use super::filter::Trap;
use super::supervisor::Desk;
use crate::sandbox::{Cell, Refusal, Sandbox};

pub const DNS: u16 = 53;
/// How many of the app's sockets are remembered. Each is kept open for that long.
const REMEMBERED: usize = 16;
const LARGEST: usize = 1 << 16;

#[derive(Default)]
pub struct Datagrams {
    sink: Mutex<Option<UdpSocket>>,
    diverted: Mutex<VecDeque<Arc<Diverted>>>,
}

/// A socket of the app, and where it meant to send.
struct Diverted {
    socket: UdpSocket,
    inode: u64,
    to: SocketAddr,
    is_ignored: bool,
}

impl Datagrams {
    fn find(&self, test: impl Fn(&Diverted) -> bool) -> Option<Arc<Diverted>> {
        self.diverted.lock().unwrap().iter().rfind(|diverted| test(diverted)).cloned()
    }
}

impl Drop for Datagrams {
    fn drop(&mut self) {
        // This ends the sink's thread.
        self.sink.lock().unwrap().iter().for_each(|sink| _ = rustix::net::shutdown(sink, Shutdown::Both));
    }
}

/// Connects the caller's socket to the sink, or with a `datagram`, only sends that there.
pub fn divert(call: &Call<'_>, to: SocketAddr, datagram: Option<&[u8]>, cell: &Cell) -> Answer {
    let (sandbox, inode) = (&cell.sandbox, call.inode()?);
    let state = &sandbox.linux.datagrams;
    let socket = match state.find(|diverted| diverted.inode == inode) {
        Some(known) => known.socket.try_clone()?,
        None => call.socket(&sandbox.network)?.into(),
    };
    let sink = super::call::loopback(&socket, sink(sandbox)?)?;
    let is_ignored = cell.outlet.iter().any(|outlet| outlet.ignores(&sandbox.linux.names.host(to.ip())));
    let diverted = Arc::new(Diverted { inode: rustix::fs::fstat(&socket)?.st_ino, socket, to, is_ignored });
    // The sink must not get the datagram before it can find out whose that is.
    let mut all = state.diverted.lock().unwrap();
    if all.len() == REMEMBERED {
        all.pop_front();
    }
    all.push_back(diverted.clone());
    match datagram {
        Some(datagram) => diverted.socket.send_to(datagram, sink).map(Outcome::Returns),
        None => diverted.socket.connect(sink).map(|()| Outcome::Returns(0)),
    }
}

/// The port of the sink, which is opened when it is first needed.
fn sink(sandbox: &Arc<Sandbox>) -> io::Result<u16> {
    let mut sink = sandbox.linux.datagrams.sink.lock().unwrap();
    if let Some(sink) = &*sink {
        return Ok(sink.local_addr()?.port());
    }
    let socket = sandbox.network.inside(|| UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)))?;
    socket.set_nonblocking(true)?;
    let (desk, own, weak) =
        (Desk::new(OwnedFd::from(socket.try_clone()?)), socket.try_clone()?, Arc::downgrade(sandbox));
    sandbox.linux.supervision.watch(&desk);
    std::thread::Builder::new().name("names".to_owned()).spawn(move || desk.serve(|| _ = take(&own, &weak)))?;
    Ok(sink.insert(socket).local_addr()?.port())
}

fn take(sink: &UdpSocket, sandbox: &Weak<Sandbox>) -> Option<()> {
    let mut datagram = [0; 1024];
    let (size, from) = sink.recv_from(&mut datagram).ok()?;
    let sandbox = sandbox.upgrade()?;
    let is_sender = |diverted: &Diverted| diverted.socket.local_addr().is_ok_and(|own| own.port() == from.port());
    match sandbox.linux.datagrams.find(is_sender) {
        Some(diverted) if diverted.to.port() != DNS => {
            let (host, port) = (sandbox.linux.names.host(diverted.to.ip()), diverted.to.port());
            (!diverted.is_ignored).then(|| sandbox.refuse(Refusal::Datagram { host, port }))
        }
        _ => sink.send_to(&sandbox.linux.names.answer(&datagram[..size], &sandbox.leave_alone)?, from).ok().map(drop),
    }
}

/// A resolver takes an answer only from the server that it asked, so the answer is handed over under that address.
pub fn receive(call: &Call<'_>, trap: Trap, sandbox: &Sandbox) -> Answer {
    let state = &sandbox.linux.datagrams;
    let inode = state.find(|_| true).and_then(|_| call.inode().ok());
    let Some(diverted) = state.find(|diverted| Some(diverted.inode) == inode && diverted.to.port() == DNS) else {
        return Ok(Outcome::Proceeds);
    };
    let ([buffer, room], name, name_size, flags) = match (trap, call.args) {
        (Trap::ReceiveFrom, [_, buffer, room, flags, name, size]) => ([buffer, room], name, size, flags),
        (_, [_, header, flags, ..]) => {
            let [name, _, parts] = call.words(header)?;
            (call.words(parts)?, name, header + 8, flags)
        }
    };
    let mut answer = vec![0; LARGEST.min(room as usize)];
    let flags = RecvFlags::from_bits_retain(flags as u32) | RecvFlags::DONTWAIT;
    let Ok((size, _)) = rustix::net::recv(&diverted.socket, &mut answer[..], flags) else {
        return Ok(Outcome::Proceeds);
    };
    call.write(buffer, &answer[..size])?;
    if name != 0 {
        let (server, room) = (as_bytes(diverted.to), call.read(name_size, 4)?);
        let room = room.first_chunk().map_or(0, |room| u32::from_ne_bytes(*room) as usize);
        call.write(name, &server[..server.len().min(room)])?;
        call.write(name_size, &(server.len() as u32).to_ne_bytes())?;
    }
    if trap == Trap::ReceiveMessage {
        // It has no control data, and no flags.
        call.write(call.args[1] + 40, &[0; 12])?;
    }
    Ok(Outcome::Returns(size))
}

/// As a `sockaddr`.
fn as_bytes(address: SocketAddr) -> Vec<u8> {
    let (family, ip) = match address {
        SocketAddr::V4(four) => (libc::AF_INET, [&four.ip().octets()[..], &[0; 8]].concat()),
        SocketAddr::V6(six) => (libc::AF_INET6, [&[0; 4][..], &six.ip().octets(), &[0; 4]].concat()),
    };
    [&(family as u16).to_ne_bytes()[..], &address.port().to_be_bytes(), &ip].concat()
}
