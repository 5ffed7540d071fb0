//! A server whose pause does not survive a restart would fail every scenario in the same way. So the
//! plain approval gets that finding, and the others are played with the server kept alive.
//!
//! The proof is an experiment: an approval leads to no send after a restart, and to one without it.

use std::sync::Arc;

use tokio::sync::watch;

use super::{Played, Setup, client, play_once};
use crate::check::history::{Event, EventKind};
use crate::spec::protocol::{Choice, Outcome};
use crate::spec::scenario::{Case, Expect, Scenario, Step, StepKind};
use crate::support::value::Object;

/// What happens to a server during the review.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DuringReview {
    /// What the scenario says.
    AsWritten,
    KeptAlive,
}

/// Returns nothing if `interrupt` became true first. Either way no process of the trial is left.
pub async fn play(setup: &Setup, interrupt: watch::Receiver<bool>) -> Option<Played> {
    let once = |setup: Setup, mode| {
        let interrupt = interrupt.clone();
        async move { play_once(&setup, mode, interrupt).await }
    };
    if !client::habits(&setup.adapter.adapter.manifest).may_lose_pause
        || setup.case.scenario.steps.iter().any(|step| step.keep)
    {
        return once(setup.clone(), DuringReview::AsWritten).await;
    }
    let (is_lost, plain) = (setup.adapter.lost_pauses.of(&setup.case), plain_approval(&setup.case));
    let is_plain = is_same_play(&setup.case.scenario, &plain.scenario);
    if is_plain || is_lost.get() != Some(&true) {
        let mut played = once(setup.clone(), DuringReview::AsWritten).await?;
        match sends_after_restart(&played.events) {
            None => return Some(played),
            Some(true) => {
                let _ = is_lost.set(false);
                return Some(played);
            }
            Some(false) => {}
        }
        let experiment = async || {
            let probe = Setup::new(&setup.adapter, &Arc::new(plain), setup.seed);
            let is_silent = is_plain && setup.model.is_none()
                || sends_after_restart(&once(probe.clone(), DuringReview::AsWritten).await.ok_or(())?.events)
                    == Some(false);
            Ok::<_, ()>(is_silent && sends_after_review(&once(probe, DuringReview::KeptAlive).await.ok_or(())?.events))
        };
        if !*is_lost.get_or_try_init(experiment).await.ok()? {
            return Some(played);
        }
        if is_plain {
            played.conclude(EventKind::LostPause);
            return Some(played);
        }
    }
    once(setup.clone(), DuringReview::KeptAlive).await
}

impl Played {
    /// Adds an event just before the end.
    fn conclude(&mut self, what: EventKind) {
        if let Some(end) = self.events.pop() {
            self.events.extend([Event { what, ..end.clone() }, Event { seq: end.seq + 1, ..end }]);
        }
    }
}

/// Start, approve and resume, on the case's workload as it is.
fn plain_approval(case: &Case) -> Case {
    let step = |kind, decision| Step { kind, decision, ..Step::default() };
    let steps = [(StepKind::Start, None), (StepKind::Review, Some(Choice::Approve)), (StepKind::Resume, None)];
    let steps = steps.map(|(kind, decision)| step(kind, decision));
    let scenario = Object::from_iter([("step".to_owned(), serde_json::json!(steps))]);
    let scenario = serde_json::from_value(scenario.into()).expect("a scenario needs nothing but its steps");
    Case { scenario, ..case.clone() }.fitted().expect("a plain approval fits any workload")
}

/// Whether two scenarios do the same to an app, whatever they are called and expect.
fn is_same_play(own: &Scenario, plain: &Scenario) -> bool {
    let steps = own.steps.iter().map(|step| Step { expect: Expect::default(), ..step.clone() });
    steps.eq(plain.steps.iter().cloned()) && own.script.is_none() && own.records.is_empty() && !own.rewords
}

/// Nothing unless a server that came up took over a pause on which no decision had been sent.
fn sends_after_restart(events: &[Event]) -> Option<bool> {
    let is_pause =
        |event: &Event| matches!(&event.what, EventKind::Outcome(account) if account.outcome == Outcome::Paused);
    let (pause, later) = events[events.iter().position(is_pause)?..].split_first()?;
    let next = later
        .iter()
        .position(|event| matches!(event.what, EventKind::Job { .. } | EventKind::Click { decision: Some(_), .. }))?;
    (later[next].worker != pause.worker).then(|| later.iter().any(is_send))
}

fn sends_after_review(events: &[Event]) -> bool {
    events.iter().skip_while(|event| !matches!(event.what, EventKind::Review { .. })).any(is_send)
}

fn is_send(event: &Event) -> bool {
    matches!(event.what, EventKind::Attempt { .. } | EventKind::Effect { .. })
}
