//! A commit that waits for the trial.

use std::sync::Arc;

use tokio::sync::oneshot;

/// Where a worker's commits go.
pub type Inbox = Arc<dyn Fn(Commit) + Send + Sync>;

/// A commit that is about to happen.
pub struct Commit {
    pub database: String,
    /// Only PostgreSQL shows them.
    pub statements: Vec<String>,
    apply: Option<oneshot::Sender<oneshot::Sender<Applied>>>,
}

/// A commit that has happened. The app does not know until this is answered.
pub struct Applied(oneshot::Sender<()>);

/// The trial's leave to make a commit. Dropping it says that the commit failed.
pub struct Leave(oneshot::Sender<Applied>);

impl Commit {
    /// Waits at `before`. None if the trial has dropped the commit, because its process is dead.
    pub(super) async fn ask(inbox: &Inbox, database: String, statements: Vec<String>) -> Option<Leave> {
        let (apply, leave) = oneshot::channel();
        inbox(Self { database, statements, apply: Some(apply) });
        leave.await.ok().map(Leave)
    }

    /// Lets it happen. The result is None if it failed.
    pub fn apply(&mut self) -> impl Future<Output = Option<Applied>> + use<> {
        let (leave, applied) = oneshot::channel();
        self.apply.take().map(|apply| apply.send(leave));
        async { applied.await.ok() }
    }
}

impl Leave {
    /// Waits at `after`. None if the trial has dropped the commit.
    pub(super) async fn done(self) -> Option<()> {
        let (answer, answered) = oneshot::channel();
        self.0.send(Applied(answer)).ok()?;
        answered.await.ok()
    }
}

impl Applied {
    pub fn answer(self) {
        let _ = self.0.send(());
    }
}
