//! A release that `--with` names may not work at all with the packages or the adapter that it is given. That says
//! nothing of its gate, so its trials are inconclusive. One that sends without a pause does work, and is judged.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use super::{Fleet, Interrupt, Jobs, Plan, play_all};
use crate::check::history::{Event, EventKind};
use crate::lab::shapes;
use crate::spec::protocol::{Outcome, TOOL_MARK};
use crate::spec::scenario::{Case, Scenario, Step};
use crate::support::text;
use crate::trial::Setup;

/// For each SPEC whose release cannot be tried, the history that stands for each of its trials.
pub async fn unusable(
    plan: &Plan,
    fleet: &Fleet,
    jobs: Jobs,
    interrupt: &Interrupt,
) -> Result<HashMap<String, Vec<Event>>> {
    let mut controls = Vec::new();
    for (spec, ready) in &fleet.adapters {
        let pins =
            text::list(plan.run.with.iter().filter(|pin| pin.parse().is_ok_and(|pin| ready.adapter.takes(&pin))));
        let is_pinned = plan.pins.iter().any(|pin| ready.adapter.takes(pin))
            || plan.locks.contains_key(spec) && !plan.run.with.is_empty();
        let mut cases = plan.cases.iter().filter(|case| case.is_for(spec));
        if let Some(case) = cases.find(|case| is_pinned && ready.adapter.unsupported(case).is_none()) {
            controls.push(((spec.clone(), pins), Setup::new(ready, &Arc::new(plain(case)?), 0)));
        }
    }
    let mut unusable = HashMap::new();
    play_all(controls, jobs, interrupt, |(spec, pins), _, played| {
        if let (Some(why), [begin, ..]) = (failure(&played.events), &played.events[..]) {
            let message = format!("with {pins}, a plain run fails before its pause, so nothing was tried: {why}");
            let whats = [begin.what.clone(), EventKind::Trouble { message }, EventKind::End].into_iter().zip(1..);
            unusable.insert(spec, whats.map(|(what, seq)| Event { seq, what, ..begin.clone() }).collect());
        }
        Ok(())
    })
    .await?;
    Ok(unusable)
}

/// The first step of `approve`, on the case's workload.
fn plain(case: &Case) -> Result<Case> {
    let case = shapes::shape_of(case).map_or_else(|| Ok(case.clone()), |_| shapes::case_of(&Default::default()))?;
    let script = case.scenario.script.clone().filter(|_| !case.workload.script.contains_key("default"));
    let (settings, shape, options, expect) = Default::default();
    let steps = vec![Step::default()];
    let scenario =
        Scenario { script, steps, recover: Some(false), settings, shape, options, expect, ..case.scenario.clone() };
    Ok(Case { scenario, ..case })
}

fn failure(events: &[Event]) -> Option<String> {
    let mut why = None;
    for event in events {
        match &event.what {
            EventKind::Outcome(account) if account.outcome == Outcome::Failed => {
                let said = [&account.reason, &account.text].into_iter().flatten().map(|it| text::clip(it, 500));
                why = Some(Vec::from_iter(said).join(": "));
            }
            EventKind::Trouble { message } => why = why.or(Some(message.clone())),
            EventKind::Outcome(_) | EventKind::Attempt { .. } => return None,
            EventKind::Mark { name, .. } if name == TOOL_MARK => return None,
            _ => {}
        }
    }
    why
}
