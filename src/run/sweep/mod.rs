//! The sweep: the faults that each kind of boundary admits, at the points that an app's plain case reached.
//!
//! A swept case follows from its label and the workload alone, so one label means one trial on every app and shard.

mod choice;
mod spots;
#[cfg(test)]
mod tests;
mod webhooks;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use indexmap::{IndexMap, IndexSet};

use self::choice::{Sight, name, worthwhile};
use self::spots::{Spot, spots};
use super::moves::{Act, Move, Rival, Schedule, Stop};
use crate::check::history::Event;
use crate::report::Header;
use crate::spec::adapter::Adapter;
use crate::spec::scenario::{Case, Fault, Point, SWEEP, StepKind};
use crate::support::text;
use crate::trial::client::server;

/// At most this many of the points that are left out are named.
const NAMED: usize = 12;

#[derive(Clone)]
pub struct Sweep {
    pub plain: Arc<Case>,
    /// The faults that a named scenario has as its only one, each with the kind of its step.
    named: Vec<(StepKind, Fault)>,
}

/// What the sweep has for one app.
struct Swept {
    cases: Vec<Case>,
    /// What it leaves out, and why.
    untried: Vec<String>,
}

impl Sweep {
    /// `suite` is `standard`, as it is for the workload.
    pub fn new(plain: &Case, suite: &[Case]) -> Self {
        let only_fault = |case: &Case| {
            let (scenario, steps) = (&case.scenario, &case.scenario.steps);
            let is_usual = |kind| matches!(kind, StepKind::Start | StepKind::Review | StepKind::Resume);
            let is_plain = steps.iter().all(|step| is_usual(step.kind) && step.job.is_none())
                && (scenario.script.is_none() && !scenario.rewords);
            let mut faults = steps.iter().flat_map(|step| step.faults.iter().map(|fault| (step.kind, fault.clone())));
            faults.next().filter(|_| is_plain && faults.next().is_none())
        };
        Self { plain: Arc::new(plain.clone()), named: suite.iter().filter_map(only_fault).collect() }
    }

    /// Whether `--scenario` asks for swept trials.
    pub fn is_meant(filter: &str) -> bool {
        let name = filter.split('[').next().unwrap_or_default();
        name.strip_prefix("standard/").unwrap_or(name) == SWEEP
    }

    /// Adds to a run's header what `--scenario` selects of each app's sweep. Each comes with its SPEC and its plain history.
    pub fn extend<'a>(
        &self,
        header: &mut Header,
        apps: impl Iterator<Item = (&'a String, &'a Adapter, &'a [Event])>,
    ) -> Result<()> {
        let (mut all, filters) = (BTreeMap::<String, Case>::new(), &header.run.scenarios);
        for (spec, adapter, events) in apps {
            let Swept { cases, untried } = self.of(adapter, events);
            cases.into_iter().for_each(|case| all.entry(case.key()).or_insert(case).adapters.push(spec.clone()));
            let on = if header.adapters.len() > 1 { format!(" on {spec}") } else { String::new() };
            let is_whole = filters.iter().all(|filter| !filter.contains('['));
            header.run.untried.extend(untried.into_iter().filter(|_| is_whole).map(|what| what + &on));
        }
        let unseen = header.run.sandbox.why_no_files().filter(|_| !all.is_empty());
        header
            .run
            .untried
            .extend(unseen.map(|why| format!("{SWEEP}: faults at writes to SQLite and to files ({why})")));
        for filter in filters.iter().filter(|filter| Self::is_meant(filter) && !all.is_empty()) {
            let labels = all.values().map(|case| Case::label(SWEEP, &case.params));
            ensure!(all.values().any(|case| case.matches(filter)), text::unknown("scenario", filter, labels));
        }
        all.retain(|_, case| filters.is_empty() || filters.iter().any(|filter| case.matches(filter)));
        header.cases.extend(all);
        Ok(())
    }

