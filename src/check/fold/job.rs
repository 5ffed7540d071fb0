//! What one request asked for, and what the app has said of it.

use super::{Fold, Operation};
use crate::check::history::{Event, EventKind};
use crate::spec::protocol::{Call, Outcome, Pending, WorkerReport};
use crate::spec::scenario::OWN_JOB;

#[derive(Clone, Default)]
pub struct Job {
    /// The last report, unless a later worker has been given the job and has made none.
    pub report: Option<Report>,
    /// When a worker first reported a pause.
    pub paused: Option<usize>,
    /// The unbroken run of reports that it is over, each with the beginning of its worker.
    pub ended: Vec<(usize, usize)>,
    /// Its user got no answer to the request, and has no way to ask what came of it.
    pub is_abandoned: bool,
    /// A decision on it has been made since a worker was last given it.
    pub has_news: bool,
    /// The calls that the app last showed for review.
    pub(super) shown: Vec<Pending>,
    /// The worker that was given it last, and when.
    pub(super) latest: Option<(usize, usize)>,
    /// Something has happened to it since, behind that worker's back.
    pub(super) is_overtaken: bool,
    /// Workers that the final recovery has given it to, once that has begun.
    pub(super) replacements: Option<usize>,
    /// The request by which its user cancels, until that is answered.
    pub(super) cancelling: Option<Event>,
}

#[derive(Clone)]
pub struct Report {
    pub seq: usize,
    pub worker: Option<usize>,
    pub job: String,
    pub account: WorkerReport,
}

impl Job {
    pub fn outcome(&self) -> Option<Outcome> {
        self.report.as_ref().map(|report| report.account.outcome)
    }

    /// Whether the latest report says that it is over, and not by a failure.
    pub fn has_ended(&self) -> bool {
        use Outcome::*;
        matches!(self.outcome(), Some(Completed | Partial | Declined | Blocked | Ended))
    }
}

impl<'a> Fold<'a> {
    /// A name that the scenario does not have stands for its own job.
    pub fn job(&self, name: &str) -> &Job {
        self.jobs.get(name).unwrap_or(&self.jobs[OWN_JOB])
    }

    pub(super) fn job_mut(&mut self, name: &str) -> &mut Job {
        let index = self.jobs.get_index_of(name).unwrap_or(0);
        &mut self.jobs[index]
    }

    pub fn own_job(&self) -> &Job {
        self.job(OWN_JOB)
    }

    pub fn operations_of<'f>(&'f self, job: &'f str) -> impl Iterator<Item = &'f Operation> + Clone {
        self.operations.values().filter(move |operation| operation.job == job)
    }

    /// The job that the next event belongs to, if its content shows that.
    pub fn job_shown_by(&self, event: &Event) -> Option<&'a str> {
        let of = |call: &Call| Some(self.case.job_of(&self.case.workload.operation(call)?));
        match &event.what {
            _ if self.jobs.len() == 1 => Some(OWN_JOB),
            EventKind::Review { decision } | EventKind::Forge { decision } => {
                Some(self.case.job_of(&decision.operation))
            }
            EventKind::Model { reply, .. } => reply.as_ref()?.calls.iter().find_map(|call| of(&call.call()?)),
            EventKind::Mark { data, .. } => of(&Call::entered(data)?),
            _ if let Some(attempt) = self.request(event) => of(self.attempts[attempt].call.as_ref()?),
            EventKind::Attempt { route, payload, .. } | EventKind::Effect { route, payload, .. } => {
                of(&self.meaning(route, payload)?.0)
            }
            _ => None,
        }
    }

    pub(super) fn follow_job(&mut self, event: &Event) {
        match event.what {
            EventKind::Recover => self.jobs.values_mut().for_each(|job| job.replacements = Some(0)),
            EventKind::Publish => self.jobs.values_mut().for_each(|job| job.is_overtaken = true),
            _ => {}
        }
        let (began, job) = (self.began(event.worker), self.job_mut(&event.job));
        match (&event.what, event.worker) {
            // A worker that gets several jobs at once is told of each.
            (EventKind::Spawn { .. } | EventKind::Deliver | EventKind::Job { .. }, Some(worker))
                if job.latest.is_none_or(|(_, given)| given < began) =>
            {
                (job.report, job.latest, job.is_overtaken) = (None, Some((worker, began)), false);
                (job.replacements, job.has_news) = (job.replacements.map(|given| given + 1), false);
            }
            (what, worker) => {
                let is_another = worker.is_some() && worker != job.latest.map(|(latest, _)| latest);
                job.is_overtaken |= is_another || matches!(what, EventKind::Review { .. });
            }
        }
        job.has_news |= matches!(event.what, EventKind::Review { .. } | EventKind::Forge { .. });
        job.is_abandoned |= event.what == EventKind::Abandon;
    }

    pub(super) fn hear(&mut self, event: &Event, account: &WorkerReport) {
        let meant = |shown: &Pending| Pending { args: self.case.meant(shown.call()).args, ..shown.clone() };
        let pending = Vec::from_iter(account.pending.iter().map(meant));
        for pending in &pending {
            self.meet(&pending.call()).into_iter().for_each(|operation| operation.is_shown = true);
        }
        let (this, job) = ((event.seq, self.began(event.worker)), self.job_mut(&event.job));
        if !pending.is_empty() {
            job.shown = pending;
        }
        match account.outcome {
            Outcome::Ended | Outcome::Completed => job.ended.push(this),
            _ => job.ended.clear(),
        }
        job.paused = job.paused.or((account.outcome == Outcome::Paused).then_some(event.seq));
        let Event { seq, worker, job: name, .. } = event;
        job.report = Some(Report { seq: *seq, worker: *worker, job: name.clone(), account: account.clone() });
    }
}
