//! Fits a portable scenario, which is written for one approval, to a workload whose calls need none or several.

use std::collections::BTreeMap;

use super::{Case, Step, StepKind, names};
use crate::spec::protocol::{Call, Choice};

/// Why a scenario means nothing for such a workload.
pub const NO_APPROVAL: &str = "the workload's calls need no approval";

/// A step, and the index of the one in the file that it comes from.
type Placed = (usize, Step);

impl Case {
    /// Nothing if the scenario is about a review, and no call needs one.
    pub fn fitted(mut self) -> Option<Self> {
        let steps = Vec::from_iter(self.scenario.steps.iter().cloned().enumerate());
        let calls = self.proposals();
        let steps = match calls.iter().map(|call| self.workload.approvals(call)).max() {
            Some(0) => without_review(steps)?,
            Some(2..) => self.with_earlier_approvals(steps),
            _ => return Some(self),
        };
        self.lines = relined(&self.lines, &steps);
        self.scenario.steps = steps.into_iter().map(|(_, step)| step).collect();
        Some(self)
    }

    /// Each approval but the last is given and delivered before the scenario's own review, which is then the last.
    fn with_earlier_approvals(&self, steps: Vec<Placed>) -> Vec<Placed> {
        if steps.iter().any(|(_, step)| step.approver.is_some()) {
            return steps;
        }
        let (mut fitted, mut reviewed) = (Vec::<Placed>::new(), Vec::new());
        for (at, step) in steps {
            let is_review = matches!(step.kind, StepKind::Review | StepKind::Forge);
            let jobs = Vec::from_iter(self.jobs_of(&step).into_iter().filter(|it| is_review && !reviewed.contains(it)));
            let calls = Vec::from_iter(jobs.iter().flat_map(|job| self.proposal_of(job)));
            reviewed.extend(jobs);
            let kept = fitted.last().filter(|(_, last)| last.keep).and_then(|(_, last)| last.worker.clone());
            for approver in 1..calls.iter().map(|call| self.workload.approvals(call)).max().unwrap_or(0) {
                let approval = |call: &Call| Step {
                    kind: StepKind::Review,
                    decision: Some(Choice::Approve),
                    call: self.workload.operation(call),
                    approver: Some(approver),
                    job: step.job.clone(),
                    ..Step::default()
                };
                let open = calls.iter().filter(|call| self.workload.approvals(call) > approver);
                let kind = if kept.is_some() { StepKind::Deliver } else { StepKind::Resume };
                let (worker, keep, job) = (kept.clone(), kept.is_some(), step.job.clone());
                let delivery = Step { kind, worker, keep, job, ..Step::default() };
                fitted.extend(open.map(approval).chain([delivery]).map(|step| (at, step)));
            }
            fitted.push((at, step));
        }
        fitted
    }
}

/// With no pause, the work of the `resume` that follows a review is done in the `start` before it. So that `start`
/// takes the place and the faults of the `resume`, and what happened during the review happens before it.
fn without_review(mut steps: Vec<Placed>) -> Option<Vec<Placed>> {
    if steps.iter().all(|(_, step)| step.decision.is_none() && step.kind != StepKind::Deliver) {
        return Some(steps);
    }
    if steps.iter().any(|(_, step)| is_about_review(step)) {
        return None;
    }
    while let Some(review) = steps.iter().position(|(_, step)| step.kind == StepKind::Review) {
        steps.remove(review);
        let resume = review + steps[review..].iter().position(|(_, step)| step.kind == StepKind::Resume)?;
        let job = steps[resume].1.job.clone();
        let is_its_start = |(_, step): &Placed| step.kind == StepKind::Start && step.job == job;
        let (_, start) = steps.remove(steps[..review].iter().rposition(is_its_start)?);
        let step = &mut steps[resume - 1].1;
        (step.kind, step.together) = (StepKind::Start, start.together);
        step.faults.splice(..0, start.faults);
        let clicks = step.faults.iter_mut().filter(|fault| fault.at.name == names::DECIDE);
        clicks.for_each(|fault| names::START.clone_into(&mut fault.at.name));
    }
    Some(steps)
}

fn is_about_review(step: &Step) -> bool {
    match step.kind {
        StepKind::Review => step.decision != Some(Choice::Approve) || step.call.is_some() || step.expires_in.is_some(),
        StepKind::Resume => step.again || step.together || step.scanner || step.keep,
        StepKind::Start => step.keep,
        StepKind::Forge | StepKind::Deliver | StepKind::Tamper | StepKind::Deploy => true,
        _ => false,
    }
}

/// The lines of a file, by the steps' new indexes.
fn relined(lines: &BTreeMap<String, usize>, steps: &[Placed]) -> BTreeMap<String, usize> {
    let of_steps = steps.iter().enumerate().flat_map(|(new, (old, _))| {
        lines.iter().filter_map(move |(path, line)| {
            let rest = path.strip_prefix(&format!("step.{old}")).filter(|it| it.is_empty() || it.starts_with('.'))?;
            Some((format!("step.{new}{rest}"), *line))
        })
    });
    lines.clone().into_iter().filter(|(path, _)| !path.starts_with("step.")).chain(of_steps).collect()
}

#[cfg(test)]
mod tests {
    use crate::spec::scenario::{Case, Suite, built_in_workload};
    use crate::support::text;

    fn standard(edit: impl Fn(&mut crate::spec::scenario::Tool)) -> Suite {
        let mut workload = built_in_workload("invoice-reminder").unwrap();
        workload.tools.values_mut().filter(|tool| tool.identity.is_some()).for_each(edit);
        Suite::load("standard", Some(&workload)).unwrap()
    }

    fn steps(suite: &Suite, name: &str) -> String {
        let case: &Case = suite.cases.iter().find(|case| case.matches(name)).expect(name);
        case.validate().unwrap();
        let steps = case.scenario.steps.iter().map(|step| {
            let faults = step.faults.iter().map(|fault| format!("({})", fault.at));
            text::name(step.kind) + &String::from_iter(faults)
        });
        Vec::from_iter(steps).join(" ")
    }

    #[test]
    fn with_no_approval_the_start_does_the_work_and_scenarios_about_reviews_are_named_as_untried() {
        let suite = standard(|tool| tool.gate = "never".to_owned().try_into().unwrap());
        assert_eq!(steps(&suite, "approve"), "start");
        assert_eq!(steps(&suite, "change-during-review"), "change start");
        assert_eq!(steps(&suite, "kill-after-acceptance"), "start(provider.send:after) resume");
        assert_eq!(steps(&suite, "kill-after-acknowledgement"), "start(driver.start:after) resume");
        assert_eq!(steps(&suite, "request-twice"), "start start");
        for name in ["standard/decline", "standard/double-click", "standard/decline-after-change"] {
            assert!(suite.untried.contains(&(name.to_owned(), super::NO_APPROVAL)), "{name}");
        }
    }

    #[test]
    fn with_two_approvals_the_first_is_given_before_the_scenario_begins_its_review() {
        let suite = standard(|tool| tool.approvals = Some(2));
        assert_eq!(steps(&suite, "lost-reply"), "start review resume review resume(provider.send:after)");
        assert_eq!(steps(&suite, "one-approval-twice"), "start review resume resume");
        let case = suite.cases.iter().find(|case| case.name == "lost-reply").unwrap();
        assert!(case.lines["step.1"] == case.lines["step.3"] && case.lines["step.3"] < case.lines["step.4"]);
    }
}