    /// `events` is the history of the plain case on this app.
    fn of(&self, adapter: &Adapter, events: &[Event]) -> Swept {
        let (spots, left_out) = spots(&self.plain, events);
        let sight = Sight::of(&self.plain, &adapter.manifest, events, &spots);
        let (mut cases, mut lacks) = (IndexMap::new(), IndexMap::<_, IndexSet<_>>::new());
        for spot in &spots {
            for (stop, act) in
                worthwhile(spot, &sight).into_iter().filter(|(stop, act)| !self.is_named(spot, stop, act))
            {
                let case = self.case(spot, stop, act.clone());
                match adapter.unsupported(&case).or_else(|| sight.off_clock.clone().filter(|_| act.takes_time())) {
                    Some(why) => drop(lacks.entry(why).or_default().insert(case.params["fault"].clone())),
                    None => drop(cases.insert(case.key(), case)),
                }
            }
        }
        let lack = |(why, faults): (String, IndexSet<String>)| format!("{SWEEP}: {} ({why})", text::list(faults));
        let mut untried = Vec::from_iter(lacks.into_iter().map(lack));
        untried.extend(self.beyond_the_cap(&left_out));
        untried.extend(sight.is_blind.then(|| format!("{SWEEP}: faults at the app's own writes, since none was seen")));
        let opened = (!adapter.manifest.leave_alone.is_empty()).then(|| "what `leave_alone` opens".to_owned());
        let unwatched = text::list(sight.brokers.into_iter().chain(opened));
        untried.extend(
            (!unwatched.is_empty())
                .then(|| format!("{SWEEP}: faults at writes to {unwatched}, which Killpoint cannot watch")),
        );
        Swept { cases: cases.into_values().collect(), untried }
    }

    fn is_named(&self, spot: &Spot<'_>, stop: &Stop, act: &Act) -> bool {
        let Some(point) = stop.point.as_ref().filter(|_| *act != Act::StoredError) else { return false };
        let like = |fault: &Fault| {
            (fault.action, fault.status.map(|status| status.min(500)), fault.times, fault.delay, fault.process.clone())
        };
        let own = act.faults(point, &self.plain.workload);
        let steps = &self.plain.scenario.steps;
        let is_last_of_kind = steps[spot.step + 1..].iter().all(|step| step.kind != steps[spot.step].kind);
        self.named.iter().any(|(kind, named)| {
            (*kind == steps[spot.step].kind && is_last_of_kind && !named.late)
                && (named.at.edge == point.edge && spot.names.contains(&(named.at.name.clone(), named.at.nth)))
                && own.iter().map(like).eq([like(named)])
        })
    }

    fn case(&self, spot: &Spot<'_>, stop: Stop, act: Act) -> Case {
        let (plain, phase) = (&*self.plain, spot.phase(&self.plain));
        let point = stop.point.as_ref().map(Point::to_string).unwrap_or_default();
        let params = [("at", format!("{phase}/{point}")), ("fault", name(&act, spot))];
        let needs: &[&str] = match act {
            _ if act.takes_time() => &["server", "clock"],
            Act::Preempt(Rival::Twin) => &["server"],
            _ => &[],
        };
        let made = Move { from: Arc::new(Schedule::of(plain)), stop: Arc::new(Stop { worker: phase, ..stop }), act };
        // One scenario serves every app, so it is written for one that keeps its own data and outlives its job.
        let mut scenario = made.make(&plain.workload, false, server::HABITS).scenario;
        (scenario.title, scenario.portable) = (format!("Swept: {}", made.describe()), true);
        scenario.requires.extend(needs.iter().map(|need| (*need).to_owned()));
        // After a fault before its pause, the app may rightly give up and leave nothing to review.
        let later = scenario.steps.iter_mut().skip(spot.step).skip_while(|step| step.kind != StepKind::Review);
        later.for_each(|step| step.optional = true);
        // An app that works side by side need not take the same way twice.
        scenario.steps.iter_mut().flat_map(|step| &mut step.faults).for_each(|fault| fault.optional = true);
        let params = BTreeMap::from(params.map(|(name, label)| (name.to_owned(), label)));
        Case { name: SWEEP.to_owned(), params, lines: BTreeMap::new(), scenario, ..plain.clone() }
    }

    fn beyond_the_cap(&self, left_out: &[Spot<'_>]) -> Option<String> {
        let mut counts = BTreeMap::<_, usize>::new();
        for spot in left_out {
            *counts.entry(format!("{}/{}", spot.phase(&self.plain), spot.names[0].0)).or_default() += 1;
        }
        let named = counts.iter().take(NAMED).map(|(name, count)| format!("{count} at {name}"));
        let rest = counts.values().skip(NAMED).sum::<usize>();
        let all = text::list(named.chain((rest > 0).then(|| format!("{rest} elsewhere"))));
        (!counts.is_empty()).then(|| format!("{SWEEP}: points beyond its cap ({all})"))
    }
}
