//! One of the app's own commits, as an exchange. The tap that saw it waits for the trial at both edges.

use std::sync::Arc;

use anyhow::Result;
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use crate::check::history::EventKind;
use crate::spec::scenario::{Action, Edge, names};
use crate::taps::boundary::{Applied, Context, Ending, Exchange, Wait};

const CERTAIN: &str = "With a write-ahead log, SQLite never says that a commit failed which succeeded";

/// Where a worker's commits go.
pub type Inbox = Arc<dyn Fn(Commit) + Send + Sync>;

/// What is about to be committed.
#[derive(Clone, Default)]
pub struct Write {
    pub database: String,
    /// Only PostgreSQL shows them.
    pub statements: Vec<String>,
    pub tables: Vec<String>,
    pub wal: bool,
}

pub struct Commit {
    /// Without one, the app has only taken the lock for a write.
    pub(super) write: Option<Write>,
    leave: Option<oneshot::Sender<Leave>>,
    outcome: Option<oneshot::Receiver<oneshot::Sender<()>>>,
    /// There is one once it has happened.
    pub(super) answer: Option<oneshot::Sender<()>>,
}

/// The trial's leave to make a commit. Dropping it says that the commit failed.
pub struct Leave {
    /// The app is to be told that it failed.
    pub is_doomed: bool,
    done: oneshot::Sender<oneshot::Sender<()>>,
}

impl Commit {
    /// Waits at `before`. Nothing if the commit must not happen.
    pub(super) async fn ask(inbox: &Inbox, write: Option<Write>) -> Option<Leave> {
        let (leave, given) = oneshot::channel();
        inbox(Self { write, leave: Some(leave), outcome: None, answer: None });
        given.await.ok()
    }

    /// Whether this gave it its leave.
    pub(super) fn let_through(&mut self, is_doomed: bool) -> bool {
        let Some(leave) = self.leave.take() else { return false };
        let (done, outcome) = oneshot::channel();
        self.outcome = Some(outcome);
        let _ = leave.send(Leave { is_doomed, done });
        true
    }
}

impl Leave {
    /// Waits at `after`. Nothing if the app must not hear of its success.
    pub(super) async fn done(self) -> Option<()> {
        let (answer, answered) = oneshot::channel();
        self.done.send(answer).ok()?;
        answered.await.ok()
    }
}

impl Exchange for Commit {
    fn names(&self) -> Vec<String> {
        let Some(write) = &self.write else { return vec![names::LOCK.to_owned()] };
        let by_table = write.tables.iter().map(|table| format!("{}.{table}", names::COMMIT));
        [names::COMMIT.to_owned()].into_iter().chain(by_table).collect()
    }

    fn is_listed(&self) -> bool {
        self.write.is_some()
    }

    fn apply(&mut self, context: &mut Context<'_, '_>) -> Result<Applied> {
        let is_doomed = context.faults.iter().any(|fault| (fault.action, fault.at.edge) == (Action::Drop, Edge::After));
        if self.let_through(is_doomed) && self.write.is_some() {
            return Ok(Applied::Later(Wait::OnApp));
        }
        let Some(Write { database, statements, tables, wal }) = self.write.clone().filter(|_| self.answer.is_some())
        else {
            return Ok(Applied::Never);
        };
        context.events.push(EventKind::Commit { database, statements, tables, wal });
        context.events.extend((is_doomed && wal).then(|| EventKind::Unsupported { reason: CERTAIN.to_owned() }));
        Ok(Applied::Done)
    }

    fn wait(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if let Some(outcome) = self.outcome.take() {
                self.answer = outcome.await.ok();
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
