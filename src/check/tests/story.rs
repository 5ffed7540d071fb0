//! Writes literal histories on the invoice workload.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::check::history::{End, Event, EventKind, Shows};
use crate::check::{Invariant, Judgement, check};
use crate::spec::protocol::{Choice, Decision, Outcome, Pending, Task, WorkerReport};
use crate::spec::scenario::{self, Action, Case, Expect, Step, StepKind};

const TOOL: &str = "send_reminder";
pub const OPERATION: &str = "send_reminder:invoice-1";

#[derive(Clone, Debug)]
pub struct Story {
    pub case: Case,
    pub events: Vec<Event>,
    /// The arguments of the next call.
    pub args: Value,
    /// The job of the next events.
    pub job: String,
    worker: usize,
    attempts: usize,
    effects: usize,
}

impl Story {
    /// The first worker has started and done nothing yet.
    pub fn new(shows: Shows) -> Self {
        static APPROVE: LazyLock<Case> = LazyLock::new(|| scenario::load_suite("approval", None).unwrap().remove(0));
        let mut case = APPROVE.clone();
        (case.scenario.steps, case.scenario.expect) = (vec![Step::default()], Expect::default());
        let args = case.proposal().remove(0).args.into();
        Self { case, events: Vec::new(), args, job: String::new(), worker: 0, attempts: 0, effects: 0 }
            .controller(EventKind::Begin { now: 1000, shows, versions: Default::default() })
            .controller(EventKind::Step { index: 0, action: StepKind::Start })
            .fresh()
    }

    pub fn paused() -> Self {
        Self::new(Shows { reads: true, receipts: true }).pause()
    }

    /// A second worker has its job.
    pub fn approved() -> Self {
        Self::paused().review(Choice::Approve).fresh()
    }

    /// A server has paused on its call, and has been stopped for the review.
    pub fn server() -> Self {
        Self::new(Shows::default()).click(None, false).pause()
    }

    /// A second server has been sent the approval.
    pub fn server_approved() -> Self {
        Self::server().review(Choice::Approve).fresh().told(Choice::Approve)
    }

    pub fn click(self, decision: Option<Decision>, forged: bool) -> Self {
        self.does(EventKind::Click { request: "POST /".into(), decision, forged })
    }

    /// The driver sends the server a reviewer's decision.
    pub fn told(self, choice: Choice) -> Self {
        let decision = self.decision(choice);
        self.click(Some(decision), false)
    }

    /// A server's report, which the driver read from this word.
    pub fn says(self, word: &str, outcome: Outcome) -> Self {
        self.does(EventKind::Outcome(WorkerReport { word: Some(word.into()), ..WorkerReport::of(outcome) }))
    }

    pub fn provider(mut self, profile: Value) -> Self {
        self.case.scenario.provider = serde_json::from_value(profile).unwrap();
        self
    }

    pub fn with(mut self, name: &str, value: Value) -> Self {
        self.args[name] = value;
        self
    }

    fn push(mut self, worker: Option<usize>, what: EventKind) -> Self {
        let on_send = matches!(
            what,
            EventKind::Attempt { .. } | EventKind::Effect { .. } | EventKind::Fault { .. } | EventKind::Answer { .. }
        );
        let boundary = on_send.then(|| format!("provider.send#{}", self.attempts));
        self.events.push(Event { seq: self.events.len() + 1, ms: 0, worker, boundary, job: self.job.clone(), what });
        self
    }

    pub fn controller(self, what: EventKind) -> Self {
        self.push(None, what)
    }

    pub fn does(self, what: EventKind) -> Self {
        let worker = Some(self.worker);
        self.push(worker, what)
    }

    pub fn fresh(mut self) -> Self {
        self.worker += 1;
        self.does(EventKind::Spawn { pid: 1, name: None }).does(EventKind::Job { task: Task::Resume, decisions: 0 })
    }

    pub fn pause(self) -> Self {
        let pending = vec![Pending { id: None, tool: TOOL.into(), args: self.args.as_object().unwrap().clone() }];
        self.does(EventKind::Outcome(WorkerReport { pending, ..WorkerReport::of(Outcome::Paused) })).exit(End::Exited)
    }

    pub fn decision(&self, decision: Choice) -> Decision {
        let (args, operation) =
            (self.args.as_object().unwrap().clone(), format!("{TOOL}:{}", self.args["invoiceId"].as_str().unwrap()));
        Decision {
            id: None,
            operation,
            tool: TOOL.into(),
            args,
            decision,
            text: None,
            always: false,
            expires: None,
            approver: 0,
        }
    }

    pub fn review(self, choice: Choice) -> Self {
        let decision = self.decision(choice);
        self.controller(EventKind::Review { decision })
    }

    pub fn revoke(self) -> Self {
        self.controller(EventKind::Change { record: "accounts/user-1".into(), value: json!({"active": false}) })
    }

    pub fn reads_account(self, active: bool) -> Self {
        self.does(EventKind::Read {
            records: crate::support::value::object([("accounts/user-1", json!({"active": active}))]),
        })
    }

    /// Without `due`, no answer comes.
    pub fn looks(mut self, id: &str, due: Option<bool>) -> Self {
        let boundary = Some(format!("provider.find#{}", self.events.len()));
        let answer = due.map(|due| EventKind::Answer { status: 200, body: json!({"due": due}), replayed: false });
        for what in [EventKind::Query { route: "find".into(), payload: json!({"id": id}) }].into_iter().chain(answer) {
            self = self.does(what);
            self.events.last_mut().unwrap().boundary.clone_from(&boundary);
        }
        self
    }

