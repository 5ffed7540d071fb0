//! The places in a history at which a move can be made.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use indexmap::IndexMap;

use crate::check::history::{End, Event, EventKind};
use crate::spec::protocol::Task;
use crate::spec::scenario::{Access, Action, Counts, Edge, Point, Scenario, StepKind, names};

/// Where a schedule's last move was made. The next one comes there or later, so that no set of
/// moves is reached in two orders.
#[derive(Debug, Clone, Copy, Default)]
pub enum Anchor {
    #[default]
    Beginning,
    Step(usize),
    Fault {
        step: usize,
        index: usize,
    },
}

/// The step that runs a worker.
#[derive(Debug, Clone, Copy)]
pub enum Runner {
    Step(usize),
    /// The engine's nth final replacement, from 1.
    Replacement(usize),
}

#[derive(Debug, Clone)]
pub struct Stop {
    /// The index of the event at which it lies.
    pub event: usize,
    /// Such as `resume 2`.
    pub worker: String,
    pub runner: Runner,
    /// The steps are over, and the server lives on. A step that was added after its own would end it too soon.
    pub is_overtime: bool,
    /// Without one, the worker has not started yet.
    pub point: Option<Point>,
    /// The step's own faults that have struck by now.
    pub struck: Vec<usize>,
    /// The name of another worker that is parked.
    pub parked: Option<String>,
    /// A dead worker's request is still on its way.
    pub late: bool,
    /// Some worker has written a record, committed or attempted an effect.
    pub has_acted: bool,
    /// The same for two stops that look the same from the world: see [`History::state`].
    pub state: u64,
}

impl Anchor {
    /// Its `seq`, unless the move never happened.
    pub fn find(self, events: &[Event]) -> Option<usize> {
        let is_it = |event: &&Event| match (self, &event.what) {
            (Self::Beginning, _) => true,
            (Self::Step(wanted), EventKind::Step { index, .. }) => wanted == *index,
            (Self::Fault { step, index }, EventKind::Fault { step: s, index: i, .. }) => (step, index) == (*s, *i),
            _ => false,
        };
        events.iter().find(is_it).map(|event| event.seq)
    }
}

/// The stops from the event `from` on, in order.
pub fn stops(scenario: &Scenario, events: &[Event], from: usize) -> Vec<Stop> {
    let history = History::new(scenario, events);
    let mut places = Vec::new();
    for (at, event) in events.iter().enumerate() {
        places.extend(matches!(event.what, EventKind::Spawn { .. } | EventKind::Deliver).then_some((at, None)));
    }
    for request in history.requests.values() {
        places.extend(history.edges(request).into_iter().map(|(at, edge)| (at, Some(edge))));
    }
    places.sort_unstable();
    let open = places.into_iter().filter(|(at, _)| events[*at].seq >= from);
    open.filter_map(|(at, edge)| history.stop(at, edge)).collect()
}

/// The places in the history of each request's events, by worker and boundary.
type Requests<'a> = IndexMap<(Option<usize>, &'a str), Vec<usize>>;

struct History<'a> {
    scenario: &'a Scenario,
    events: &'a [Event],
    requests: Requests<'a>,
    got_over: HashMap<usize, usize>,
    /// A hash of each event's normal form.
    normal: Vec<u64>,
}

