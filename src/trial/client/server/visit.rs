//! One visit to a server: start each job or deliver its decisions, then watch it until it is at rest.

use anyhow::{Result, bail};
use futures_util::future::try_join_all;
use tokio::sync::watch;

use super::caller::{Caller, Line};
use super::pace::Pace;
use super::reading::Standing;
use super::request::{AppReply, Reception};
use crate::check::history::EventKind;
use crate::spec::protocol::{Outcome, WorkerReport};
use crate::spec::scenario::names;

pub async fn make(line: &Line, callers: &[Caller]) -> Result<()> {
    let result = drive(line, callers).await;
    if result.is_err() {
        line.pace.before_giving_up().await;
    }
    result
}

async fn drive(line: &Line, callers: &[Caller]) -> Result<()> {
    let Some(first) = callers.first() else { return Ok(()) };
    if line.is_first {
        first.until_ready().await?;
    }
    // What a new server does by itself comes before the click, so that it is never taken for the click's work.
    // It also shows which clock the server is on, which a signature must agree with.
    let is_due = |it: &Caller| it.assignment.deliveries.iter().any(|each| it.is_due(each));
    if line.is_first && (callers.iter().any(is_due) || line.server.start.is_signed()) {
        line.pace.before_retry().await;
    }
    let answers = ask_all(line, callers).await?;
    let is_unanswered = answers.iter().flatten().any(|answer| answer.verdict == Reception::Failed);
    let pace = if is_unanswered { line.pace.unanswered() } else { line.pace.clone() };
    let mut accounts = Vec::new();
    for (caller, answers) in callers.iter().zip(&answers) {
        accounts.push(caller.account(answers, &pace).await?);
    }
    for (caller, account) in callers.iter().zip(&accounts) {
        caller.tell(names::OUTCOME, account.clone().map_or(EventKind::Abandon, EventKind::Outcome)).await;
    }
    let outcome = accounts.iter().map(|it| it.as_ref().map_or(Outcome::Ended, |it| it.outcome)).max();
    if line.server.status.is_some() || accounts.contains(&None) {
        first.linger(outcome.unwrap_or(Outcome::Busy)).await;
    }
    for (caller, account) in callers.iter().zip(accounts) {
        caller.look_again(account, &pace).await;
    }
    Ok(())
}

/// Each job's requests begin once the app has done what it can for the one before, whether or not that has its answer.
/// So the jobs overlap wherever one is held, and always in the same order.
async fn ask_all(line: &Line, callers: &[Caller]) -> Result<Vec<Vec<AppReply>>> {
    let turn = &watch::Sender::new(0);
    let asked = callers.iter().enumerate().map(|(index, caller)| async move {
        turn.subscribe().wait_for(|turn| *turn >= index).await?;
        caller.ask().await
    });
    let take_turns = async {
        for index in 1..callers.len() {
            line.pace.before_retry().await;
            turn.send_replace(index);
        }
    };
    tokio::join!(try_join_all(asked), take_turns).0
}

impl Caller {
    /// Makes the assignment's requests.
    async fn ask(&self) -> Result<Vec<AppReply>> {
        let (job, deliveries) = (&self.assignment.job, &self.assignment.deliveries);
        self.tell(names::JOB, EventKind::Job { task: job.task, decisions: deliveries.len() }).await;
        let mut answers = self.begin().await?;
        if !self.memory.has("started") {
            return Ok(answers);
        }
        if self.assignment.is_scanned {
            self.scan().await?;
        }
        match self.line.server.message.as_ref().filter(|_| job.message.is_some()) {
            Some(message) => answers.push(self.write(message).await?),
            None => answers.extend(self.deliver(deliveries).await?),
        }
        self.review_twins().await?;
        Ok(answers)
    }

    /// How the job stands once it is at rest. Nothing if its user has no way to ask.
    async fn account(&self, answers: &[AppReply], pace: &Pace) -> Result<Option<WorkerReport>> {
        let standing = match self.line.server.status.as_ref().filter(|_| self.memory.has("started")) {
            _ if self.is_abandoned() => return Ok(None),
            Some(status) => self.watch(status, pace).await,
            // Nothing says when the app is done, so it gets some time first.
            None => {
                self.linger(self.last_reply(answers).map_or(Outcome::Busy, |it| it.account.outcome)).await;
                self.last_reply(answers)
            }
        };
        let Standing { account, items } =
            standing.map_err(|error| match answers.iter().find(|answer| answer.verdict != Reception::Done) {
                Some(earlier) => error.context(earlier.story.clone()),
                None => error,
            })?;
        // An app may answer 403 or 404 to a decision that it has dealt with. One that left no trace never arrived.
        if let Some(rejected) = answers.iter().find(|answer| answer.verdict == Reception::Rejected)
            && account.outcome == Outcome::Paused
        {
            bail!("{}, and the job is still paused. If the app means that, list it under `refusals`", rejected.story);
        }
        self.memory.notes().shown.extend(account.pending.iter().cloned().zip(items));
        Ok(Some(account))
    }

    async fn linger(&self, outcome: Outcome) {
        if let Some(why) = self.line.pace.linger(outcome).await.filter(|_| outcome != Outcome::Paused) {
            self.tell("note", EventKind::Unwatched { why }).await;
        }
    }

    /// A retry, a sweep or a webhook may have changed the job meanwhile. By now the app may also have forgotten it.
    async fn look_again(&self, account: Option<WorkerReport>, pace: &Pace) {
        use Outcome::*;
        if let Some((status, account)) = self.line.server.status.as_ref().zip(account)
            && self.memory.has("started")
            && (matches!(account.outcome, Failed | Unknown | Partial | Blocked | Ended)
                || account.outcome == Completed && !self.line.server.webhooks.is_empty())
            && let Ok(later) = self.watch(status, pace).await
            && (later.account.outcome, &later.account.word) != (account.outcome, &account.word)
        {
            self.tell(names::OUTCOME, EventKind::Outcome(later.account)).await;
        }
    }
}
