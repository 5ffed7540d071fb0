//! The requests and commits of a plain case at which the sweep strikes, under names that survive a refactoring.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use crate::check::history::{Event, EventKind};
use crate::run::moves::{Runner, Stop, stops};
use crate::spec::scenario::{Access, Case, Counts, Edge, Point, StepKind, names};
use crate::support::text;

/// How many requests are swept, how many writes, and how many webhooks with what their handlers do.
const MOST: usize = 10;
/// Writes to logs get what the other writes leave of that, and at least this many. A checkpoint may hold the job.
const LEAST_LOGS: usize = 3;
/// Words in the names of tables that only keep a record of what has happened.
const LOGS: [&str; 12] = [
    "checkpoint",
    "checkpoints",
    "writes",
    "audit",
    "log",
    "logs",
    "history",
    "traces",
    "spans",
    "metrics",
    "snapshot",
    "migrations",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Request,
    Write,
    Log,
    Webhook,
}

pub struct Spot<'a> {
    /// Its stops at `before` and at `after`, with the names that its events carry.
    pub stops: Vec<Stop>,
    /// Each name that it answers to, with its count in its step. It goes by the first.
    pub names: Vec<(String, u32)>,
    pub step: usize,
    pub kind: Kind,
    /// The first of its events.
    pub event: &'a Event,
    /// Its step is the one in which the work is done, and nothing has been sent yet.
    pub leads_to_effect: bool,
    /// The app writes or sends here while it has yet to answer a webhook, and has sent nothing for that one.
    pub is_in_handler: bool,
}

impl Spot<'_> {
    pub fn point(&self, edge: Edge) -> Point {
        Point { name: self.names[0].0.clone(), nth: self.names[0].1, edge }
    }

    /// Such as `resume`, or `resume2` for the second of its kind.
    pub fn phase(&self, case: &Case) -> String {
        let steps = &case.scenario.steps[..=self.step];
        let kind = steps[self.step].kind;
        match steps.iter().filter(|step| step.kind == kind).count() {
            1 => text::name(kind),
            nth => format!("{}{nth}", text::name(kind)),
        }
    }
}

/// Those that are swept, and those that the cap leaves out.
pub fn spots<'a>(case: &Case, events: &'a [Event]) -> (Vec<Spot<'a>>, Vec<Spot<'a>>) {
    let mut all = reached(case, events);
    let is_anchor = |event: &&Event| match &event.what {
        EventKind::Click { decision, .. } => decision.is_some(),
        what => matches!(what, EventKind::Effect { .. }),
    };
    let anchors = Vec::from_iter(events.iter().filter(is_anchor).map(|event| event.seq));
    all.sort_by_key(|spot| anchors.iter().map(|seq| seq.abs_diff(spot.event.seq)).min());
    // Each route and each table gets a turn before any gets another, so no busy one crowds out the rest.
    let mut turns = HashMap::new();
    let mut turn =
        |spot: &Spot<'_>| *turns.entry((spot.step, spot.names[0].0.clone())).and_modify(|it| *it += 1).or_insert(0);
    let mut ranked = Vec::from_iter(all.into_iter().map(|spot| (turn(&spot), spot)));
    ranked.sort_by_key(|(turn, spot)| (!matches!(spot.event.what, EventKind::Attempt { .. }), *turn));
    let writes = ranked.iter().filter(|(_, spot)| spot.kind == Kind::Write).count();
    let (mut taken, most) = ([0; 4], [MOST, MOST, MOST.saturating_sub(writes).max(LEAST_LOGS), MOST]);
    ranked.into_iter().map(|(_, spot)| spot).partition(|spot| {
        let share = if spot.is_in_handler { Kind::Webhook } else { spot.kind } as usize;
        taken[share] += 1;
        taken[share] <= most[share]
    })
}

/// All that the app does for the job. What it does as it starts, or by itself long afterwards, is only counted.
fn reached<'a>(case: &Case, events: &'a [Event]) -> Vec<Spot<'a>> {
    let mut by_request = IndexMap::<_, Vec<Stop>>::new();
    for stop in stops(&case.scenario, events, 0).into_iter().filter(|stop| stop.point.is_some() && !stop.is_overtime) {
        by_request.entry((events[stop.event].worker, &events[stop.event].boundary)).or_default().push(stop);
    }
    let last_step = case.scenario.steps.len() - 1;
    let (mut spots, mut counts, mut has_job, mut is_over, mut has_sent) =
        (Vec::new(), Counts::default(), false, false, false);
    let (mut has_ended, mut is_handling, mut tables) = (false, false, IndexSet::new());
    for event in events {
        match &event.what {
            EventKind::Step { .. } => (counts, has_job, has_ended, is_over) = Default::default(),
            EventKind::Job { .. } => has_job = true,
            EventKind::Commit { tables: own, .. } if has_job => tables.extend(own),
            EventKind::Outcome(_) => has_ended = true,
            EventKind::Webhook { .. } => is_handling = true,
            EventKind::Clicked { .. } | EventKind::Effect { .. } => is_handling = false,
            EventKind::Clock { .. } => is_over = has_ended,
            // The app has left work for later, and now takes it up.
            EventKind::Attempt { .. } => is_over = false,
            _ => {}
        }
        let Some(stops) = by_request.swap_remove(&(event.worker, &event.boundary)) else { continue };
        let names =
            Vec::from_iter(names_of(case, event, &tables).into_iter().map(|name| (name.clone(), counts.add(&name))));
        let (Runner::Step(step), Some(point)) = (stops[0].runner, &stops[0].point) else { continue };
        let name = &names[0].0;
        let kind = match point.access() {
            Access::Writes if is_log(name) => Some(Kind::Log),
            Access::Writes => Some(Kind::Write),
            _ if names::is_webhook(name) => Some(Kind::Webhook),
            _ if name == names::START => (case.scenario.steps[step].kind == StepKind::Start).then_some(Kind::Request),
            _ => (name == names::MODEL || point.is_provider()).then_some(Kind::Request),
        };
        let leads_to_effect = step == last_step && !has_sent;
        let is_send = matches!(event.what, EventKind::Attempt { .. });
        let is_in_handler = is_handling && (is_send || kind == Some(Kind::Write));
        has_sent |= is_send;
        let kind = kind.filter(|_| has_job && !is_over);
        spots.extend(kind.map(|kind| Spot { stops, names, step, kind, event, leads_to_effect, is_in_handler }));
    }
    spots
}

/// The most telling one first. Of a commit's tables, that is the one which the job wrote earliest.
fn names_of(case: &Case, event: &Event, written: &IndexSet<&String>) -> Vec<String> {
    let own = event.boundary().map(|(name, _)| name.to_owned());
    let is_read = |route| case.workload.routes.get(route).is_some_and(|it| it.method == "GET" || it.record.is_some());
    match &event.what {
        EventKind::Attempt { route, .. } => [format!("provider.{route}")].into_iter().chain(own).collect(),
        EventKind::Query { route, .. } if is_read(route) => own.into_iter().chain([names::READ.to_owned()]).collect(),
        EventKind::Webhook { .. } => own.into_iter().chain([names::WEBHOOK.to_owned()]).collect(),
        EventKind::Commit { tables, .. } => {
            let mut tables = tables.clone();
            tables.sort_by_key(|table| (is_log(table), written.get_index_of(table)));
            tables.iter().map(|table| format!("{}.{table}", names::COMMIT)).chain(own).collect()
        }
        _ => own.into_iter().collect(),
    }
}

fn is_log(name: &str) -> bool {
    name.split(['.', '_']).any(|word| LOGS.contains(&word))
}
