//! One search: a scenario on an adapter, and every schedule that its scope and budget allow.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::cause::Cause;
use super::frontier::{Frontier, frontier};
use super::lab::{Lab, PlayedSchedule};
use super::ledger::{LISTED, Ledger};
use super::rules::Rules;
use crate::check::history::{Event, EventKind};
use crate::check::{Fold, Judgement, Verdict};
use crate::report::coverage::{Ending, Fate, Scope};
use crate::run::moves::{Move, Schedule};
use crate::run::progress::Progress;
use crate::spec::scenario::Case;
use crate::support::text;

/// Schedules whose results are awaited together. A change alters what a seed draws.
const BATCH: usize = 64;
/// Runs of one schedule whose last move does not happen.
const MOST_RUNS: usize = 40;
/// Such runs that a search may make in all, beyond a quarter of its schedules.
const SPARE_RUNS: usize = 200;
/// The least time between two lines of progress.
const PROGRESS: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub trials: usize,
    pub time: Option<Duration>,
}

pub struct Searcher<'a> {
    lab: &'a Lab<'a>,
    pub rules: Rules<'a>,
    frontier: Box<dyn Frontier>,
    /// The scenario itself makes a worker wait on a parked one, so that says nothing of a schedule.
    stalls: bool,
    /// A worker is slow by itself, so a wait is no sign of a lock.
    is_slow: bool,
    /// Runs so far that repeated a schedule.
    retries: usize,
    pub ledger: Ledger,
    pub causes: Vec<Cause>,
}

/// What is kept of a schedule's run.
enum Seen {
    Clean(Vec<(Move, bool)>),
    Violation(Box<PlayedSchedule>),
    Infeasible,
    Inconclusive(String),
    /// Nothing went wrong, but its last move never happened.
    Unreached(String),
}

fn stalled(events: &[Event]) -> bool {
    events.iter().any(|event| event.what == EventKind::Stall)
}

/// The longest that a worker took from its first request to its report.
fn longest_work(case: &Case, events: &[Event]) -> Duration {
    let fold = Fold::of(case, events);
    let took = |report: &Event| {
        let first = events.iter().find(|event| event.worker == report.worker && event.boundary.is_some())?;
        let skipped = Duration::from_secs(fold.clock(report.seq).saturating_sub(fold.clock(first.seq)));
        Some(skipped + Duration::from_millis(report.ms.saturating_sub(first.ms)))
    };
    events.iter().filter(|event| matches!(event.what, EventKind::Outcome(_))).filter_map(took).max().unwrap_or_default()
}

impl<'a> Searcher<'a> {
    pub fn new(lab: &'a Lab<'a>, scope: &'a Scope) -> Self {
        let rules = Rules::new(scope, lab.case, &lab.adapter.adapter.manifest);
        Self {
            lab,
            // Of an app with its own data the world sees too little to tell two states apart.
            frontier: frontier(scope, scope.reduced && rules.world_records, lab.seed),
            rules,
            stalls: false,
            is_slow: false,
            retries: 0,
            ledger: Ledger::default(),
            causes: Vec::new(),
        }
    }

    /// Searches on from the scenario's own run. `progress` is the name for lines of progress, if any are wanted.
    pub async fn search(&mut self, clean: &PlayedSchedule, budget: Budget, progress: Option<&str>) -> Result<Ending> {
        let events = &clean.played.events;
        self.stalls = stalled(events);
        // What a server writes as it starts, such as its schema, says nothing of where it keeps the job.
        let mut job = events.iter().skip_while(|event| !matches!(event.what, EventKind::Job { .. }));
        self.ledger.is_blind = !job.any(|event| event.what.is_write());
        self.is_slow = longest_work(self.lab.case, events) >= self.lab.adapter.adapter.manifest.longest_stall() * 3 / 4;
        self.offer(self.rules.moves(&Arc::new(Schedule::of(self.lab.case)), events, 0));
        let (began, mut said) = (Instant::now(), Instant::now());
        let in_time = || budget.time.is_none_or(|time| began.elapsed() < time);
        let (name, progress) = (progress.unwrap_or_default(), Progress::new(0, progress.is_none()));
        while in_time() && !self.lab.interrupt.is_raised() {
            let (tally, pace) = (self.ledger.total, budget.time.map(|time| time.div_duration_f64(began.elapsed())));
            let in_budget =
                pace.filter(|_| tally.tried() > 0).map_or(usize::MAX, |it| (it * tally.tried() as f64) as usize);
            let words = (said.elapsed() >= PROGRESS).then(|| format!("{}: {}", text::line(name), tally.describe()));
            said = if words.is_some() { Instant::now() } else { said };
            progress.reach(tally.tried(), (tally.tried() + tally.untried).min(budget.trials).min(in_budget), words);

            let mut batch = self.frontier.take(BATCH);
            let left = batch.split_off(batch.len().min(budget.trials - self.ledger.total.tried()));
            self.try_all(&batch, in_time, |judgement| progress.searched(name, judgement)).await?;
            left.iter().for_each(|each| self.ledger.settle(each, Fate::Untried, None));
            if batch.is_empty() || !left.is_empty() {
                break;
            }
        }
        self.frontier.take(LISTED).iter().for_each(|each| self.ledger.settle(each, Fate::Untried, None));
        Ok(match () {
            () if self.ledger.total.untried == 0 => Ending::Exhausted,
            () if self.lab.interrupt.is_raised() => Ending::Interrupted,
            () if self.rules.scope.random => Ending::Sampled,
            () => Ending::OverBudget,
        })
    }

