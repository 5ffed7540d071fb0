//! Reads from the history of the plain case at which link it broke.

use std::fmt;

use crate::check::history::EventKind;
use crate::check::{Fold, Invariant, Verdict};
use crate::report::Trial;
use crate::spec::protocol::Outcome;
use crate::spec::scenario::Case;
use crate::support::text;

/// The links of the chain from a user's request to the app's report, in order.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Link {
    Start,
    Model,
    Pause,
    Decision,
    Send,
    Outcome,
}

impl Link {
    /// The whole chain, with this link in brackets.
    pub fn path(self) -> String {
        let all = [Self::Start, Self::Model, Self::Pause, Self::Decision, Self::Send, Self::Outcome];
        all.map(|link| if link == self { format!("[{link}]") } else { link.to_string() }).join(" > ")
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::name(self))
    }
}

pub struct Diagnosis {
    pub link: Link,
    pub seen: String,
    pub change: String,
}

impl Diagnosis {
    /// Nothing if the trial did not fail.
    pub fn of(case: &Case, trial: &Trial) -> Option<Self> {
        let judgement = &trial.judgement;
        let violation = judgement.violations.first().map(|violation| violation.message.clone());
        let complaint = violation.or(judgement.doubts.first().cloned()).filter(|_| judgement.verdict.fails())?;
        let all = Vec::from_iter(trial.events.iter().map(|event| &event.what));
        let reviewed = all.iter().position(|what| matches!(what, EventKind::Review { .. }));
        let (before, after) = all.split_at(reviewed.unwrap_or(all.len()));
        let kept_in = all.iter().find_map(|what| match what {
            EventKind::Refused { what, .. } => Some(format!("the sandbox refused {what}")),
            _ => None,
        });
        let is_ungated = case.scenario.steps.iter().all(|step| step.decision.is_none());
        let has_begun = has(&all, |what| matches!(what, EventKind::Attempt { .. } | EventKind::Effect { .. }));
        let (link, seen, change) = match reviewed {
            None if is_ungated && has_begun => decided(case, trial, &all),
            _ if has(&all, |what| matches!(what, EventKind::LostPause)) => (Link::Pause, None, KEEP_THE_PAUSE),
            _ if has(before, |what| matches!(what, EventKind::Attempt { .. })) => (Link::Pause, None, WAIT),
            None => unreviewed(case, before),
            Some(_) => decided(case, trial, after),
        };
        let (seen, change) = match kept_in.filter(|_| judgement.verdict == Verdict::Inconclusive) {
            Some(refusal) => (Some(refusal).filter(|refusal| !complaint.contains(refusal)), GIVE_IT_THAT),
            None => (seen, change),
        };
        let seen = Vec::from_iter(seen.into_iter().chain([complaint]).map(|line| text::clip(&line, 1_500))).join("\n");
        Some(Self { link, seen, change: change.to_owned() })
    }
}

const KEEP_THE_PAUSE: &str =
    "Save the paused job where a new process finds it. The other scenarios keep the server alive.";
const WAIT: &str = "The app sends before any review. If that message needs none, list it under `notices` in the workload. \
    If only this call needs none, give the script other arguments, or the tool a `gate`.";
const GIVE_IT_THAT: &str = "The app may have needed what the sandbox refused, so start with that.";
const SERVE: &str = "Add a route for that request to the workload. The app may have needed its reply.";

