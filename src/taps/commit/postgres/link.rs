//! The two connections of one proxied session, and the count of what the server has yet to answer.

use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};

use super::frame::Message;
use crate::sandbox::clock::{Doing, Offsets, Session, Sessions};
use crate::support::activity::{Activity, Work};

/// More than this for one side, and the other side is not read.
const BACKLOG: usize = 1 << 20;
const TLS_OR_KERBEROS: [i32; 2] = [80_877_103, 80_877_104];

/// What all sessions of a trial's database have in common.
#[derive(Clone)]
pub struct Upstream {
    pub socket: PathBuf,
    pub sessions: Sessions,
    pub offsets: Arc<Offsets>,
}

struct Side<S> {
    stream: S,
    read: BytesMut,
    unsent: BytesMut,
}

impl<S> Side<S> {
    fn new(stream: S) -> Self {
        Self { stream, read: BytesMut::new(), unsent: BytesMut::new() }
    }
}

pub enum Heard {
    FromClient(Message),
    FromServer(Message),
}

pub struct Link {
    client: Side<TcpStream>,
    server: Side<UnixStream>,
    upstream: Upstream,
    /// Until the server has named the session's process, the clock cannot see it work.
    session: Result<Session, Work>,
    /// Messages of the extended protocol that the server has yet to answer.
    unanswered: usize,
    awaits_ready: bool,
    /// Of the last `ReadyForQuery`: `I` outside a transaction, `T` inside one, and `E` in one that has failed.
    pub status: u8,
    /// After an error, the server passes over all messages until `Sync`.
    pub has_failed: bool,
    /// The server waits for the rows of a `COPY`.
    pub is_copying: bool,
}

impl Link {
    pub async fn open(client: TcpStream, upstream: Upstream) -> io::Result<Self> {
        let session = Err(Activity::current().work());
        client.set_nodelay(true)?;
        let mut client = Side::new(client);
        let first = loop {
            match Message::take(&mut client.read, false)? {
                Some(first) if TLS_OR_KERBEROS.contains(&first.number()) => client.stream.write_u8(b'N').await?,
                Some(first) => break first,
                None => more(client.stream.read_buf(&mut client.read).await)?,
            }
        };
        let mut server = Side::new(UnixStream::connect(&upstream.socket).await?);
        first.put(&mut server.unsent);
        Ok(Self {
            client,
            server,
            upstream,
            session,
            unanswered: 0,
            awaits_ready: true,
            status: b'I',
            has_failed: false,
            is_copying: false,
        })
    }

    pub fn tell_server(&mut self, message: &Message) {
        match message.tag {
            b'c' | b'f' => self.is_copying = false,
            b'S' if self.is_copying => {}
            b'Q' | b'S' | b'F' => self.awaits_ready = true,
            b'P' | b'B' | b'D' | b'E' | b'C' if !self.has_failed => self.unanswered += 1,
            _ => {}
        }
        message.put(&mut self.server.unsent);
    }

    pub fn tell_client(&mut self, message: &Message) {
        message.put(&mut self.client.unsent);
    }

    /// Has the server send what it would keep until `Sync`.
    pub fn flush(&mut self) {
        if self.unanswered > 0 && !self.awaits_ready {
            self.tell_server(&Message::new(b'H', &[]));
        }
    }

    /// Gives the client the errors among some replies, as the session ends.
    pub async fn say_last(&mut self, replies: &[Message]) {
        replies.iter().filter(|reply| reply.tag == b'E').for_each(|reply| self.tell_client(reply));
        let _ = self.client.stream.write_all_buf(&mut self.client.unsent).await;
    }

    /// Whether the server has more to say before it needs the client.
    pub fn is_working(&self) -> bool {
        (self.awaits_ready || self.unanswered > 0) && !self.is_copying
    }

    pub fn show(&self, doing: Doing) {
        self.session.iter().for_each(|session| session.set(doing));
    }

    /// The next message. The client is heard only if `both`. Either side's end is an error.
    pub async fn next(&mut self, both: bool) -> io::Result<Heard> {
        loop {
            if let Some(message) = Message::take(&mut self.server.read, true)? {
                self.note(&message)?;
                return Ok(Heard::FromServer(message));
            }
            if both && let Some(message) = Message::take(&mut self.client.read, true)? {
                return Ok(Heard::FromClient(message));
            }
            self.show(if self.is_working() { Doing::Working } else { Doing::Resting });
            let (client, server) = (&mut self.client, &mut self.server);
            client.read.reserve(8 << 10);
            server.read.reserve(8 << 10);
            let hears_client = server.unsent.len() < BACKLOG && (both || client.read.len() < BACKLOG);
            let hears_server = client.unsent.len() < BACKLOG;
            let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
                (client.stream.split(), server.stream.split());
            // Writes come first, so that the last words of one side reach the other.
            more(tokio::select! {
                biased;
                sent = to_server.write_buf(&mut server.unsent), if !server.unsent.is_empty() => sent,
                sent = to_client.write_buf(&mut client.unsent), if !client.unsent.is_empty() => sent,
                read = from_server.read_buf(&mut server.read), if hears_server => read,
                read = from_client.read_buf(&mut client.read), if hears_client => read,
            })?;
        }
    }

    fn note(&mut self, message: &Message) -> io::Result<()> {
        match message.tag {
            b'K' => {
                let (Upstream { sessions, offsets, .. }, link) = (&self.upstream, self.server.stream.as_fd());
                self.session = Ok(sessions.open(message.number(), offsets.clone(), link.try_clone_to_owned()?));
            }
            b'Z' => {
                self.status = message.body.first().copied().unwrap_or(b'I');
                (self.unanswered, self.awaits_ready, self.has_failed) = (0, false, false);
            }
            b'E' => (self.unanswered, self.has_failed, self.is_copying) = (0, true, false),
            b'1' | b'2' | b'3' | b'T' | b'n' | b'C' | b'I' | b's' => {
                self.unanswered = self.unanswered.saturating_sub(1)
            }
            b'G' | b'W' => self.is_copying = true,
            _ => {}
        }
        Ok(())
    }
}

fn more(moved: io::Result<usize>) -> io::Result<()> {
    if moved? == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
}
