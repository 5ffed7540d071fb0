//! One of the app's own commits, as an exchange. The tap that saw it waits for the trial at both edges.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use crate::check::history::{EventKind, FileChange};
use crate::spec::scenario::{Action, Edge, names};
use crate::taps::boundary::{Applied, Context, Ending, Exchange, Occasion, Wait};

const CERTAIN: &str = "With a write-ahead log, SQLite never says that a commit failed which succeeded";
const CERTAIN_FILE: &str = "The system never says that a write to a file failed which succeeded";
/// A write that the app has made by itself after so many jumps of the clock is routine, such as a heartbeat.
const ROUTINE: u32 = 3;

/// The statements of one commit that are shown, and its tables.
pub const SHOWN: usize = 20;

/// Where a worker's commits go.
#[derive(Clone)]
pub struct Inbox {
    deliver: Arc<dyn Fn(Commit) + Send + Sync>,
    routines: Arc<Routines>,
}

/// By a write's description: after how many jumps it came unprompted, and the last of those.
type Routines = Mutex<HashMap<String, (u32, Duration)>>;

impl Inbox {
    pub fn new(deliver: impl Fn(Commit) + Send + Sync + 'static) -> Self {
        Self { deliver: Arc::new(deliver), routines: Arc::default() }
    }
}

/// What is about to be committed.
#[derive(Clone, Default)]
pub struct Write {
    pub database: String,
    /// Only a server shows them.
    pub statements: Vec<String>,
    pub tables: Vec<String>,
    pub wal: bool,
    pub file: Option<FileChange>,
    pub certainty: Certainty,
    /// Its store is one in which apps and their libraries keep heartbeats.
    pub may_be_routine: bool,
}

impl Write {
    /// One to a server, with no statement yet.
    pub fn uncertain(database: &str) -> Self {
        Self { database: database.to_owned(), certainty: Certainty::May, may_be_routine: true, ..Self::default() }
    }

    pub fn add(&mut self, statement: String, tables: impl IntoIterator<Item = String>) {
        self.statements.extend((self.statements.len() < SHOWN).then_some(statement));
        for table in tables {
            if !table.is_empty() && self.tables.len() < SHOWN && !self.tables.contains(&table) {
                self.tables.push(table);
            }
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Certainty {
    #[default]
    Will,
    /// Only its reply will show whether it changes anything. It is a boundary only for a fault that awaits it at `before`.
    May,
    /// Its reply has shown that, so it has no `before`.
    Did,
}

pub struct Commit {
    /// Without one, the app has only taken the lock for a write.
    pub(super) write: Option<Write>,
    is_boundary: bool,
    routines: Arc<Routines>,
    leave: Option<oneshot::Sender<Leave>>,
    outcome: Option<oneshot::Receiver<Outcome>>,
    /// There is one once it has happened.
    pub(super) answer: Option<oneshot::Sender<()>>,
    trouble: Option<String>,
}

/// An error is why the app could not be held at `after`.
type Outcome = Result<oneshot::Sender<()>, String>;

/// The trial's leave to make a commit. Dropping it says that the commit failed.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub struct Leave {
    /// A fault is meant for its `after`.
    pub is_awaited: bool,
    /// The app is to be told that it failed.
    pub is_doomed: bool,
    /// None if the trial takes no notice of it.
    done: Option<oneshot::Sender<Outcome>>,
}

impl Commit {
    /// Waits at `before`. Nothing if the commit must not happen.
    pub(super) async fn ask(inbox: &Inbox, write: Option<Write>) -> Option<Leave> {
        let ((leave, given), routines) = (oneshot::channel(), inbox.routines.clone());
        let (outcome, answer, trouble) = Default::default();
        (inbox.deliver)(Self { write, is_boundary: true, routines, leave: Some(leave), outcome, answer, trouble });
        given.await.ok()
    }

    /// Whether this gave it its leave.
    pub(super) fn let_through(&mut self, is_awaited: bool, is_doomed: bool) -> bool {
        let Some(leave) = self.leave.take() else { return false };
        let (done, outcome) = oneshot::channel();
        self.outcome = Some(outcome);
        let _ = leave.send(Leave { is_awaited, is_doomed, done: self.is_boundary.then_some(done) });
        true
    }

    fn is_routine(&self, write: &Write, jump: Duration) -> bool {
        let mut routines = self.routines.lock().unwrap();
        let verbs = Vec::from_iter(write.statements.iter().flat_map(|statement| statement.split(' ').next()));
        let (count, last) = routines.entry(format!("{:?}", (&write.tables, write.file, verbs))).or_default();
        if write.certainty != Certainty::May {
            *count += u32::from(std::mem::replace(last, jump) != jump);
        }
        *count > ROUTINE
    }
}

impl Leave {
    /// Waits at `after`. Nothing if the app must not hear of its success.
    pub(super) async fn done(self) -> Option<()> {
        let (answer, answered) = oneshot::channel();
        let Some(done) = self.done else { return Some(()) };
        done.send(Ok(answer)).ok()?;
        answered.await.ok()
    }

    /// For a commit that is whole once this call has happened. To stop a thread costs, so only a fault is worth that.
    #[cfg(target_os = "linux")]
    pub(super) async fn around(self, call: crate::sandbox::HeldCall) -> Option<()> {
        if !self.is_awaited {
            self.done().await?;
            call.proceed();
            return Some(());
        }
        match call.finish().await {
            Ok(_stopped) => self.done().await,
            Err(error) => {
                self.done?.send(Err(format!("cannot stop the app after its write with ptrace: {error}"))).ok()
            }
        }
    }
}

/// A request to a server that may prove to be a commit. Drop it if it was none. An error means that the client is to
/// lose its connection.
pub struct Pending<'a> {
    inbox: &'a Inbox,
    write: Write,
    leave: Option<Leave>,
}

impl<'a> Pending<'a> {
    /// Unless it `is_likely`, no fault at `before` is spent on it.
    pub async fn begin(inbox: &'a Inbox, write: Write, is_likely: bool) -> io::Result<Self> {
        let leave = match is_likely {
            true => Some(Commit::ask(inbox, Some(write.clone())).await.ok_or(io::ErrorKind::ConnectionAborted)?),
            false => None,
        };
        Ok(Self { inbox, write, leave: leave.filter(|leave| leave.done.is_some()) })
    }