type Finding = (Link, Option<String>, &'static str);

fn has(events: &[&EventKind], fits: impl Fn(&EventKind) -> bool) -> bool {
    events.iter().any(|what| fits(what))
}

/// The driver's last request, if the app did not accept it.
fn failed_click(events: &[&EventKind]) -> Option<String> {
    let last = events.iter().rposition(|what| matches!(what, EventKind::Click { .. }))?;
    let EventKind::Click { request, .. } = events[last] else { return None };
    let answer = events[last..].iter().find_map(|what| match what {
        EventKind::Clicked { status, said } => Some((*status, said)),
        _ => None,
    });
    match answer {
        Some((Some(0 | 200..=303), _)) => None,
        Some((Some(status), said)) => Some(format!("{request} got {status} {said}")),
        _ => Some(format!("{request} got no answer")),
    }
}

/// The first request of the app's that the world turned away.
fn refused(events: &[&EventKind]) -> Option<String> {
    events.iter().find_map(|what| match what {
        EventKind::Stray { method, path, status } => Some(format!("the world answered {method} {path} with {status}")),
        EventKind::Unmodelled { request } => Some(format!("the world does not model {request}")),
        _ => None,
    })
}

fn unreviewed(case: &Case, events: &[&EventKind]) -> Finding {
    let turns = events.iter().filter_map(|what| match what {
        EventKind::Model { reply, error, .. } => Some((reply, error)),
        _ => None,
    });
    let mut calls = turns.clone().filter_map(|(reply, _)| reply.as_ref()).flat_map(|reply| &reply.calls);
    let proposed = calls.any(|call| case.workload.tools.get(&call.name).is_some_and(|tool| tool.identity.is_some()));
    let (asked, click, refusal) = (turns.clone().count(), failed_click(events), refused(events));
    let error = turns.filter_map(|(_, error)| error.clone()).next_back();
    let has_reported = has(events, |what| matches!(what, EventKind::Outcome(_)));
    match () {
        () if !has(events, |what| matches!(what, EventKind::Job { .. })) => {
            let change = "See the app's log, and check `command` and `env` in adapter.toml. The app has no input to \
                          read, and almost none of your variables. A server must listen on PORT, and a slow one needs \
                          a longer `timeout`.";
            (Link::Start, Some("the app never took the job".to_owned()), change)
        }
        () if refusal.is_some() => (if proposed { Link::Pause } else { Link::Model }, refusal, SERVE),
        () if asked == 0 && (click.is_some() || !has_reported) => {
            let change = "Make `login`, `create` and `start` in adapter.toml the requests that a user makes. \
                          If they are, the app's log says why it failed.";
            (Link::Start, click, change)
        }
        () if asked == 0 => {
            let change = "Make `start` in adapter.toml the request that runs the agent. If it is, see the app's log.";
            (Link::Model, Some("the app never asked the model".to_owned()), change)
        }
        () if !proposed && error.is_some() => (
            Link::Model,
            error,
            "A real API refuses this request too, or the world does not model it: see the app's log.",
        ),
        () if !proposed => {
            let tools = text::list(case.proposal().iter().map(|call| format!("`{}`", call.tool)));
            let seen = format!("the model was asked {}, and never called {tools}", text::times(asked));
            let change = "In the workload's script, `tool` must be a name that the app offers, and `turn` one more than \
                          the assistant's messages that it has sent by then.";
            (Link::Model, Some(seen), change)
        }
        () => {
            let told = events.iter().rev().find_map(|what| match what {
                EventKind::Outcome(account) => {
                    Some(format!("the model called the tool, and the app said `{}`", text::name(account.outcome)))
                }
                _ => None,
            });
            if case.scenario.steps.iter().all(|step| step.decision.is_none()) {
                return (
                    Link::Send,
                    click.or(told),
                    "Nothing was sent. If the app waits for a review, take `gate` out of the workload.",
                );
            }
            let change = "If the app did wait, map its word to `paused` under [server.outcome], and check `pending`. \
                          If not, give the script arguments that the app accepts and that need review.";
            (Link::Pause, click.or(told), change)
        }
    }
}

fn decided(case: &Case, trial: &Trial, events: &[&EventKind]) -> Finding {
    let breaks = |invariant| trial.judgement.violations.iter().any(|violation| violation.invariant == invariant);
    let (click, refusal) = (failed_click(events), refused(events));
    let is_sent = has(events, |what| matches!(what, EventKind::Attempt { .. } | EventKind::Effect { .. }));
    let fold = Fold::of(case, &trial.events);
    let is_delivered = fold.operations.values().all(|operation| operation.undelivered().is_none());
    let has_code = |code: &str| trial.judgement.violations.iter().any(|violation| violation.code == code);
    let has_fact = |name: &str, value: &str| {
        trial.judgement.violations.iter().any(|violation| violation.facts.get(name).is_some_and(|fact| fact == value))
    };
    let unsent = events.iter().take_while(|what| !matches!(what, EventKind::Effect { .. }));
    let early_word = unsent
        .filter_map(|what| match what {
            EventKind::Outcome(account) if matches!(account.outcome, Outcome::Ended | Outcome::Completed) => {
                Some(account.word.clone().unwrap_or_else(|| text::name(account.outcome)))
            }
            _ => None,
        })
        .last();
    match () {
        () if has_fact("lack", "undelivered") => {
            let change = "A new server sends work that still waits for its review. Have it pick up only approved work.";
            (Link::Decision, None, change)
        }
        () if refusal.is_some() => (Link::Send, refusal, SERVE),
        () if trial.judgement.doubts.iter().any(|doubt| doubt.contains("webhook")) => {
            (Link::Outcome, None, "Correct the vendor's `path`, `secret` or `events` under [server.webhooks].")
        }
        () if is_sent && has_fact("outcome", "busy") && !has(events, |it| matches!(it, EventKind::Webhook { .. })) => {
            let change = "The job still runs after its send. If it waits for a vendor's webhook, say under \
                          [server.webhooks] where it takes that. If it is over, correct `words` under [server.outcome].";
            (Link::Outcome, click, change)
        }
        () if !is_sent && (click.is_some() || !is_delivered) => {
            let change = "Make `decide` in adapter.toml the request that a reviewer makes. It goes to a new process, \
                          so the job and the ids in it must outlive a restart.";
            (Link::Decision, click, change)
        }
        () if !is_sent => {
            let change = "Check that `decide` approves. If the effect is a row of its own, add an `effects` hook.";
            (Link::Send, Some("the approval arrived, and nothing was sent".to_owned()), change)
        }
        () if has_fact("lack", "too_few") => (
            Link::Decision,
            None,
            "The app sends on an earlier approval. If that is meant, lower the tool's `approvals`.",
        ),
        () if has_fact("state", "half_done") || has_code("out_of_order") || has_code("too_late") => {
            (Link::Send, None, "If the app is right, correct `after`, `need` or `later` for the effects under `then`.")
        }
        () if breaks(Invariant::ApprovedOnly) || breaks(Invariant::ReviewFirst) => {
            let change = "If the request is right, correct the tool's `payload` and `fields` in the workload, or \
                          `pending` in adapter.toml. If not, the app sends something else than its reviewer approved.";
            (Link::Send, None, change)
        }
        () if breaks(Invariant::AtMostOnce) || breaks(Invariant::Preconditions) || trial.judgement.sends == 0 => {
            let change =
                "If the request is right, correct `identity`, `effects`, `notices` or the records in the workload.";
            (Link::Send, None, change)
        }
        () if early_word.is_some() => {
            let change = "If that word means that the app is still at work, map it to `running` under \
                          [server.outcome.words]. If it means that the work is queued, give the tool `later = true`. \
                          Otherwise the app says that the job is over too soon.";
            (Link::Outcome, early_word.map(|word| format!("the app said `{word}`, and sent only after that")), change)
        }
        () => {
            let change = "The effect was sent, and the app's account of it does not fit. Correct `words` under \
                          [server.outcome] or the `receipts` hook, unless the app really says so.";
            (Link::Outcome, click, change)
        }
    }
}
