//! Says what happens next in a trial: each step of the scenario, and then a recovery until every job has settled.
//! Without the recovery, `progress` and `receipted` would blame an app that had no chance.

use crate::check::{Fold, Next};
use crate::spec::protocol::{self, Outcome, Pending};
use crate::spec::scenario::{Case, Step, StepKind};
use crate::support::limits;

#[derive(Debug, PartialEq)]
pub enum Order<'a> {
    Play(usize, &'a Step),
    /// The step has nothing to do.
    Skip(usize, &'a Step),
    /// Let everything that is held go on.
    Recover,
    /// Give the app another chance at a job, once these calls of it have been declined.
    Replace {
        job: &'a str,
        decline: Vec<Pending>,
    },
    GiveUp {
        job: &'a str,
    },
    /// The recovery is over.
    Finish,
}

/// What the trial knows of its workers.
#[derive(Clone, Copy, Default)]
pub struct Sight {
    pub has_killed: bool,
    /// One that lives on has not been watched for a late duplicate, since steps followed its own.
    pub has_unwatched: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Steps,
    /// The index of the job whose turn it is.
    Recovery(usize),
    Over,
}

#[derive(Clone)]
pub struct Generator<'a> {
    case: &'a Case,
    takes_messages: bool,
    phase: Phase,
    /// How many steps have begun.
    begun: usize,
    /// The jobs whose last review found no pause, so that there is nothing to resume.
    unreviewed: Vec<&'a str>,
    /// How many chances the job whose turn it is has had.
    pub replacements: usize,
}

impl<'a> Generator<'a> {
    pub fn new(case: &'a Case, takes_messages: bool) -> Self {
        Self { case, takes_messages, phase: Phase::Steps, begun: 0, unreviewed: Vec::new(), replacements: 0 }
    }

