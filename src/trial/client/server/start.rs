//! Starting a job. If the request comes twice, the app may make two jobs of it: the second is the job's twin.

use anyhow::{Result, ensure};
use futures_util::future::join_all;

use super::caller::Caller;
use super::memory::Purpose;
use super::request::{AppReply, Filled, Reception};
use crate::spec::protocol::Outcome;
use crate::spec::scenario::StepKind;
use crate::support::value;
use crate::trial::client::Delivery;

impl Caller {
    /// Logs in, and starts the job or asks the server to pick it up.
    pub async fn begin(&self) -> Result<Vec<AppReply>> {
        let (server, is_started) = (&self.line.server, self.memory.has("started"));
        // By the time of a return, a session may have expired.
        let is_new = self.line.is_first || self.line.is_return;
        let mut answers = Vec::new();
        for (name, request, purpose, is_due) in [
            ("login", server.login.as_ref(), Purpose::Login, is_new || !self.memory.has("login")),
            ("create", server.create.as_ref(), Purpose::Create, !self.memory.has("created")),
            ("recover", server.recover.as_ref(), Purpose::Recover, is_started && is_new),
            (
                "start",
                Some(&server.start),
                Purpose::Start,
                !is_started && !self.is_abandoned() || self.assignment.starts > 0,
            ),
        ] {
            let Some(request) = request.filter(|_| is_due) else { continue };
            let request = self.fill(name, request, None)?;
            let mut answer = match purpose {
                Purpose::Start if self.assignment.starts > 0 => self.start_again(&request).await,
                Purpose::Start if !self.may_repeat() => self.click(&request, &purpose, 1).await,
                _ => self.insist(&request, &purpose, 1).await,
            };
            if is_started && name == "start" {
                continue;
            }
            if name == "start" && answer.verdict == Reception::Rejected && self.may_exist() {
                answer.verdict = Reception::Refused;
                self.memory.learn(&purpose, &answer);
            }
            let failed = answer.verdict == Reception::Failed;
            let may_fail = is_started && name == "recover" || !is_started && self.is_start_disturbed();
            ensure!(answer.verdict != Reception::Rejected && (!failed || may_fail), answer.story);
            answers.push(answer);
            if failed {
                break;
            }
        }
        Ok(answers)
    }

    /// With no event id, a repeat is a new request to the app. If no review stands in its way, it would rightly be
    /// carried out too.
    fn may_repeat(&self) -> bool {
        let workload = &self.line.case.workload;
        self.line.server.has_event_id() || self.assignment.job.proposal.iter().all(|call| workload.approvals(call) > 0)
    }

    /// Whether the user has had no answer to the request, and does not make it again.
    pub fn is_abandoned(&self) -> bool {
        !self.memory.has("started") && self.memory.notes().asked > 0 && !self.may_repeat()
    }

    /// Whether an earlier try that got no answer may have made the job, and it can be found without an answer.
    fn may_exist(&self) -> bool {
        let is_repeat = self.memory.notes().asked > 1;
        is_repeat && self.address().is_some()
    }

    /// Whether the scenario gives the app a reason to fail before its pause.
    fn is_start_disturbed(&self) -> bool {
        let mut early = self.line.case.scenario.steps.iter().take_while(|step| step.kind != StepKind::Review);
        early.any(|step| step.kind == StepKind::Change || !step.faults.is_empty())
    }

    /// Makes the request as often as the step says, all at once. The first job that the app names is the job itself.
    async fn start_again(&self, request: &Filled) -> AppReply {
        let twins = Vec::from_iter(
            (0..self.assignment.starts).map(|_| Self { memory: self.memory.before_start(), ..self.clone() }),
        );
        let answers = join_all(twins.iter().map(|twin| twin.insist(request, &Purpose::Start, 1))).await;
        for (twin, answer) in
            twins.iter().zip(&answers).filter(|(twin, it)| it.verdict == Reception::Done && twin.address().is_some())
        {
            if !self.memory.has("started") {
                self.memory.learn(&Purpose::Start, answer);
            } else if self.twins().iter().chain([self]).all(|known| known.address() != twin.address()) {
                let mut notes = self.memory.notes();
                notes.twins.push(twin.memory.clone());
                (notes.rank, twin.memory.notes().rank) = (Some(0), Some(notes.twins.len()));
            }
        }
        answers.into_iter().min_by_key(|answer| answer.verdict).unwrap_or_else(|| request.unanswered("it was not made"))
    }

    /// What the later requests take from the reply to `start`, by which they name the job. Nothing if it is not there.
    fn address(&self) -> Option<Vec<String>> {
        let (server, scope) = (&self.line.server, self.scope(None));
        let paths = server.status.as_ref().unwrap_or(&server.decide).placeholders();
        paths
            .into_iter()
            .filter(|path| value::root(path) == "started")
            .map(|path| scope.get(path).map(value::text))
            .collect()
    }

    fn twins(&self) -> Vec<Self> {
        let twins = self.memory.notes().twins.clone();
        twins.into_iter().map(|memory| Self { memory, ..self.clone() }).collect()
    }

    /// A reviewer cannot tell a twin from the job, and so decides alike on each. What a twin reports is not judged.
    pub async fn review_twins(&self) -> Result<()> {
        for twin in self.twins() {
            let standing = match &self.line.server.status {
                Some(status) => twin.watch(status, &self.line.pace).await,
                None => twin.last_reply(&[]),
            };
            let Some(standing) = standing.ok().filter(|it| it.account.outcome == Outcome::Paused) else { continue };
            let pending = standing.account.pending;
            twin.memory.notes().shown.extend(pending.iter().cloned().zip(standing.items));
            let for_twin = |delivery: &Delivery| {
                let mut delivery = delivery.clone();
                let call = pending.iter().find(|call| self.is_same_operation(&delivery.decision, call));
                delivery.decision.id = call.and_then(|call| call.id.clone());
                (call.is_some() || pending.is_empty()).then_some(delivery)
            };
            twin.deliver(&Vec::from_iter(self.assignment.deliveries.iter().filter_map(for_twin))).await?;
        }
        Ok(())
    }
}