    /// For a scenario that fails as it is: a violated invariant is a finding with no move.
    pub async fn settle_for_it(&mut self) -> Result<()> {
        let run = self.lab.play_one(&Schedule::of(self.lab.case).scenario).await?;
        self.causes.extend(run.and_then(Cause::of));
        Ok(())
    }

    async fn try_all(&mut self, batch: &[Move], in_time: impl Fn() -> bool, tell: impl Fn(&Judgement)) -> Result<()> {
        let (workload, world_records) = (&self.lab.case.workload, self.rules.world_records);
        let schedules =
            Vec::from_iter(batch.iter().map(|each| Arc::new(each.make(workload, world_records, self.rules.habits))));
        let numbered = || schedules.iter().map(|schedule| &schedule.scenario).enumerate().take_while(|_| in_time());
        let first = |number: usize, run: PlayedSchedule| {
            tell(&run.judgement);
            self.judge(&schedules[number], run)
        };
        let mut seen = self.lab.play(numbered(), first).await?;
        for run in 2..=MOST_RUNS {
            // A busy machine can spoil any schedule once. A worker that writes side by side leaves another
            // state at each kill, so a point of its recovery may take many runs to come back.
            let is_open = |number: &usize| match seen.get(number) {
                Some(Seen::Inconclusive(_)) => run == 2,
                Some(Seen::Unreached(_)) => run == 2 || self.retries < SPARE_RUNS + self.ledger.total.tried() / 4,
                _ => false,
            };
            let open = Vec::from_iter(numbered().filter(|(number, _)| is_open(number)));
            if open.is_empty() {
                break;
            }
            self.retries += open.len();
            let again = self.lab.play(open, |number, run| self.judge(&schedules[number], run)).await?;
            seen.extend(again);
        }
        for (number, each) in batch.iter().enumerate() {
            let (fate, doubt) = match seen.remove(&number) {
                Some(Seen::Clean(moves)) => {
                    self.offer(moves);
                    (Fate::Clean, None)
                }
                Some(Seen::Violation(run)) => {
                    Cause::of(*run).into_iter().for_each(|cause| cause.file(&mut self.causes));
                    (Fate::Violation, None)
                }
                Some(Seen::Infeasible) => (Fate::Infeasible, None),
                Some(Seen::Inconclusive(doubt) | Seen::Unreached(doubt)) => (Fate::Inconclusive, Some(doubt)),
                None => (Fate::Untried, None),
            };
            self.ledger.settle(each, fate, doubt);
        }
        Ok(())
    }

    fn judge(&self, schedule: &Arc<Schedule>, run: PlayedSchedule) -> Seen {
        let events = &run.played.events;
        // A move can take a worker away from one of the scenario's own faults. The run still counts.
        let sound = Fold::of(&run.case, events).trouble.is_none() && !run.judgement.is_set_aside();
        match (run.judgement.verdict, schedule.anchor.find(events)) {
            (Verdict::Violation, _) => Seen::Violation(Box::new(run)),
            _ if events.iter().any(|event| event.what == EventKind::Stall && event.worker.is_none()) => {
                Seen::Infeasible
            }
            _ if sound && stalled(events) && self.is_slow => Seen::Inconclusive(
                "a worker was taken to wait for a lock, and may only be slow: raise `patience`".into(),
            ),
            _ if sound && stalled(events) && !self.stalls => Seen::Infeasible,
            (Verdict::Pass | Verdict::Inconclusive, Some(made)) if sound => {
                Seen::Clean(self.rules.moves(schedule, events, made))
            }
            _ => {
                let doubt = run.judgement.doubts.last().or(run.judgement.reason.as_ref());
                let doubt = text::clip(doubt.map_or("", String::as_str), 1_000);
                if sound { Seen::Unreached(doubt) } else { Seen::Inconclusive(doubt) }
            }
        }
    }

    fn offer(&mut self, moves: Vec<(Move, bool)>) {
        let mut open = Vec::new();
        for (each, covered) in moves {
            self.ledger.open(&each);
            if covered { self.ledger.settle(&each, Fate::Equivalent, None) } else { open.push(each) }
        }
        self.frontier.offer(open).iter().for_each(|each| self.ledger.settle(each, Fate::Equivalent, None));
    }
}