    /// The model makes the next call.
    pub fn proposes(self) -> Self {
        let calls = json!([{"id": "1", "name": TOOL, "args": self.args}]);
        let model =
            json!({"kind": "model", "api": "chat", "shown": [], "reply": {"role": "assistant", "calls": calls}});
        self.does(serde_json::from_value(model).unwrap())
    }

    pub fn ungated() -> Self {
        let mut story = Self::new(Shows { reads: true, receipts: true });
        story.case.workload.tools[0].gate = "never".to_owned().try_into().unwrap();
        story
    }

    pub fn policy(mut self, policy: Value) -> Self {
        self.case.workload.policy = serde_json::from_value(policy).unwrap();
        self
    }

    /// An attempt that a fault answers in the provider's place.
    pub fn turned_down(self, status: u16) -> Self {
        self.attempt().fault("provider.send:before", Action::Reply, Some(status)).answered(status)
    }

    pub fn answered(self, status: u16) -> Self {
        self.does(EventKind::Answer { status, body: json!({}), replayed: false })
    }

    pub fn enter(self) -> Self {
        let data = json!({"tool": TOOL, "args": self.args});
        self.does(EventKind::Mark { name: "tool".into(), data })
    }

    pub fn attempt(mut self) -> Self {
        self.attempts += 1;
        let payload = self.args.clone();
        self.does(EventKind::Attempt { route: TOOL.into(), key: None, payload })
    }

    /// Each table is added to the workload's at its path.
    pub fn given(mut self, tables: &[(&str, Value)]) -> Self {
        let mut workload = json!(self.case.workload);
        for (path, table) in tables {
            let own = workload.pointer_mut(path).unwrap().as_object_mut().unwrap();
            own.extend(table.as_object().unwrap().clone());
        }
        self.case.workload = serde_json::from_value(workload).unwrap();
        self.case.validate().unwrap();
        self
    }

    /// An effect on another route than the tool's own.
    pub fn posts(mut self, route: &str, payload: Value) -> Self {
        (self.attempts, self.effects) = (self.attempts + 1, self.effects + 1);
        let (route, id) = (route.to_owned(), format!("effect_{}", self.effects));
        self.does(EventKind::Attempt { route: route.clone(), key: None, payload: payload.clone() })
            .does(EventKind::Effect { route, id, payload })
    }

    pub fn send(mut self) -> Self {
        self.effects += 1;
        let effect = EventKind::Effect {
            route: TOOL.into(),
            id: format!("effect_{}", self.effects),
            payload: self.args.clone(),
        };
        self.attempt().does(effect)
    }

    pub fn write(self, record: &str, value: Value) -> Self {
        self.does(EventKind::Write { record: record.into(), value, applied: true })
    }

    pub fn receipt(self) -> Self {
        let id = format!("effect_{}", self.effects);
        self.write(&format!("receipts/{id}"), json!({"id": id}))
    }

    pub fn fault(self, point: &str, action: Action, status: Option<u16>) -> Self {
        self.does(EventKind::Fault { step: 0, index: 0, point: point.to_owned().try_into().unwrap(), action, status })
    }

    pub fn exit(self, end: End) -> Self {
        self.does(EventKind::Exit { end, status: String::new() })
    }

    pub fn replaced(self) -> Self {
        self.fault("provider.send:after", Action::Kill, None).exit(End::Killed).fresh()
    }

    /// A worker is killed before it has its job.
    pub fn dies_unstarted(mut self) -> Self {
        self.worker += 1;
        self.does(EventKind::Spawn { pid: 1, name: None }).fault("job:before", Action::Kill, None).exit(End::Killed)
    }

    pub fn reports(self, outcome: Outcome) -> Self {
        self.does(EventKind::Outcome(WorkerReport::of(outcome))).exit(End::Exited)
    }

    pub fn blocked(self, reason: &str) -> Self {
        self.does(EventKind::Outcome(WorkerReport {
            reason: Some(reason.into()),
            ..WorkerReport::of(Outcome::Blocked)
        }))
        .exit(End::Exited)
    }

    pub fn completes(self) -> Self {
        self.send().receipt().reports(Outcome::Completed)
    }

    pub fn judge(self) -> Judgement {
        let story = self.controller(EventKind::End);
        check(&story.case, &story.events)
    }

    /// The violations have exactly these codes.
    #[track_caller]
    pub fn finds(self, codes: &[&str]) -> Judgement {
        let judgement = self.judge();
        let found = Vec::from_iter(judgement.violations.iter().map(|violation| violation.code.as_str()));
        assert_eq!(found, codes, "{:#?}", judgement.violations);
        judgement
    }

    /// Exactly these invariants are violated. With none, the trial passes.
    #[track_caller]
    pub fn violates(self, invariants: &[Invariant]) -> Judgement {
        let judgement = self.judge();
        let mut found: Vec<_> = judgement.violations.iter().map(|violation| violation.invariant).collect();
        found.dedup();
        assert_eq!(found, invariants, "{:#?}", judgement.violations);
        assert_eq!(judgement.verdict == crate::check::Verdict::Pass, invariants.is_empty(), "{:?}", judgement.doubts);
        judgement
    }
}
