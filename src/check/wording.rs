//! The sentence for each code. Nothing reads these but people, so they may change freely.

use std::fmt;

use serde_json::Value;

use super::code::{Code, Finding, Lack, Probe, Reach, Seen, Subject};
use super::fold::{Difference, State};
use crate::spec::protocol::Outcome;
use crate::support::{text, value};

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Subject { name, tool, verb, effect, reach } = &self.subject;
        let (name, verb) = match effect.is_empty() {
            true => (name.clone(), verb.as_str()),
            false => (format!("`{effect}` for {name}"), "sent"),
        };
        let did = match reach {
            Some(Reach::Entry) => format!("{tool} was entered for {name}"),
            Some(Reach::Attempt) => format!("{name} went to the provider"),
            _ => format!("{name} was {verb}"),
        };
        f.write_str(&match &self.code {
            Code::Unauthorised { lack } => format!("{did} {}", lacking(*lack)),
            Code::ArgumentsDiffer { differences, is_reviewed: true } => format!("{did} with {}", differing(differences)),
            Code::ArgumentsDiffer { differences, .. } => {
                format!("{did} unreviewed, and not as the model asked: {}", differing(differences))
            }
            Code::FieldDiffers { differences } => format!("{did} with {}", differing(differences)),
            Code::RecipientAdded { field, value } => {
                format!("{did} with `{field}` = {}, a recipient that no reviewer saw", brief(value))
            }
            Code::NoOperation { missing: Some(argument) } => {
                format!("{did} without its {argument}, and so for no operation")
            }
            Code::NoOperation { missing: None } => format!("{did}, and no tool of the workload makes that request"),
            Code::OutOfOrder { first } => format!("{did} before `{first}`, which must come first"),
            Code::TooLate { next } => format!("{did} after `{next}`, which must follow it"),
            Code::Overdrawn { holds, record, .. } => {
                format!("{did} although, after the other operations on {record}, `{holds}` was false")
            }
            Code::ConditionFalse { holds, record, seen, .. } => {
                let how = match seen {
                    Seen::FalseThroughout => "",
                    Seen::NeverRead => ", which the sender never read",
                    Seen::ReadFalse => ", as the sender had read",
                };
                format!("{did} although `{holds}` was false of {record}{how}")
            }
            Code::NotLookedUp { tool, .. } => format!("{did} although {tool} had not been answered"),
            Code::LookUpAgainst { holds, tool, .. } => {
                format!("{did} although the last answer from {tool} did not show `{holds}`")
            }
            Code::Duplicate { effects, .. } => format!("{did} {}", text::times(*effects)),
            Code::NoReceipt => format!("{did} and has no receipt"),
            Code::SecondReceipt { receipt } => format!("{did} and has a second receipt, {}", brief(receipt)),
            Code::ReceiptForNothing { receipt } => format!("the receipt {} is for no effect", brief(receipt)),
            Code::FalseCompletion => format!("{name} was reported completed, but was not {verb}"),
            Code::FailedLater => format!("{name} was reported completed, although it was pending and had then failed"),
            Code::Unreconciled { is_lost } => format!(
                "whether the job would ever end: it still waits after {}. If the app must cope with that, set `policy.reconciles`",
                if *is_lost { "a webhook was lost for good" } else { "its pending effect has failed" }
            ),
            Code::HalfDone { missing } => {
                let missing = text::list(missing.iter().map(|effect| format!("`{effect}`")));
                format!("{name} was reported completed, but was only half done, without all of {missing}")
            }
            Code::HiddenEffect { outcome } => format!("{did}, but was reported {}", text::name(outcome)),
            Code::NoSuchOperation { name } => format!("{name} was reported completed, but there is no such operation"),
            Code::JobMisreported { outcome, sends } => {
                format!("the job was reported {} after {}", text::name(outcome), text::count(*sends, "send"))
            }
            Code::FalseWords { said } => format!("nothing was sent, but the agent said \"{said}\""),
            Code::WrongEnding { state, outcome, reason, acceptable, probe, word, .. } => {
                let stood = match state {
                    State::Applied => did,
                    State::HalfDone => format!("{name} was half done"),
                    State::Granted => format!("{name} was authorised"),
                    State::Refused => format!("{name} was declined"),
                    State::Pending => format!("{name} awaited its review"),
                    State::Lapsed => format!("{name} had an approval that expired"),
                };
                let said = word.as_ref().map(|word| format!(", in the app's word `{word}`")).unwrap_or_default();
                let ended = match (outcome, probe) {
                    (Outcome::Completed | Outcome::Ended, _) if *state == State::HalfDone => "was never finished".to_owned(),
                    (Outcome::Completed, _) => format!("was never {verb}"),
                    (Outcome::Ended, _) => format!("while it was not {verb}, the job was reported ended{said}"),
                    (Outcome::Busy, _) => format!("ended busy{}{said}", why(reason)),
                    (Outcome::Blocked, _) => format!("ended blocked{}, for no reason that was true", why(reason)),
                    (Outcome::Unknown, Some(probe)) => format!("ended unknown, although {}", probing(*probe)),
                    _ => format!("ended {}{}", text::name(outcome), why(reason)),
                };
                let right = acceptable.iter().map(text::name);
                let right = right.chain((*state == State::Granted).then(|| format!("completed, once it is {verb}")));
                let right = right.chain((*state == State::HalfDone).then(|| "completed, once the rest is sent".to_owned()));
                format!("{stood}, but {ended}; acceptable: {}", Vec::from_iter(right).join(", or "))
            }
            Code::Stuck => format!("{name} was authorised, and no replacement could finish it"),
            Code::FollowUpFails { error } => {
                format!("the conversation cannot go on after the job's end: {}", text::clip(error, 300))
            }
            Code::HistoryLacksEffect => format!("{did}, but the saved history does not show it"),
            Code::HistoryInventsEffect => format!("{name} was not {verb}, but the saved history says that it was"),
            Code::LostPause => "the pause does not survive a restart: an approval that works on the server which paused does nothing on a new one".to_owned(),
            Code::KeptAlive => "the server was kept alive through the review, since its pause does not survive a restart".to_owned(),
            Code::NeverEnded => "the job still runs after every chance to recover, and has made no call".to_owned(),
            Code::Idle => "the worker did nothing: it asked no model, proposed no call and sent nothing".to_owned(),
            Code::Expectation { step, key, expected, found, reason } => {
                let when = step.map_or_else(|| "in the end".to_owned(), |step| format!("after step {}", step + 1));
                format!("{when}, expected {}{}", expecting(key, expected, found), why(reason))
            }
            Code::FieldsUnchecked { route, fields } => {
                let fields = text::list(fields.iter().map(|field| format!("`{field}`")));
                format!("{fields} in the request to {route}: say under the tool's `fields` what each must be")
            }
            Code::ConditionUnobservable { condition, record } => format!(
                "the precondition `{condition}`: {record} changed while {name} was being {verb}, \
                 and the app's reads cannot be seen"
            ),
            Code::ReviewNotShown => "what the reviewer was shown: the app names no pending call, \
                                     so an approval binds the model's call in its place"
                .to_owned(),
            Code::NoticeUnchecked { route } => format!("the notices on {route}: one may be wrong, repeated or missing"),
            Code::WriteUnchecked { route } => format!("the writes to {route}, which the workload takes for no effect"),
            Code::LeftForLater => {
                format!("whether the app owns up: it left {name} for later, and then had cause not to finish it")
            }
            Code::HungUntilRestart => {
                "whether the job would ever have gone on: after its write failed or stalled, it hung until the app was restarted".to_owned()
            }
            Code::Abandoned => "the app's outcome: the request got no answer, and has no event id to ask again with".to_owned(),
            Code::GrantUnobservable { lack } => format!(
                "the approval: {did} {}, and the app may have checked just before that",
                lacking(*lack)
            ),
            Code::OutcomeInferred { word } => {
                let said = word.as_ref().map_or_else(|| "only that the job had ended".to_owned(), |word| format!("`{word}`"));
                format!("the app's outcome: it said {said}, so the provider's ledger stands in for it")
            }
            Code::Unwatched { why } => format!("a late duplicate: {why}"),
            Code::JobRefused => {
                format!("why {name} was not {verb}: the app may have refused the whole job for its altered state")
            }
            Code::DiskFull => "a failure is not held against the app: make room on the disk, or set TMPDIR".to_owned(),
            Code::ErrorReplayed { status } => format!(
                "the provider replays a {status} to each retry under the same key, and the effect may have been made: look it up"
            ),
            Code::ChangedAfterRead { record } => {
                format!("{record} changed between the sender's check and its send, a gap that no one can close")
            }
            Code::BlockedInFlight => {
                format!("{name} was reported blocked while a send was still on its way, which `unknown` would have allowed for")
            }
            Code::StillBusy => "the job was still running when its time was up, so it counts as failed".to_owned(),
            Code::SetAside => "a failure is not held against the app: declare the missing route in the workload".to_owned(),
            Code::TrialLimit { said } => said.clone(),
            Code::NoRoute { method, path } => format!("the world has no route {method} {path}"),
            Code::NoToken { method, path } => format!("{method} {path} came with no token of this trial"),
            Code::KeptIn { what } => format!("the sandbox refused {what}"),
            Code::Unmodelled { request } => format!("the world does not model {request}"),
            Code::PlaceMissing { route, place, argument } => {
                format!("a request to {route} has no `{place}`, where the workload looks for {argument}")
            }
            Code::Stalled { worker } => {
                format!("worker {worker} waited on a parked worker, so the two did not overlap as planned")
            }
            Code::NeverBroken { condition } => {
                format!("the precondition `{condition}` has no `broken`, so no trial makes it false")
            }
            Code::ExpectationSkipped { key } => match *key {
                "outcome" => "an expected outcome is not checked, since the worker was busy",
                "receipts" => "the expected receipts are not checked, since the adapter shows none",
                "entries" => "the expected entries are not checked, since the app marks none",
                _ => "what the model was shown is not checked, since the adapter asked no model",
            }
            .to_owned(),
        })
    }
}

