//! An event in words, for every view of a timeline. The text is not yet safe for any medium.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;

use super::{End, Event, What};
use crate::protocol::{Choice, Decision, label};
use crate::scenario::Action;
use crate::text::{self, clip};
use crate::value;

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
    };
    format!("{verb} {}", label(&decision.operation))
}

impl Event {
    /// The part of the world that the event concerns.
    pub fn channel(&self) -> &'static str {
        match self.what {
            What::Model { .. } => "model",
            What::Mark { .. } => "marks",
            What::Read { .. } | What::Write { .. } | What::Change { .. } | What::Receipts { .. } => "records",
            What::Attempt { .. } | What::Effect { .. } | What::Query { .. } | What::Answer { .. } => "provider",
            What::Commit { .. } => "records",
            What::Notice { .. } | What::Publish | What::Amend { .. } => "provider",
            What::Click { .. } | What::Clicked { .. } => "driver",
            _ if self.worker.is_some() => "worker",
            _ => "controller",
        }
    }

    /// Who acted: `controller` or `worker 2`.
    pub fn actor(&self) -> String {
        self.worker.map_or_else(|| "controller".to_owned(), |worker| format!("worker {worker}"))
    }

    pub fn describe(&self) -> String {
        match &self.what {
            What::Begin { .. } => "begins the trial".to_owned(),
            What::Unsupported { reason } => format!("cannot run this: {reason}"),
            What::Step { index, action } => format!("step {}: {}", index + 1, text::name(action)),
            What::Recover => "lets the job settle".to_owned(),
            What::Trouble { message } => format!("trouble: {}", message.lines().next().unwrap_or_default()),
            What::Note { message } => format!("note: {message}"),
            What::GiveUp => "runs out of replacements".to_owned(),
            What::End => "ends the trial".to_owned(),
            What::Review { decision } => format!("a reviewer {}", decided(decision)),
            What::Forge { decision } => format!("a forged decision {}", decided(decision)),
            What::Change { record, value } => format!("changes {record} to {}", brief(value)),
            What::Clock { now } => format!(
                "moves the clock to {}",
                humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(LAST_SECOND.min(*now)))
            ),
            What::Deploy { gate, release, .. } => {
                let gate = gate.iter().map(|gate| format!("the gate `{gate}`"));
                format!("deploys {}", text::list(gate.chain(release.iter().map(|name| format!("the {name} release")))))
            }
            What::Tamper { from, to } => format!("alters `{from}` to `{to}` in the saved state"),
            What::Publish => "the provider publishes a statement".to_owned(),
            What::Amend { status } => format!("the provider marks every effect {status}"),
            What::Receipts { receipts } => format!("the app lists {}", text::count(receipts.len(), "receipt")),
            What::Spawn { pid, .. } => format!("starts (pid {pid})"),
            What::Restart { process, pid } => format!("its process `{process}` is gone, and starts again (pid {pid})"),
            What::KeptAlive => "keeps the server alive through the review".to_owned(),
            What::LostPause => "finds that the same approval works without the restart".to_owned(),
            What::Deliver => "is handed the decisions".to_owned(),
            What::Fault { point, action, status, .. } => match action {
                Action::Kill => format!("KILLED at {point}"),
                Action::Park => format!("parked at {point}"),
                Action::Reply => format!("fault at {point}: reply {}", status.unwrap_or_default()),
                other => format!("fault at {point}: {}", text::name(other)),
            },
            What::Release => "its held request goes on".to_owned(),
            What::Stall if self.worker.is_none() => "its change waits on a held worker".to_owned(),
            What::Stall => "waits on a parked worker".to_owned(),
            What::Exit { end: End::Exited, .. } => "exits".to_owned(),
            What::Exit { end, status } => format!("is gone: {}, {status}", text::name(end).replace('_', " ")),
            What::Click { request, decision: None, .. } => format!("is sent {request}"),
            What::Click { request, decision: Some(decision), forged } => {
                format!("is sent {request}: {} {}", if *forged { "a forger" } else { "a reviewer" }, decided(decision))
            }
            What::Clicked { status: None, .. } => "gives the driver no answer".to_owned(),
            What::Clicked { status: Some(status), said } => {
                format!("answers {status} {}", clip(said, 120)).trim_end().to_owned()
            }
            What::Job { task, decisions: 0 } => format!("fetches its job: {}", text::name(task)),
            What::Job { task, decisions } => {
                format!("fetches its job: {} with {}", text::name(task), text::count(*decisions, "decision"))
            }
            What::Outcome(account) => {
                let reason = account.reason.as_ref().map(|reason| format!(" ({})", clip(reason, 120)));
                format!("reports {}{}", text::name(account.outcome), reason.unwrap_or_default())
            }
            What::Model { reply: Some(reply), .. } if reply.calls.is_empty() => {
                format!("the model says {}", brief(&reply.text.as_str().into()))
            }
            What::Model { reply: Some(reply), .. } => {
                format!("the model calls {}", text::list(reply.calls.iter().map(|call| &call.name)))
            }
            What::Model { error, .. } => format!("the model refuses: {}", error.as_deref().unwrap_or_default()),
            What::Mark { name, data } => match data.get("tool") {
                Some(tool) if name == crate::protocol::TOOL_MARK => format!("enters {}", value::text(tool)),
                _ => format!("marks {name}"),
            },
            What::Read { records } => match records.iter().next() {
                Some((record, value)) if records.len() == 1 => format!("reads {record}: {}", brief(value)),
                _ => format!("lists {}", text::count(records.len(), "record")),
            },
            What::Write { record, applied: false, .. } => format!("loses a compare-and-set on {record}"),
            What::Write { record, value: Value::Null, .. } => format!("deletes {record}"),
            What::Write { record, value, .. } => format!("writes {record}: {}", brief(value)),
            What::Commit { database, statements } if statements.is_empty() => format!("commits to {database}"),
            What::Commit { database, statements } => {
                format!("commits to {database}: {}", clip(&statements.join("; "), 400))
            }
            What::Attempt { route, key: Some(key), .. } => format!("attempts {route} under the key {}", clip(key, 120)),
            What::Attempt { route, .. } => format!("attempts {route} with no key"),
            What::Effect { id, payload, .. } => format!("the provider ACCEPTS {id}: {}", brief(payload)),
            What::Notice { route, payload, .. } => format!("sends a notice on {route}: {}", brief(payload)),
            What::Query { route, payload } => format!("asks {route}: {}", brief(payload)),
            What::Answer { status, body, replayed } => {
                format!("is answered {status}{}: {}", if *replayed { ", a replay" } else { "" }, brief(body))
            }
            What::Unmodelled { request } => format!("asks for what the world does not model: {}", clip(request, 200)),
            What::Stray { method, path, status } => format!("{method} {path} is refused with {status}"),
        }
    }
}