    /// Nothing once the trial is over.
    pub fn next(&mut self, fold: &Fold<'_>, sight: Sight) -> Option<Order<'a>> {
        let is_troubled = fold.trouble.is_some() && self.begun > 0;
        match self.phase {
            Phase::Steps if !is_troubled && !self.later_steps().is_empty() => Some(self.next_step(fold)),
            // A worker that fails by itself is broken. One that fails after a kill may be stuck on what the dead one left.
            Phase::Steps if is_troubled && !sight.has_killed => None,
            Phase::Steps => {
                self.phase = Phase::Recovery(0);
                Some(Order::Recover)
            }
            Phase::Recovery(turn) => Some(self.next_chance(turn, fold, sight)),
            Phase::Over => None,
        }
    }

    fn next_step(&mut self, fold: &Fold<'_>) -> Order<'a> {
        let (index, step) = (self.begun, &self.case.scenario.steps[self.begun]);
        self.begun += 1;
        let jobs = self.case.jobs_of(step);
        // A job that ended or failed before its pause shows a reviewer nothing, and has no worker that waits.
        let unpaused = Vec::from_iter(jobs.iter().copied().filter(|job| fold.job(job).paused.is_none()));
        let is_idle = match step.kind {
            _ if step.optional && !jobs.iter().any(|job| self.has_work(step, job, fold)) => true,
            StepKind::Review | StepKind::Forge => {
                self.unreviewed.retain(|job| !jobs.contains(job));
                self.unreviewed.extend(&unpaused);
                unpaused == jobs
            }
            StepKind::Resume => jobs.iter().all(|job| self.unreviewed.contains(job)),
            StepKind::Deliver => unpaused == jobs,
            _ => false,
        };
        if is_idle { Order::Skip(index, step) } else { Order::Play(index, step) }
    }

    /// Whether an optional step has anything to do for a job.
    fn has_work(&self, step: &Step, job: &str, fold: &Fold<'_>) -> bool {
        let is_meant = |pending: &Pending| {
            let operation = self.case.workload.operation(&pending.call()).unwrap_or_default();
            !fold.is_decided(pending) && step.call.as_ref().is_none_or(|name| protocol::answers_to(&operation, name))
        };
        match step.kind {
            StepKind::Review => fold.job(job).paused.is_some() && fold.reviewable(job).iter().any(is_meant),
            _ if step.message.is_some() => fold.job(job).has_ended() && self.takes_messages,
            StepKind::Resume if fold.hardship.is_some() && fold.job(job).outcome() == Some(Outcome::Busy) => true,
            _ => fold.job(job).has_news,
        }
    }

    fn next_chance(&mut self, turn: usize, fold: &Fold<'_>, sight: Sight) -> Order<'a> {
        let Some(job) = self.case.jobs().get(turn).copied().filter(|_| self.case.recovers()) else {
            self.phase = Phase::Over;
            return Order::Finish;
        };
        let decline = match fold.next(job) {
            Next::Rest if turn == 0 && self.replacements == 0 && sight.has_unwatched => Vec::new(),
            next if next == Next::Rest || self.replacements == limits::RECOVERIES => {
                (self.phase, self.replacements) = (Phase::Recovery(turn + 1), 0);
                return if next == Next::Rest {
                    self.next_chance(turn + 1, fold, sight)
                } else {
                    Order::GiveUp { job }
                };
            }
            Next::Decline(calls) => calls,
            _ => Vec::new(),
        };
        self.replacements += 1;
        Order::Replace { job, decline }
    }

    pub fn later_steps(&self) -> &'a [Step] {
        &self.case.scenario.steps[self.begun..]
    }

    /// Whether the next worker that is needed, if any, will be one for the recovery.
    pub fn only_recovery_is_left(&self, fold: &Fold<'_>) -> bool {
        use StepKind::*;
        let later = self.later_steps();
        // A job that has not paused gets no review, and so is not resumed.
        let is_unreviewed = fold.own_job().paused.is_none() && later.iter().any(|step| step.kind == Review);
        let needs_no_worker = |step: &Step| match step.kind {
            Change | Advance | Land | Statement | Amend => true,
            kind => step.optional || is_unreviewed && matches!(kind, Review | Resume),
        };
        self.case.recovers() && later.iter().all(needs_no_worker)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::check::history::{End, EventKind};
    use crate::check::tests::story::Story;

    /// The orders for these steps, where the history stays as the story has it.
    fn orders(mut story: Story, steps: Value, sight: Sight) -> String {
        story.case.scenario.steps = serde_json::from_value(steps).unwrap();
        let (fold, mut generator) = (Fold::of(&story.case, &story.events), Generator::new(&story.case, false));
        let word = |order: Order<'_>| format!("{order:?}").split(['(', ' ']).next().unwrap().to_lowercase();
        Vec::from_iter(std::iter::from_fn(|| generator.next(&fold, sight)).map(word)).join(" ")
    }

    fn approval() -> Value {
        json!([{"do": "start"}, {"do": "review", "decision": "approve"}, {"do": "resume"}])
    }

    #[test]
    fn a_job_at_rest_gets_no_replacement_unless_its_worker_is_still_to_be_watched() {
        let done = || Story::approved().completes();
        assert_eq!(orders(done(), approval(), Sight::default()), "play play play recover finish");
        let unwatched = Sight { has_unwatched: true, ..Sight::default() };
        assert_eq!(orders(done(), approval(), unwatched), "play play play recover replace finish");
    }

    #[test]
    fn a_job_that_stays_busy_gets_three_chances_unless_the_scenario_forbids_them() {
        let mut busy = Story::approved().reports(Outcome::Busy);
        let start = || json!([{"do": "start"}]);
        assert_eq!(
            orders(busy.clone(), start(), Sight::default()),
            "play recover replace replace replace giveup finish"
        );
        busy.case.scenario.recover = Some(false);
        assert_eq!(orders(busy, start(), Sight::default()), "play recover finish");
    }

    #[test]
    fn a_job_that_never_paused_is_neither_reviewed_nor_resumed() {
        let refused = Story::new(Default::default()).reports(Outcome::Blocked);
        assert_eq!(orders(refused, approval(), Sight::default()), "play skip skip recover finish");
    }

    #[test]
    fn an_optional_step_is_played_only_if_it_has_work() {
        let steps = json!([
            {"do": "review", "decision": "approve", "optional": true},
            {"do": "resume", "optional": true},
            {"do": "resume", "message": "Hello", "optional": true},
        ]);
        assert!(orders(Story::paused(), steps.clone(), Sight::default()).starts_with("play skip skip"));
        let reviewed = Story::paused().review(protocol::Choice::Approve);
        assert!(orders(reviewed, steps, Sight::default()).starts_with("skip play skip"));
    }

    #[test]
    fn trouble_ends_the_steps_and_leaves_a_recovery_only_after_a_kill() {
        let crashed = || Story::approved().exit(End::Crashed).does(EventKind::Trouble { message: "crashed".into() });
        assert_eq!(orders(crashed(), approval(), Sight::default()), "play");
        let killed = Sight { has_killed: true, ..Sight::default() };
        assert!(orders(crashed(), approval(), killed).starts_with("play recover replace"));
    }
}
