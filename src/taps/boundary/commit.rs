//! One of the app's own commits, to SQLite or to PostgreSQL.

use anyhow::Result;
use futures_util::future::BoxFuture;

use super::exchange::{Applied, Context, Ending, Exchange, Wait};
use crate::check::history::EventKind;
use crate::spec::scenario::names;
use crate::taps::commit::{self, Commit};

pub struct CommitExchange {
    commit: Commit,
    is_tried: bool,
    applied: Option<commit::Applied>,
}

impl CommitExchange {
    pub fn new(commit: Commit) -> Self {
        Self { commit, is_tried: false, applied: None }
    }
}

impl Exchange for CommitExchange {
    fn names(&self) -> Vec<String> {
        vec![names::COMMIT.to_owned()]
    }

    fn apply(&mut self, context: &mut Context<'_, '_>) -> Result<Applied> {
        if !std::mem::replace(&mut self.is_tried, true) {
            return Ok(Applied::Later(Wait::OnApp));
        }
        if self.applied.is_none() {
            return Ok(Applied::Never);
        }
        let Commit { database, statements, .. } = &self.commit;
        context.events.push(EventKind::Commit { database: database.clone(), statements: statements.clone() });
        Ok(Applied::Done)
    }

    fn wait(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async { self.applied = self.commit.apply().await })
    }

    fn end(&mut self, ending: Ending<'_>, _: &mut Context<'_, '_>) -> Result<()> {
        if let Some(applied) = self.applied.take_if(|_| matches!(ending, Ending::Answer)) {
            applied.answer();
        }
        Ok(())
    }
}
