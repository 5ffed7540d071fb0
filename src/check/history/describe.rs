//! An event in words, for every view of a timeline. The text is not yet safe for any medium.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;

use super::{End, Event, EventKind, FileChange};
use crate::spec::protocol::{Choice, Decision, label};
use crate::spec::scenario::{Action, StepKind, names};
use crate::support::text::{self, clip};
use crate::support::value;

/// Of the year 9999, after which a date has no text.
const LAST_SECOND: u64 = 253_402_300_799;

fn brief(value: &Value) -> String {
    clip(&value.to_string(), 120)
}

fn decided(decision: &Decision) -> String {
    let verb = match decision.decision {
        Choice::Approve if decision.always => "always approves",
        Choice::Approve => "approves",
        Choice::Decline => "declines",
        Choice::Edit => "edits and approves",
        Choice::Respond => "responds to",
        Choice::Cancel => "cancels",
    };
    let whose = if decision.approver > 0 { format!(", as approver {}", decision.approver + 1) } else { String::new() };
    format!("{verb} {}{whose}", label(&decision.operation))
}

impl Event {
    /// The part of the world that the event concerns.
    pub fn channel(&self) -> &'static str {
        match self.what {
            EventKind::Model { .. } => "model",
            EventKind::Mark { .. } => "marks",
            EventKind::Read { .. }
            | EventKind::Write { .. }
            | EventKind::Change { .. }
            | EventKind::Receipts { .. } => "records",
            EventKind::Attempt { .. }
            | EventKind::Effect { .. }
            | EventKind::Query { .. }
            | EventKind::Answer { .. } => "provider",
            EventKind::Commit { .. } => "records",
            EventKind::Notice { .. } | EventKind::Publish | EventKind::Amend { .. } => "provider",
            EventKind::Webhook { .. } | EventKind::WebhookLost { .. } => "provider",
            EventKind::Clicked { .. } if self.boundary().is_none_or(|(name, _)| !names::is_webhook(name)) => "driver",
            EventKind::Clicked { .. } => "provider",
            EventKind::Click { .. } => "driver",
            _ if self.worker.is_some() => "worker",
            _ => "controller",
        }
    }

    /// Who acted: `controller` or `worker 2`.
    pub fn actor(&self) -> String {
        self.worker.map_or_else(|| "controller".to_owned(), |worker| format!("worker {worker}"))
    }

    pub fn describe(&self) -> String {
        if self.job.is_empty() { self.deed() } else { format!("{}, for the job `{}`", self.deed(), self.job) }
    }

    fn deed(&self) -> String {
        match &self.what {
            EventKind::Begin { .. } => "begins the trial".to_owned(),
            EventKind::Unsupported { reason } => format!("cannot run this: {reason}"),
            EventKind::Step { index, action: StepKind::Land } => {
                format!("step {}: land, so that a dead worker's request arrives", index + 1)
            }
            EventKind::Step { index, action } => format!("step {}: {}", index + 1, text::name(action)),
            EventKind::Recover => "gives the app a chance to recover".to_owned(),
            EventKind::Trouble { message } => format!("trouble: {}", message.lines().next().unwrap_or_default()),
            EventKind::Note { message } => format!("note: {message}"),
            EventKind::Unwatched { why } => format!("cannot watch for a late duplicate: {why}"),
            EventKind::DiskFull { folder } => format!("finds the disk of {folder} full"),
            EventKind::GiveUp => "runs out of replacements".to_owned(),
            EventKind::End => "ends the trial".to_owned(),
            EventKind::Review { decision } => format!("a reviewer {}", decided(decision)),
            EventKind::Forge { decision } => format!("a forged decision {}", decided(decision)),
            EventKind::Change { record, value } => format!("changes {record} to {}", brief(value)),
            EventKind::Clock { now } => format!(
                "moves the clock to {}",
                humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(LAST_SECOND.min(*now)))
            ),
            EventKind::Deploy { gate, release, .. } => {
                let gate = gate.iter().map(|gate| format!("the gate `{gate}`"));
                format!("deploys {}", text::list(gate.chain(release.iter().map(|name| format!("the {name} release")))))
            }
            EventKind::Tamper { from, to } => format!("alters `{from}` to `{to}` in the saved state"),
            EventKind::Publish => "the provider publishes a statement".to_owned(),
            EventKind::Amend { status } => format!("the provider marks every effect {status}"),
            EventKind::Receipts { receipts } => format!("the app lists {}", text::count(receipts.len(), "receipt")),
            EventKind::Spawn { pid, .. } => format!("starts (pid {pid})"),
            EventKind::Restart { process, pid } => {
                format!("its process `{process}` is gone, and starts again (pid {pid})")
            }
            EventKind::KeptAlive => "keeps the server alive through the review".to_owned(),
            EventKind::LostPause => "finds that the same approval works without the restart".to_owned(),
            EventKind::Abandon => "gave no answer, and the user does not ask again".to_owned(),
            EventKind::Deliver => "is handed the decisions".to_owned(),
            EventKind::Fault { point, action, status, .. } => match action {
                Action::Kill => format!("KILLED at {point}"),
                Action::Park => format!("parked at {point}"),
                Action::Reply => format!("fault at {point}: reply {}", status.unwrap_or_default()),
                Action::Term => format!("gets SIGTERM at {point}"),
                Action::Repeat if names::is_webhook(&point.name) => format!("fault at {point}: it comes twice"),
                Action::Fail => format!("fault at {point}: the effect will be pending, and then fail"),
                Action::Succeed => format!("fault at {point}: the effect will succeed at once"),
                Action::Repeat => format!("fault at {point}: the model makes its last call again"),
                Action::Drop if names::is_commit(&point.name) => {
                    format!("fault at {point}: the commit is said to fail")
                }
                Action::Drop => format!("fault at {point}: the connection is dropped"),
                other => format!("fault at {point}: {}", text::name(other)),
            },
            EventKind::Release => "its held request goes on".to_owned(),
            EventKind::Stall if self.worker.is_none() => "its change waits on a held worker".to_owned(),
            EventKind::Stall => "waits on a parked worker".to_owned(),
            // A server never ends by itself.
            EventKind::Exit { end: End::Exited, status } if status.starts_with("signal") => "is stopped".to_owned(),
            EventKind::Exit { end: End::Exited, .. } => "exits".to_owned(),
            EventKind::Exit { end, status } => format!("is gone: {}, {status}", text::name(end).replace('_', " ")),
            EventKind::Click { request, decision: None, .. } => format!("receives {request}"),
            EventKind::Click { request, decision: Some(decision), forged } => {
                format!("receives {request}: {} {}", if *forged { "a forger" } else { "a reviewer" }, decided(decision))
            }
            EventKind::Webhook { event, about, is_failure, .. } => {
                format!("receives the webhook {event}: {about}{}", if *is_failure { " has FAILED" } else { "" })
            }
            EventKind::WebhookLost { event, .. } => format!("the webhook {event} is lost for good"),
            EventKind::Clicked { status: None, .. } => "does not answer".to_owned(),
            EventKind::Clicked { status: Some(status), said } => {
                format!("answers {status} {}", clip(said, 120)).trim_end().to_owned()
            }
            EventKind::Job { task, decisions: 0 } => format!("gets its job: {}", text::name(task)),
            EventKind::Job { task, decisions } => {
                format!("gets its job: {} with {}", text::name(task), text::count(*decisions, "decision"))
            }
            EventKind::Outcome(account) => {
                let reason = account.reason.as_ref().map(|reason| format!(" ({})", clip(reason, 120)));
                let word = account.word.as_ref().map(|word| format!(", in its own word `{word}`"));
                format!(
                    "reports {}{}{}",
                    text::name(account.outcome),
                    reason.unwrap_or_default(),
                    word.unwrap_or_default()
                )
            }
            EventKind::Model { reply: Some(reply), .. } if reply.calls.is_empty() => {
                format!("the model says {}", brief(&reply.text.as_str().into()))
            }
            EventKind::Model { reply: Some(reply), .. } => {
                format!("the model calls {}", text::list(reply.calls.iter().map(|call| &call.name)))
            }
            EventKind::Model { error, .. } => format!("the model refuses: {}", error.as_deref().unwrap_or_default()),
            EventKind::Mark { name, data } => match data.get("tool") {
                Some(tool) if name == crate::spec::protocol::TOOL_MARK => format!("enters {}", value::text(tool)),
                _ => format!("marks {name}"),
            },
            EventKind::Read { records } => match records.iter().next() {
                Some((record, value)) if records.len() == 1 => format!("reads {record}: {}", brief(value)),
                _ => format!("lists {}", text::count(records.len(), "record")),
            },
            EventKind::Write { record, applied: false, .. } => format!("loses a compare-and-set on {record}"),
            EventKind::Write { record, value: Value::Null, .. } => format!("deletes {record}"),
            EventKind::Write { record, value, .. } => format!("writes {record}: {}", brief(value)),
            EventKind::Commit { database, file: Some(change), .. } => match change {
                FileChange::Write | FileChange::Append => format!("{}s to {database}", text::name(change)),
                _ => format!("{}s {database}", text::name(change)),
            },
            EventKind::Commit { database, statements, tables, .. } if statements.is_empty() => {
                match tables.is_empty() {
                    true => format!("commits to {database}"),
                    false => format!("commits to {database}: {}", tables.join(", ")),
                }
            }
            EventKind::Commit { database, statements, .. } => {
                format!("commits to {database}: {}", clip(&statements.join("; "), 400))
            }
            EventKind::Attempt { route, key: Some(key), .. } => {
                format!("attempts {route} under the key {}", clip(key, 120))
            }
            EventKind::Attempt { route, .. } => format!("attempts {route} with no key"),
            EventKind::Effect { id, payload, .. } => format!("the provider ACCEPTS {id}: {}", brief(payload)),
            EventKind::Notice { route, payload, .. } => format!("sends a notice on {route}: {}", brief(payload)),
            EventKind::Query { route, payload } => format!("asks {route}: {}", brief(payload)),
            EventKind::Answer { status, body, replayed } => {
                format!("is answered {status}{}: {}", if *replayed { ", a replay" } else { "" }, brief(body))
            }
            EventKind::Refused { what, .. } => format!("the sandbox had refused {what}"),
            EventKind::Unmodelled { request } | EventKind::Unfiltered { request } => {
                format!("asks for what the world does not model: {}", clip(request, 200))
            }
            EventKind::Stray { method, path, status } => format!("{method} {path} is refused with {status}"),
        }
    }
}
