//! Ports on loopback, whose connections each run as a task and hand what they read to one inbox.

use std::io;
use std::net::TcpListener;
use std::task::Poll;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::sandbox::Network;
use crate::support::activity::tracked;
use crate::support::limits;

struct Port {
    listener: tokio::net::TcpListener,
    /// The same socket, to ask the kernel directly: the reactor may not have heard of a connection yet.
    direct: TcpListener,
    serve: Box<dyn Fn(TcpStream) -> BoxFuture<'static, ()> + Send + Sync>,
}

pub struct Listeners<T> {
    ports: Vec<Port>,
    connections: JoinSet<()>,
    sender: mpsc::Sender<T>,
    inbox: mpsc::Receiver<T>,
}

impl<T> Listeners<T> {
    pub fn new() -> Self {
        let (sender, inbox) = mpsc::channel(limits::CONNECTIONS);
        Self { ports: Vec::new(), connections: JoinSet::new(), sender, inbox }
    }

    pub fn inbox(&self) -> mpsc::Sender<T> {
        self.sender.clone()
    }

    /// Listens on a free port, and returns its number.
    pub fn bind<F>(
        &mut self,
        network: &Network,
        serve: impl Fn(TcpStream) -> F + Send + Sync + 'static,
    ) -> io::Result<u16>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let direct = network.listen()?;
        let (number, listener) = (direct.local_addr()?.port(), direct.try_clone()?.try_into()?);
        self.ports.push(Port { listener, direct, serve: Box::new(move |stream| serve(stream).boxed()) });
        Ok(number)
    }

    pub async fn next(&mut self) -> io::Result<T> {
        loop {
            let accept = std::future::poll_fn(|context| {
                let polls = self.ports.iter().map(|port| port.listener.poll_accept(context));
                let mut polls = polls.enumerate().map(|(at, poll)| poll.map(|accepted| (at, accepted)));
                polls.find(Poll::is_ready).unwrap_or(Poll::Pending)
            });
            let (at, accepted) = tokio::select! {
                Some(item) = self.inbox.recv() => return Ok(item),
                accepted = accept => accepted,
            };
            accepted.map_or_else(tolerate, |(stream, _)| self.open(at, stream))?;
        }
    }

    /// The next item that was already sent, or none once every connection has closed. With no
    /// worker alive this finds the request of one that did not wait for its answer.
    pub async fn remaining(&mut self) -> io::Result<Option<T>> {
        for at in 0..self.ports.len() {
            loop {
                match self.ports[at].direct.accept() {
                    Ok((stream, _)) => self.open(at, stream.set_nonblocking(true).and_then(|()| stream.try_into())?)?,
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                    Err(error) => tolerate(error)?,
                }
            }
        }
        loop {
            tokio::select! {
                biased;
                Some(item) = self.inbox.recv() => return Ok(Some(item)),
                closed = self.connections.join_next() => if closed.is_none() { return Ok(self.inbox.try_recv().ok()) },
            }
        }
    }

    fn open(&mut self, at: usize, stream: TcpStream) -> io::Result<()> {
        while self.connections.try_join_next().is_some() {}
        if self.connections.len() >= limits::CONNECTIONS {
            return Err(io::Error::other(format!("more open connections than the limit of {}", limits::CONNECTIONS)));
        }
        // A failure here means that the peer is gone, and its request may still be readable.
        let _ = stream.set_nodelay(true);
        self.connections.spawn(tracked((self.ports[at].serve)(stream)));
        Ok(())
    }
}

/// A client that died while it was connecting is no failure of ours.
fn tolerate(error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::ConnectionAborted { Ok(()) } else { Err(error) }
}
