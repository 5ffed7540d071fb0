//! Finding out how a job stands.

use anyhow::{Context, Result, ensure};

use super::caller::{Caller, TRIES};
use super::memory::Purpose;
use super::pace::Pace;
use super::reading::{self, Standing};
use super::request::{AppReply, Reception};
use crate::spec::adapter::AppRequest;
use crate::spec::protocol::{Decision, Outcome, WorkerReport};
use crate::support::text;

impl Caller {
    /// Asks for the job's state until it is at rest, or has had its time.
    pub async fn watch(&self, status: &AppRequest, pace: &Pace) -> Result<Standing> {
        let mut taken = self.memory.notes().taken.clone();
        // The job rightly stays paused after any approval but its last.
        taken.retain(|decision| !self.leaves_paused(decision));
        let was_decided = !self.memory.notes().acknowledged.is_empty();
        let is_stale = |account: &WorkerReport| {
            let is_shown = |decision: &Decision| {
                account.pending.iter().any(|call| call.id == decision.id && self.is_same_operation(decision, call))
            };
            account.outcome == Outcome::Paused
                && !taken.is_empty()
                && (account.pending.is_empty() || taken.iter().any(is_shown))
        };
        let (mut stopwatch, mut failures) = (pace.stopwatch(), 0);
        // Nothing says when a process without a port is ready, and until then `status` may fail in any way.
        let mut is_starting =
            self.line.is_first && self.line.server.processes.values().any(|it| !it.listens && !it.lasts);
        loop {
            let was_awaited = pace.awaits_webhook();
            let answer = self.fill("status", status, None)?.send().await?;
            is_starting &= answer.verdict != Reception::Done && stopwatch.is_early();
            if is_starting {
                stopwatch.before_next_poll().await;
                continue;
            }
            let is_temporary = answer.status.is_some_and(|code| status.temporary.contains(&code.into()))
                || answer.verdict != Reception::Done && pace.is_held_up();
            failures = if answer.verdict == Reception::Failed && !is_temporary { failures + 1 } else { 0 };
            if (1..TRIES).contains(&failures) {
                self.line.pace.before_retry().await;
                continue;
            }
            ensure!(answer.verdict == Reception::Done || is_temporary, answer.story);
            self.memory.learn(&Purpose::Status, &answer);
            let read = || {
                reading::status(&self.line.server.outcome, &answer.body, &self.assignment.job)
                    .context(answer.story.clone())
            };
            // A job that runs in the background is not in a list or a log of the app's from the first instant.
            let is_early = !was_decided && !reading::has_word(&self.line.server.outcome, &answer.body);
            let is_early = is_early || was_awaited || pace.awaits_webhook();
            let is_up = || stopwatch.is_up().context(answer.story.clone());
            match if is_temporary { None } else { read()? } {
                Some(standing) if !is_stale(&standing.account) && !is_early || is_up()? => return Ok(standing),
                None if is_up()? => {
                    let last =
                        if is_temporary { format!(": {}", text::clip(&answer.story, 200)) } else { String::new() };
                    let reason = Some(format!("still running after {}{last}", pace.finish_within()));
                    let word = reading::word(&self.line.server.outcome, &answer.body).filter(|_| !is_temporary);
                    return Ok(WorkerReport { reason, word, ..WorkerReport::of(Outcome::Busy) }.into());
                }
                _ => stopwatch.before_next_poll().await,
            }
        }
    }

    /// The job's state as the replies give it, for an app that has no `status`.
    pub fn last_reply(&self, answers: &[AppReply]) -> Result<Standing> {
        if let Some(failed) = answers.iter().rfind(|answer| answer.verdict == Reception::Failed) {
            return Ok(WorkerReport {
                reason: Some(text::clip(&failed.story, 200)),
                ..WorkerReport::of(Outcome::Failed)
            }
            .into());
        }
        let latest = self.memory.notes().latest.clone();
        let (answer, decided) =
            latest.context("`start` was refused, and without `status` nothing says how the job stands")?;
        reading::reply(&self.line.server.outcome, &answer.body, decided, &self.assignment.job).context(answer.story)
    }
}
