//! The two connections of one relayed session.

use std::io;
use std::sync::Arc;

use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::net::TcpStream;

use super::dialect::Dialect;
use super::upstream::{Stream, Upstream};
use crate::support::limits;

struct Side {
    from: ReadHalf<Box<dyn Stream>>,
    to: WriteHalf<Box<dyn Stream>>,
    read: BytesMut,
    unsent: BytesMut,
}

pub struct Link {
    client: Side,
    server: Side,
    upstream: Arc<Upstream>,
    pub dialect: Box<dyn Dialect>,
}

impl Side {
    fn new(stream: Box<dyn Stream>) -> Self {
        let (from, to) = tokio::io::split(stream);
        Self { from, to, read: BytesMut::new(), unsent: BytesMut::new() }
    }

    fn take(&mut self, dialect: &dyn Dialect) -> Option<Vec<u8>> {
        let length = dialect.length(&self.read).filter(|length| (1..=self.read.len()).contains(length))?;
        Some(self.read.split_to(length).into())
    }
}

impl Link {
    pub async fn open(client: TcpStream, upstream: Arc<Upstream>, dialect: Box<dyn Dialect>) -> io::Result<Self> {
        client.set_nodelay(true)?;
        Ok(Self {
            client: Side::new(Box::new(client)),
            server: Side::new(upstream.connect().await?),
            upstream,
            dialect,
        })
    }

    pub fn tell_client(&mut self, bytes: &[u8]) {
        self.client.unsent.extend_from_slice(bytes);
    }

    /// The client's next message. What the server says meanwhile goes straight through.
    pub async fn request(&mut self) -> io::Result<Vec<u8>> {
        loop {
            while let Some(message) = self.server.take(&*self.dialect) {
                self.tell_client(&message);
            }
            if let Some(request) = self.client.take(&*self.dialect) {
                return Ok(request);
            }
            self.pump().await?;
        }
    }

    /// Gives the reply, and whether the request was a commit.
    pub async fn exchange(&mut self, message: Vec<u8>, has_reply: bool) -> io::Result<(Vec<u8>, bool)> {
        self.server.unsent.extend_from_slice(&message);
        let (mut reply, upstream) = (Vec::new(), self.upstream.clone());
        if !has_reply {
            return Ok((reply, false));
        }
        let listen = async {
            loop {
                match self.server.take(&*self.dialect) {
                    Some(message) if self.dialect.is_news(&message) => self.tell_client(&message),
                    Some(message) => match self.dialect.hear(message, &mut reply) {
                        Some(has_changed) => return io::Result::Ok(has_changed),
                        None => continue,
                    },
                    None => self.pump().await?,
                }
            }
        };
        let has_changed = tokio::select! {
            heard = listen => heard?,
            never = upstream.attend() => never,
        };
        upstream.stirred.notify_waiters();
        Ok((reply, has_changed))
    }

    /// Moves some bytes. Either side's end is an error, so a dead client's blocking pop takes nothing.
    async fn pump(&mut self) -> io::Result<()> {
        let (client, server) = (&mut self.client, &mut self.server);
        if client.read.len().max(server.read.len()).max(client.unsent.len()) > limits::DATABASE_MESSAGE {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        client.read.reserve(8 << 10);
        server.read.reserve(8 << 10);
        // Writes come first, so that the last words of one side reach the other.
        let moved = tokio::select! {
            biased;
            sent = server.to.write_buf(&mut server.unsent), if !server.unsent.is_empty() => sent,
            sent = client.to.write_buf(&mut client.unsent), if !client.unsent.is_empty() => sent,
            read = server.from.read_buf(&mut server.read) => read,
            read = client.from.read_buf(&mut client.read) => read,
        };
        if moved.is_ok_and(|bytes| bytes > 0) {
            return Ok(());
        }
        // A client need not wait for the replies to its last requests.
        server.to.write_all_buf(&mut client.read).await?;
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.upstream.stirred.notify_waiters();
    }
}