    /// Waits at `after`.
    pub async fn done(self) -> io::Result<()> {
        let done = async {
            match self.leave {
                Some(leave) => leave.done().await,
                None => {
                    Commit::ask(self.inbox, Some(Write { certainty: Certainty::Did, ..self.write })).await?.done().await
                }
            }
        };
        Ok(done.await.ok_or(io::ErrorKind::ConnectionAborted)?)
    }
}

impl Exchange for Commit {
    fn names(&self) -> Vec<String> {
        let Some(write) = &self.write else { return vec![names::LOCK.to_owned()] };
        let by_table = write.tables.iter().map(|table| format!("{}.{table}", names::COMMIT));
        [names::COMMIT.to_owned()].into_iter().chain(by_table).filter(|_| self.is_boundary).collect()
    }

    fn consider(&mut self, occasion: Occasion) {
        let Some(write) = &self.write else { return };
        let is_routine = occasion.unprompted.is_some_and(|jump| write.may_be_routine && self.is_routine(write, jump));
        self.is_boundary = !is_routine && (write.certainty != Certainty::May || occasion.is_awaited);
    }

    fn has_before(&self) -> bool {
        self.write.as_ref().is_none_or(|write| write.certainty != Certainty::Did)
    }

    fn is_listed(&self) -> bool {
        self.write.is_some()
    }

    fn apply(&mut self, context: &mut Context<'_, '_>) -> Result<Applied> {
        let mut after = context.faults.iter().filter(|fault| fault.at.edge == Edge::After).peekable();
        let (is_awaited, is_doomed) = (after.peek().is_some(), after.any(|fault| fault.action == Action::Drop));
        if self.let_through(is_awaited, is_doomed) && self.write.is_some() && self.is_boundary {
            return Ok(Applied::Later(Wait::OnApp));
        }
        if let Some(trouble) = self.trouble.take() {
            bail!(trouble);
        }
        let Some(Write { database, statements, tables, wal, file, .. }) =
            self.write.clone().filter(|_| self.answer.is_some())
        else {
            return Ok(Applied::Never);
        };
        context.events.push(EventKind::Commit { database, statements, tables, wal, file });
        let certain = wal.then_some(CERTAIN).or(file.map(|_| CERTAIN_FILE)).filter(|_| is_doomed);
        context.events.extend(certain.map(|reason| EventKind::Unsupported { reason: reason.to_owned() }));
        Ok(Applied::Done)
    }

    fn wait(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            let Some(outcome) = self.outcome.take() else { return };
            match outcome.await {
                Ok(Err(trouble)) => self.trouble = Some(trouble),
                outcome => self.answer = outcome.ok().and_then(Result::ok),
            }
        })
    }

    fn end(&mut self, ending: Ending<'_>, _: &mut Context<'_, '_>) -> Result<()> {
        match ending {
            Ending::Death => {}
            Ending::Answer => self.answer.take().into_iter().for_each(|answer| _ = answer.send(())),
            _ => (self.leave, self.answer) = (None, None),
        }
        Ok(())
    }
}

/// A table's name as it can stand in a point.
pub fn plain(table: &[u8]) -> String {
    let letters = String::from_utf8_lossy(table).to_lowercase();
    letters.chars().take(64).map(|letter| if letter.is_alphanumeric() { letter } else { '_' }).collect()
}