/// Whether a fault is the end of its request.
fn ends_request(what: &EventKind) -> bool {
    matches!(
        what,
        EventKind::Fault { action: Action::Kill | Action::Drop | Action::Hang | Action::Reply | Action::Cut, .. }
    )
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl<'a> History<'a> {
    fn new(scenario: &'a Scenario, events: &'a [Event]) -> Self {
        let mut requests = Requests::new();
        let mut killed = BTreeSet::new();
        for (at, event) in events.iter().enumerate() {
            if let Some(boundary) = event.boundary.as_deref().filter(|_| !killed.contains(&event.worker)) {
                requests.entry((event.worker, boundary)).or_default().push(at);
            }
            if matches!(event.what, EventKind::Fault { action: Action::Kill, .. }) {
                killed.insert(event.worker);
            }
        }
        let normal = events.iter().map(|event| hash(event.normal())).collect();
        Self { scenario, events, got_over: got_over(events, &requests), requests, normal }
    }

    fn request(&self, event: &'a Event) -> &[usize] {
        let found = event.boundary.as_deref().and_then(|boundary| self.requests.get(&(event.worker, boundary)));
        found.map_or(&[], Vec::as_slice)
    }

    /// The edges that the request got past, each with the last event before it went on.
    fn edges(&self, request: &[usize]) -> Vec<(usize, Edge)> {
        let is_before = |at: &&usize| match &self.events[**at].what {
            EventKind::Attempt { .. } | EventKind::Query { .. } | EventKind::Release => true,
            EventKind::Fault { point, .. } => point.edge == Edge::Before,
            _ => false,
        };
        let (before, after) = request.split_at(request.iter().take_while(is_before).count());
        let ended = |events: &[usize]| events.iter().any(|at| ends_request(&self.events[*at].what));
        let mut edges = Vec::new();
        // A request with no `after` was ended at `before`, or its worker was.
        if let (Some(first), Some(last)) = (after.first(), after.last())
            && !ended(before)
        {
            edges.push((*before.last().unwrap_or(first), Edge::Before));
            edges.extend((!ended(after)).then_some((*last, Edge::After)));
        }
        edges
    }

    fn stop(&self, at: usize, edge: Option<Edge>) -> Option<Stop> {
        let (event, so_far) = (&self.events[at], &self.events[..=at]);
        let steps = &self.scenario.steps;
        let (mut runners, mut names) = (HashMap::new(), HashMap::new());
        let (mut runner, mut parked, mut late, mut struck) = (Runner::Step(0), Vec::new(), Vec::new(), Vec::new());
        let (mut overtime, mut counts) = (None, HashMap::<_, Counts>::new());
        for each in so_far {
            each.boundary().inspect(|(name, nth)| counts.entry(each.worker).or_default().reach(name, *nth));
            match &each.what {
                EventKind::Step { index, action } => {
                    runner = Runner::Step(*index);
                    let named = names.iter().find(|(_, name)| **name == &steps[*index].worker);
                    runners.extend(named.filter(|_| *action == StepKind::Release).map(|(worker, _)| (*worker, runner)));
                }
                EventKind::Recover => runner = Runner::Replacement(0),
                EventKind::Spawn { name, .. } => {
                    if let Runner::Replacement(nth) = &mut runner {
                        *nth += 1;
                    }
                    runners.insert(each.worker, runner);
                    names.insert(each.worker, name);
                }
                EventKind::Deliver if matches!(runner, Runner::Replacement(_)) => overtime = overtime.or(Some(each)),
                EventKind::Deliver => {
                    runners.insert(each.worker, runner);
                    if let Runner::Step(index) = runner {
                        counts.entry(each.worker).or_default().begin_step(steps[index].kind);
                    }
                }
                EventKind::Fault { step, index, action, .. } => {
                    struck.push((*step, *index));
                    parked.extend((*action == Action::Park).then_some(each.worker));
                    late.extend(steps[*step].faults[*index].late.then_some(each.worker));
                }
                EventKind::Release => {
                    [&mut parked, &mut late].into_iter().for_each(|held| held.retain(|w| *w != each.worker))
                }
                EventKind::Exit { .. } => parked.retain(|worker| *worker != each.worker),
                _ => {}
            }
        }
        let runner = *runners.get(&event.worker)?;
        let overtime = overtime.filter(|delivery| delivery.worker == event.worker);
        if overtime.is_some() && edge.is_none() {
            return None;
        }
        let own = struck.into_iter().filter(|(step, _)| matches!(runner, Runner::Step(own) if own == *step));
        // An event that is no part of getting to `before` has not happened there yet.
        let done = if edge == Some(Edge::Before) { &so_far[..at] } else { so_far };
        let point = event.boundary().zip(edge).map(|((name, nth), edge)| {
            let earlier = counts.get(&event.worker).map_or(0, |counts| counts.earlier(name));
            Point { name: name.to_owned(), nth: nth.saturating_sub(earlier).max(1), edge }
        });
        Some(Stop {
            event: at,
            worker: self.role(event.worker),
            runner,
            is_overtime: overtime.is_some(),
            point,
            struck: own.map(|(_, index)| index).collect(),
            parked: parked.iter().find_map(|worker| (*names.get(worker)?).clone()),
            late: !late.is_empty(),
            has_acted: done.iter().any(|each| each.what.is_write() || matches!(each.what, EventKind::Attempt { .. })),
            state: self.state(at, edge),
        })
    }

    fn role(&self, worker: Option<usize>) -> String {
        let starts = |each: &Event| matches!(each.what, EventKind::Spawn { .. });
        let reviewed =
            self.events.iter().find(|each| matches!(each.what, EventKind::Review { .. } | EventKind::Forge { .. }));
        let task = |spawn: &Event| match reviewed {
            Some(review) if review.seq < spawn.seq => Task::Resume,
            _ => Task::Start,
        };
        let tasks = Vec::from_iter(self.events.iter().filter(|each| starts(each) && each.worker <= worker).map(task));
        let own = tasks.last().copied().unwrap_or(Task::Start);
        format!("{} {}", crate::support::text::name(own), tasks.iter().filter(|task| **task == own).count())
    }

    /// What the world can tell of the state at a stop: the changes so far, what dead workers left behind,
    /// what live ones have been told, and all that happens from here if no move is made.
    fn state(&self, at: usize, edge: Option<Edge>) -> u64 {
        let own = self.request(&self.events[at]);
        let start = own.first().copied().unwrap_or(at);
        let exits = self.events[..at].iter().filter(|each| matches!(each.what, EventKind::Exit { .. }));
        let gone = BTreeSet::from_iter(exits.map(|each| each.worker));
        let (mut changes, mut past, mut future) = (BTreeSet::new(), Vec::new(), Vec::new());
        for (place, (event, normal)) in self.events.iter().zip(&self.normal).enumerate() {
            match &event.what {
                EventKind::Step { .. }
                | EventKind::Recover
                | EventKind::Note { .. }
                | EventKind::DiskFull { .. }
                | EventKind::Fault { action: Action::Change, .. } => {}
                EventKind::Change { .. } if place <= at + 1 => drop(changes.insert(normal)),
                _ if place >= at || own.contains(&place) => future.push(normal),
                EventKind::Attempt { .. }
                | EventKind::Effect { .. }
                | EventKind::Write { applied: true, .. }
                | EventKind::Commit { .. } => past.push(normal),
                EventKind::Exit { end, .. } => past.extend((*end != End::Exited).then_some(normal)),
                _ if self.got_over.get(&place).is_some_and(|over| *over < start) => {}
                EventKind::Mark { .. } => past.push(normal),
                _ if gone.contains(&event.worker) => {}
                _ => past.push(normal),
            }
        }
        hash((changes, past, future, edge))
    }
}

/// For each event of a dropped request, the place at which its worker's next answered request began.
/// A request to the provider is never got over, since it may have had an effect.
fn got_over(events: &[Event], requests: &Requests<'_>) -> HashMap<usize, usize> {
    let is_drop = |at: &usize| matches!(events[*at].what, EventKind::Fault { action: Action::Drop, .. });
    let mut lost: HashMap<Option<usize>, Vec<usize>> = HashMap::new();
    let mut over = HashMap::new();
    for ((worker, boundary), request) in requests {
        if !request.iter().any(is_drop) {
            over.extend(lost.remove(worker).into_iter().flatten().map(|at| (at, request[0])));
        } else if !names::is_provider(boundary) {
            lost.entry(*worker).or_default().extend(request);
        }
    }
    over
}

impl Point {
    /// The table, if the request reads or writes records.
    pub fn table(&self) -> Option<&str> {
        names::RECORDS.iter().find_map(|verb| self.name.strip_prefix(verb)?.strip_prefix('.'))
    }

    /// Whether applying the request changes what another worker can see, or what the checker holds against this one.
    pub fn acts(&self) -> bool {
        self.access() != Access::Reads
    }
}
