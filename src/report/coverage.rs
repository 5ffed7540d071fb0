//! What a search tried and what it left: the part of a report that `explore` adds. docs/explore.md describes it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::check::Invariant;
use crate::support::text;
use crate::support::value::is_default;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    pub scope: Scope,
    /// One for each adapter and scenario.
    pub searches: Vec<Search>,
}

/// The space that was searched.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Scope {
    pub random: bool,
    /// The most faults that are added to a scenario.
    pub depth: usize,
    pub faults: Vec<Harm>,
    /// The most times that a worker is parked for another. With 0 there are no races.
    pub preemptions: usize,
    /// Whether a schedule is skipped when another stands for it.
    pub reduced: bool,
}

/// The kinds of fault to choose from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Harm {
    /// SIGKILL, with a replacement at once or after the lease
    Kill,
    /// SIGKILL with a send still on its way, which lands later
    Late,
    /// A lost request or reply
    Drop,
    /// The provider refuses, limits the rate or fails
    Error,
    /// A precondition becomes false
    Change,
    /// The other faults of the sweep: SIGTERM, long waits, outages, failed commits, and the model's errors and repeats
    Sweep,
}

/// What one move of a schedule does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MoveKind {
    Kill,
    Late,
    Drop,
    Error,
    Change,
    Race,
    Sweep,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Search {
    pub adapter: String,
    /// The key of the scenario in `cases`.
    pub case: String,
    pub ending: Ending,
    /// Every schedule in the scope was tried or stood for, and none was inconclusive or infeasible. A search that
    /// is `blind` is never complete.
    pub complete: bool,
    /// It saw none of the app's writes, so it could put no fault between two of them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blind: bool,
    /// What the scope asks for and this adapter or scenario gives no means to try.
    pub omitted: Vec<String>,
    pub total: Tally,
    /// The schedules of one move, of two, and so on.
    pub levels: Vec<Tally>,
    /// Each schedule counts once, at the point of its last move.
    pub points: Vec<Row>,
    pub findings: Vec<Finding>,
    /// The first thousand schedules that were tried or left, and the first thousand inconclusive ones.
    pub schedules: Vec<Listed>,
    /// A fingerprint of every schedule that was tried, in order, with its result.
    pub digest: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// No schedule was left.
    Exhausted,
    /// A random search used its budget.
    Sampled,
    /// An exhaustive search ran out of its budget.
    OverBudget,
    Interrupted,
    /// The scenario does not pass as it is, so nothing was added to it.
    NotClean,
    Unsupported,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Clean,
    Violation,
    Inconclusive,
    /// A worker waited on a parked one, so the order could not be had.
    Infeasible,
    /// Another schedule stands for it.
    Equivalent,
    Untried,
}

/// Counts of schedules.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub clean: usize,
    pub violation: usize,
    pub inconclusive: usize,
    pub infeasible: usize,
    pub equivalent: usize,
    /// Only those that were known: what lies beyond an untried schedule cannot be counted.
    pub untried: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Row {
    /// Such as `resume 2`, the second worker with that task.
    pub worker: String,
    /// Null for the moment before the worker starts.
    pub point: Option<String>,
    pub moves: BTreeMap<MoveKind, Tally>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Listed {
    pub moves: Vec<String>,
    pub result: Fate,
    /// Why it is inconclusive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The key of its scenario in `cases`.
    pub case: String,
    pub invariant: Invariant,
    /// The violation's code.
    #[serde(default)]
    pub code: String,
    pub message: String,
    /// How many of the schedules that were tried have this cause.
    pub schedules: usize,
    pub status: Standing,
    /// How often the smallest scenario was run again, and how often it failed in the same way.
    pub reruns: usize,
    pub repeats: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Confirmed,
    Flaky,
    /// The search was interrupted first.
    Unconfirmed,
}

impl Tally {
    pub fn of(&mut self, fate: Fate) -> &mut usize {
        match fate {
            Fate::Clean => &mut self.clean,
            Fate::Violation => &mut self.violation,
            Fate::Inconclusive => &mut self.inconclusive,
            Fate::Infeasible => &mut self.infeasible,
            Fate::Equivalent => &mut self.equivalent,
            Fate::Untried => &mut self.untried,
        }
    }

    pub fn tried(&self) -> usize {
        [self.violation, self.inconclusive, self.infeasible].into_iter().fold(self.clean, usize::saturating_add)
    }

    /// The counts that are not zero, the gravest first.
    pub fn parts(mut self) -> Vec<(Fate, usize)> {
        use Fate::*;
        let all = [Violation, Inconclusive, Untried, Clean, Infeasible, Equivalent].map(|fate| (fate, *self.of(fate)));
        all.into_iter().filter(|(_, count)| *count > 0).collect()
    }

    /// Such as `2 violation, 80 clean`.
    pub fn describe(self) -> String {
        Vec::from_iter(self.parts().into_iter().map(|(fate, count)| format!("{count} {}", text::name(fate)))).join(", ")
    }
}

impl Scope {
    /// What was searched, and what was not.
    pub fn describe(&self) -> String {
        let kinds = text::list(self.faults.iter().map(text::name));
        let races = match self.preemptions {
            0 => "no races (--races adds them)".to_owned(),
            n => format!("races with up to {}", text::count(n, "preemption")),
        };
        let how = if self.random { "Random" } else { "Exhaustive" };
        let reduced = if self.reduced {
            " A schedule is taken as equivalent to another that looks the same from the world (--no-reduce runs it)."
        } else {
            ""
        };
        format!("{how} search: up to {} ({kinds}), and {races}.{reduced}", text::count(self.depth, "fault"))
    }
}

impl Search {
    /// What `complete` must be, unless the search is blind.
    pub fn is_complete(ending: Ending, total: Tally) -> bool {
        Self::is_exhausted(ending, total) && total.infeasible == 0
    }

    /// Whether every schedule was run but for those that the app's own locks rule out.
    pub fn is_exhausted(ending: Ending, total: Tally) -> bool {
        ending == Ending::Exhausted && total.inconclusive == 0 && total.untried == 0 && total.tried() > 0
    }

    /// How far it got.
    pub fn describe(&self) -> String {
        let ending = match self.ending {
            Ending::NotClean => return "not searched: the scenario does not pass as it is".to_owned(),
            Ending::Unsupported => return "not searched: the adapter does not support the scenario".to_owned(),
            Ending::Exhausted if self.complete => "complete",
            Ending::Exhausted if self.blind => "not complete, since it saw none of the app's writes",
            Ending::Exhausted if Self::is_exhausted(self.ending, self.total) => {
                "not complete, since the app's locks rule some schedules out"
            }
            Ending::Exhausted => "not complete",
            Ending::Sampled => "a sample, not complete",
            Ending::OverBudget => "cut short by its budget",
            Ending::Interrupted => "cut short by a signal",
        };
        let tried = format!("{ending}: {} tried", text::count(self.total.tried(), "schedule"));
        let results = Tally { equivalent: 0, untried: 0, ..self.total }.describe();
        let rest = Tally { equivalent: self.total.equivalent, untried: self.total.untried, ..Tally::default() };
        let tried = if results.is_empty() { tried } else { format!("{tried} ({results})") };
        if rest == Tally::default() { tried } else { format!("{tried}; {}", rest.describe()) }
    }
}

impl Finding {
    /// How sure it is.
    pub fn describe(&self) -> String {
        let seen = format!("seen in {}", text::count(self.schedules, "schedule"));
        format!("{}, repeated in {} of {} reruns; {seen}", text::name(self.status), self.repeats, self.reruns)
    }
}