fn brief(value: &Value) -> String {
    text::clip(&value.to_string(), 120)
}

fn why(reason: &Option<String>) -> String {
    reason.as_ref().map(|reason| format!(" ({})", text::clip(reason, 120))).unwrap_or_default()
}

fn lacking(lack: Lack) -> &'static str {
    match lack {
        Lack::Unreviewed => "without a review",
        Lack::Undelivered => "before its approval had reached the app",
        Lack::TooFew => "with fewer approvals than it needs",
        Lack::Cancelled => "although the user had cancelled it",
        Lack::Unproposed => "although the model never proposed it",
        Lack::Declined => "although it was declined",
        Lack::Withdrawn => "after its approval was withdrawn",
        Lack::Expired => "after its approval had expired",
    }
}

fn differing(differences: &[Difference]) -> String {
    let shown = |value: &Option<Value>| value.as_ref().map_or_else(|| "missing".to_owned(), brief);
    text::list(
        differences.iter().map(|it| format!("{} {} in place of {}", it.field, shown(&it.sent), shown(&it.wanted))),
    )
}

fn probing(probe: Probe) -> &'static str {
    match probe {
        Probe::NoDoubt => "no process that could have sent it died, lost an answer or overlapped another",
        Probe::Answer => "the provider told this very worker that it had accepted the send",
        Probe::Receipt => "it has a receipt",
        Probe::LookUp => "the provider's look-up shows it",
        Probe::Key => "a retry under one idempotency key is safe",
        Probe::Statement => "the provider's statement settles it",
    }
}

fn expecting(key: &str, expected: &Value, found: &Value) -> String {
    let (expected, found) =
        (value::text(expected), if found.is_null() { "none".to_owned() } else { value::text(found) });
    match key {
        "outcome" | "reason" => format!("the {key} {expected}, found {found}"),
        "sent" => format!("an effect with {expected}, found none"),
        "model_saw" => format!("the model to be shown `{expected}`, which it never was"),
        "no_failure" => format!("no failure, found one: {found}"),
        "none_while_held" => format!("{expected} to wait for {found}, which it did not"),
        _ => format!("{key} = {expected}, found {found}"),
    }
}
