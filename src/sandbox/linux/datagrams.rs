//! UDP that would leave the trial. All of it arrives at one socket, which answers look-ups and names the rest.

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, Weak};

use rustix::net::{RecvFlags, Shutdown};

use super::call::{Answer, Call, Outcome};
use super::desk::Desk;
use super::filter::Trap;
use crate::sandbox::{Cell, Refusal, Sandbox};

pub const DNS: u16 = 53;
/// How many of the app's sockets are remembered.
const REMEMBERED: usize = 16;
const LARGEST: usize = 1 << 16;

#[derive(Default)]
pub struct Datagrams {
    sink: Mutex<Option<UdpSocket>>,
    diverted: Mutex<VecDeque<Arc<Diverted>>>,
}

/// A socket of the app, and where it meant to send.
struct Diverted {
    inode: u64,
    port: u16,
    to: SocketAddr,
    /// Kept only for a look-up, since this keeps its port in use.
    socket: Option<UdpSocket>,
    /// What to say of a datagram from it.
    refusal: Option<Refusal>,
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
    let (state, host, port) = (&sandbox.linux.datagrams, sandbox.linux.names.host(to.ip()), to.port());
    let is_named = port != DNS && !cell.outlet.iter().any(|outlet| outlet.ignores(&host));
    let refusal = is_named.then_some(Refusal::Datagram { host, port });
    if let Some(datagram) = datagram.filter(|_| port != DNS) {
        refusal.into_iter().for_each(|refusal| sandbox.refuse(refusal));
        return Ok(Outcome::Returns(datagram.len()));
    }
    let known =
        state.find(|diverted| diverted.inode == inode).and_then(|known| known.socket.as_ref()?.try_clone().ok());
    let socket = known.map_or_else(|| call.socket(&sandbox.network).map(UdpSocket::from), Ok)?;
    let sink = super::call::loopback(&socket, sink(sandbox)?)?;
    // The sink must not get the datagram before it can find out whose that is.
    let mut all = state.diverted.lock().unwrap();
    let sent = datagram.map_or_else(|| socket.connect(sink).map(|()| 0), |datagram| socket.send_to(datagram, sink))?;
    if all.len() == REMEMBERED {
        all.pop_front();
    }
    let (inode, own) = (rustix::fs::fstat(&socket)?.st_ino, socket.local_addr()?.port());
    all.push_back(Arc::new(Diverted { inode, port: own, to, socket: (port == DNS).then_some(socket), refusal }));
    Ok(Outcome::Returns(sent))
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
    match sandbox.linux.datagrams.find(|diverted| diverted.port == from.port()) {
        Some(diverted) if diverted.to.port() != DNS => diverted.refusal.clone().map(|refusal| sandbox.refuse(refusal)),
        _ => sink.send_to(&sandbox.linux.names.answer(&datagram[..size], &sandbox.leave_alone)?, from).ok().map(drop),
    }
}

/// A resolver takes an answer only from the server that it asked, so the answer is handed over under that address.
pub fn receive(call: &Call<'_>, trap: Trap, sandbox: &Sandbox) -> Answer {
    let state = &sandbox.linux.datagrams;
    let inode = state.find(|_| true).and_then(|_| call.inode().ok());
    let diverted = state.find(|diverted| Some(diverted.inode) == inode);
    let Some(Diverted { socket: Some(socket), to, .. }) = diverted.as_deref() else { return Ok(Outcome::Proceeds) };
    let ([buffer, room], name, name_size, flags) = match (trap, call.args) {
        (Trap::ReceiveFrom, [_, buffer, room, flags, name, size]) => ([buffer, room], name, size, flags),
        (_, [_, header, flags, ..]) => {
            let [name, _, parts] = call.words(header)?;
            (call.words(parts)?, name, header + 8, flags)
        }
    };
    let mut answer = vec![0; LARGEST.min(room as usize)];
    let flags = RecvFlags::from_bits_retain(flags as u32) | RecvFlags::DONTWAIT;
    let Ok((size, _)) = rustix::net::recv(socket, &mut answer[..], flags) else {
        return Ok(Outcome::Proceeds);
    };
    call.write(buffer, &answer[..size])?;
    if name != 0 {
        let (server, room) = (as_bytes(*to), call.read(name_size, 4)?);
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
