//! Lets the supervisor's thread, or a library, start tasks that serve a trial and end with it.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::support::activity::tracked;

#[derive(Clone)]
pub struct Tasks(mpsc::UnboundedSender<BoxFuture<'static, Option<()>>>);

impl Tasks {
    /// With the work of running them.
    pub fn new() -> (Self, impl Future<Output = ()>) {
        let (sender, mut tasks) = mpsc::unbounded_channel();
        let run = async move {
            let mut running = JoinSet::new();
            while let Some(task) = tasks.recv().await {
                while running.try_join_next().is_some() {}
                running.spawn(tracked(task));
            }
        };
        (Self(sender), run)
    }

    pub fn spawn(&self, task: impl Future<Output = Option<()>> + Send + 'static) -> Option<()> {
        self.0.send(Box::pin(task)).ok()
    }
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Tasks {
    fn execute(&self, task: F) {
        self.spawn(task.map(Some));
    }
}
