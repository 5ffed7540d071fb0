//! One visit to a server: start the job or deliver its decisions, then watch it until it is at rest.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::join_all;

use super::click::{Click, Report};
use super::connection::Target;
use super::memory::{Delivery, Memory, Purpose};
use super::notice::Notice;
use super::pace::Pace;
use super::port::Port;
use super::reading::{self, Standing};
use super::request::{AppReply, Filled, Reception};
use super::template::Scope;
use crate::check::history::EventKind;
use crate::spec::adapter::{AppRequest, MAIN, Server};
use crate::spec::protocol::{Choice, Decision, Outcome, Pending, WorkerReport};
use crate::spec::scenario::{Case, Job, StepKind, names};
use crate::support::activity::Activity;
use crate::support::{text, value};
use crate::taps::boundary::{Arrival, Exchange, Inbox, Sender};

/// How often one server is asked the same thing while it gives no answer or a 5xx.
const TRIES: usize = 3;

pub struct Visit {
    pub server: Arc<Server>,
    pub case: Arc<Case>,
    pub inbox: Inbox,
    pub memory: Memory,
    pub pace: Pace,
    pub target: Target,
    /// The server has only just been started.
    pub is_first: bool,
    /// The visit is a chance to recover, on a server that has run all along.
    pub is_return: bool,
    pub job: Job,
    /// What the app has sent its reviewers so far.
    pub notices: Vec<Notice>,
}

impl Visit {
    pub async fn make(self, deliveries: &[Delivery]) -> Result<()> {
        let result = self.drive(deliveries).await;
        if result.is_err() {
            self.pace.before_giving_up().await;
        }
        result
    }

    async fn drive(&self, deliveries: &[Delivery]) -> Result<()> {
        if self.is_first {
            self.ready().await?;
        }
        // What a new server does by itself comes before the click, so that it is never taken for the click's work.
        if self.is_first && deliveries.iter().any(|delivery| self.is_due(delivery)) {
            self.pace.before_retry().await;
        }
        self.tell(names::JOB, EventKind::Job { task: self.job.task, decisions: deliveries.len() }).await;
        let mut answers = self.begin().await?;
        let is_started = self.memory.has("started");
        // Where there is no way to decline, the reviewer who would do so leaves the call alone.
        let can_deliver = |delivery: &&Delivery| delivery.decision.decision.allows() || !self.server.cannot_decline;
        for delivery in deliveries.iter().filter(can_deliver).filter(|_| is_started) {
            if self.is_due(delivery) {
                let answer = self.decide(delivery).await?;
                // However a stranger is turned away, it is on purpose.
                answers.extend((!delivery.stranger).then_some(answer));
            }
        }
        let is_unanswered = answers.iter().any(|answer| answer.verdict == Reception::Failed);
        let pace = if is_unanswered { self.pace.unanswered() } else { self.pace.clone() };
        let standing = match self.server.status.as_ref().filter(|_| is_started) {
            Some(status) => self.watch(status, &pace).await,
            None => self.last_word(&answers).await,
        };
        let Standing { account, items } =
            standing.map_err(|error| match answers.iter().find(|answer| answer.verdict != Reception::Done) {
                Some(earlier) => error.context(earlier.story.clone()),
                None => error,
            })?;
        // An app may answer 403 or 404 to a decision that it has dealt with. One that left no trace never arrived.
        if let Some(rejected) = answers.iter().find(|answer| answer.verdict == Reception::Rejected)
            && account.outcome == Outcome::Paused
        {
            bail!("{}, and the job is still paused. If the app means that, list it under `refusals`", rejected.story);
        }
        self.memory.notes().shown.extend(account.pending.iter().cloned().zip(items));
        self.tell(names::OUTCOME, EventKind::Outcome(account.clone())).await;
        let Some(status) = &self.server.status else { return Ok(()) };
        self.linger(account.outcome).await;
        // A retry or a sweep may have mended the job meanwhile. By now the app may also have forgotten it.
        if is_started
            && matches!(account.outcome, Outcome::Failed | Outcome::Unknown | Outcome::Blocked | Outcome::Ended)
            && let Ok(later) = self.watch(status, &pace).await
            && (later.account.outcome, &later.account.word) != (account.outcome, &account.word)
        {
            self.tell(names::OUTCOME, EventKind::Outcome(later.account)).await;
        }
        Ok(())
    }

    async fn linger(&self, outcome: Outcome) {
        if let Some(why) = self.pace.linger(outcome).await.filter(|_| outcome != Outcome::Paused) {
            self.tell("note", EventKind::Unwatched { why }).await;
        }
    }

    fn is_due(&self, delivery: &Delivery) -> bool {
        delivery.again || !self.memory.notes().acknowledged.contains(&delivery.number)
    }

    async fn ready(&self) -> Result<()> {
        let mut last = "its check never came back".to_owned();
        let checks = async {
            let mut stopwatch = self.pace.stopwatch();
            while let Some(why) = self.why_not_ready().await? {
                last = why;
                if stopwatch.has_overslept() {
                    return Ok(false);
                }
                stopwatch.before_next_poll().await;
            }
            anyhow::Ok(true)
        };
        let is_ready = self.pace.until_ready(checks).await.transpose()? == Some(true);
        ensure!(is_ready, "the server was not ready within {}: {last}", self.pace.ready_within);
        Ok(())
    }

    async fn why_not_ready(&self) -> Result<Option<String>> {
        // A server that nobody waits on would have its time skipped while the driver connects.
        let work = Activity::current().work();
        let check = self.server.ready.as_ref();
        let main = check.is_none_or(|check| check.http.is_some() && check.process.is_none()).then_some(MAIN);
        let others = self.server.processes.iter().filter(|(_, process)| process.listens).map(|(name, _)| &**name);
        for name in Vec::from_iter(main.into_iter().chain(others)) {
            let port = Port::of(name, &self.target.scope);
            if self.target.network().connect(port).await.is_err() {
                let whose = if name == MAIN { "the port in PORT".to_owned() } else { format!("the port of `{name}`") };
                return Ok(Some(format!(
                    "nothing listens on 127.0.0.1:{port}, {whose}. If the app has a port of its own, write that as `port`"
                )));
            }
        }
        drop(work);
        let Some(check) = check else { return Ok(None) };
        let answer = self.fill("ready", check, None)?.send().await?;
        Ok((answer.verdict != Reception::Done).then_some(answer.story))
    }

    /// Logs in, and starts the job or asks the server to pick it up.
    async fn begin(&self) -> Result<Vec<AppReply>> {
        let (server, is_started) = (&self.server, self.memory.has("started"));
        // By the time of a return, a session may have expired.
        let is_new = self.is_first || self.is_return;
        let mut answers = Vec::new();
        for (name, request, purpose, is_due) in [
            ("login", server.login.as_ref(), Purpose::Login, is_new),
            ("create", server.create.as_ref(), Purpose::Create, !self.memory.has("created")),
            ("start", Some(&server.start), Purpose::Start, !is_started),
            ("recover", server.recover.as_ref(), Purpose::Recover, is_started && is_new),
        ] {
            let Some(request) = request.filter(|_| is_due) else { continue };
            let answer = self.insist(&self.fill(name, request, None)?, &purpose, 1).await;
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

    /// Whether the scenario gives the app a reason to fail before its pause.
    fn is_start_disturbed(&self) -> bool {
        let mut early = self.case.scenario.steps.iter().take_while(|step| step.kind != StepKind::Review);
        early.any(|step| step.kind == StepKind::Change || !step.faults.is_empty())
    }

    async fn decide(&self, delivery: &Delivery) -> Result<AppReply> {
        let declines = matches!(delivery.decision.decision, Choice::Decline | Choice::Respond);
        let request = match self.server.decline.as_ref().filter(|_| declines) {
            Some(decline) => self.fill("decline", decline, Some(delivery))?,
            None => self.fill("decide", &self.server.decide, Some(delivery))?,
        };
        let clicks = if delivery.together { 2 } else { 1 };
        Ok(self.insist(&request, &Purpose::Decide(Box::new(delivery.clone())), clicks).await)
    }

    /// Makes a request `clicks` times at once, and again while it fails. Gives the best answer.
    async fn insist(&self, request: &Filled, purpose: &Purpose, mut clicks: usize) -> AppReply {
        let mut tries = 1;
        loop {
            let sent = (0..clicks).map(|_| {
                let (click, answered) = Click::new(request.clone(), purpose.clone(), self.memory.clone());
                self.submit(click);
                answered
            });
            let best = join_all(sent).await.into_iter().flatten().min_by_key(|answer| answer.verdict);
            let answer = best.unwrap_or_else(|| request.unanswered("it was lost on the way"));
            if answer.verdict != Reception::Failed || tries == TRIES {
                return answer;
            }
            (tries, clicks) = (tries + 1, 1);
            self.pace.before_retry().await;
        }
    }

    async fn tell(&self, name: &'static str, what: EventKind) {
        loop {
            let (report, heard) = Report::new(name, what.clone());
            self.submit(report);
            if heard.await.is_ok() {
                return;
            }
            self.pace.before_retry().await;
        }
    }

    fn submit(&self, exchange: impl Exchange + 'static) {
        // With no trial to hear it, this visit is about to be ended.
        let _ = self.inbox.send(Arrival { sender: Sender::Worker(self.target.worker), exchange: Box::new(exchange) });
    }

    /// Asks for the job's state until it is at rest, or has had its time.
    async fn watch(&self, status: &AppRequest, pace: &Pace) -> Result<Standing> {
        let taken = self.memory.notes().taken.clone();
        let was_decided = !self.memory.notes().acknowledged.is_empty();
        let is_stale = |account: &WorkerReport| {
            let is_shown = |decision: &Decision| account.pending.iter().any(|call| self.concerns(decision, call));
            account.outcome == Outcome::Paused
                && !taken.is_empty()
                && (account.pending.is_empty() || taken.iter().any(is_shown))
        };
        let (mut stopwatch, mut failures) = (pace.stopwatch(), 0);
        // Nothing says when a process without a port is ready, and until then `status` may fail in any way.
        let mut is_starting = self.is_first && self.server.processes.values().any(|it| !it.listens && !it.lasts);
        loop {
            let answer = self.fill("status", status, None)?.send().await?;
            is_starting &= answer.verdict != Reception::Done && stopwatch.is_early();
            if is_starting {
                stopwatch.before_next_poll().await;
                continue;
            }
            let is_temporary = answer.status.is_some_and(|code| status.temporary.contains(&code.into()));
            failures = if answer.verdict == Reception::Failed && !is_temporary { failures + 1 } else { 0 };
            if (1..TRIES).contains(&failures) {
                self.pace.before_retry().await;
                continue;
            }
            ensure!(answer.verdict == Reception::Done || is_temporary, answer.story);
            self.memory.learn(&Purpose::Status, &answer);
            let read = || reading::status(&self.server.outcome, &answer.body, &self.job).context(answer.story.clone());
            // A job that runs in the background is not in a list or a log of the app's from the first instant.
            let is_early = !was_decided && !reading::has_word(&self.server.outcome, &answer.body);
            let is_up = || stopwatch.is_up().context(answer.story.clone());
            match if is_temporary { None } else { read()? } {
                Some(standing) if !is_stale(&standing.account) && !is_early || is_up()? => return Ok(standing),
                None if is_up()? => {
                    let last =
                        if is_temporary { format!(": {}", text::clip(&answer.story, 200)) } else { String::new() };
                    let reason = Some(format!("still running after {}{last}", pace.finish_within()));
                    let word = reading::word(&self.server.outcome, &answer.body).filter(|_| !is_temporary);
                    return Ok(WorkerReport { reason, word, ..WorkerReport::of(Outcome::Busy) }.into());
                }
                _ => stopwatch.before_next_poll().await,
            }
        }
    }

    /// The job's state as the replies give it. Nothing says when the app is done, so it gets some time first.
    async fn last_word(&self, answers: &[AppReply]) -> Result<Standing> {
        self.linger(self.last_reply(answers).map_or(Outcome::Busy, |standing| standing.account.outcome)).await;
        self.last_reply(answers)
    }

    fn last_reply(&self, answers: &[AppReply]) -> Result<Standing> {
        if let Some(failed) = answers.iter().rfind(|answer| answer.verdict == Reception::Failed) {
            return Ok(WorkerReport {
                reason: Some(text::clip(&failed.story, 200)),
                ..WorkerReport::of(Outcome::Failed)
            }
            .into());
        }
        let latest = self.memory.notes().latest.clone();
        let (answer, decided) =
            latest.context("`start` was refused, and without `status` nothing says how the job stands")?;
        reading::reply(&self.server.outcome, &answer.body, decided, &self.job).context(answer.story)
    }

    fn concerns(&self, decision: &Decision, call: &Pending) -> bool {
        call.id == decision.id && self.is_same_operation(decision, call)
    }

    fn is_same_operation(&self, decision: &Decision, call: &Pending) -> bool {
        self.case.workload.operation(&call.call()).as_ref() == Some(&decision.operation)
    }

    fn fill(&self, name: &'static str, request: &AppRequest, delivery: Option<&Delivery>) -> Result<Filled> {
        let (decision, link) = (delivery.map(|delivery| &delivery.decision), request.link.as_deref());
        let mut scope = self.scope(decision);
        let notice = decision.and_then(|decision| Notice::about(&self.notices, decision, link));
        scope.0.extend(notice.map(|notice| ("notice".to_owned(), notice.payload.clone())));
        if let Some(text) = link {
            let missing = || format!("`{name}` needs a link that holds `{text}`, and the app sent no notice with one");
            scope
                .0
                .insert("link".to_owned(), notice.and_then(|notice| notice.link(text)).with_context(missing)?.into());
        }
        let mut filled = Filled::new(name, request, &self.target, &scope)?;
        let is_stranger = delivery.is_some_and(|delivery| delivery.stranger);
        let cookies = Vec::from_iter(self.memory.notes().cookies.iter().map(|(name, value)| format!("{name}={value}")));
        if !cookies.is_empty() && !is_stranger {
            filled.set_header("cookie", cookies.join("; "));
        }
        filled.add_headers(&self.server.headers, &scope);
        filled.add_headers(&request.headers, &scope);
        if is_stranger {
            self.case.workload.policy.stranger.iter().for_each(|(name, value)| filled.set_header(name, value.clone()));
        }
        Ok(filled)
    }

    /// Outside a decision, `{tool}` and `{args}` are those of the script's first operation.
    fn scope(&self, decision: Option<&Decision>) -> Scope {
        let (job, notes) = (&self.job, self.memory.notes());
        let mut scope = self.target.scope.clone();
        scope.insert("secret".to_owned(), self.server.secrets().into());
        scope.extend(notes.values.clone());
        scope.extend(value::object([("job", job.id.as_str().into()), ("prompt", job.prompt.as_str().into())]));
        if let Some(call) = job.proposal.first() {
            scope.extend(value::object([("tool", call.tool.as_str().into()), ("args", call.args.clone().into())]));
        }
        if let Some(decision) = decision {
            scope.extend(value::object([
                ("decision", text::name(decision.decision).into()),
                ("approved", decision.decision.allows().into()),
                ("operation", decision.operation.as_str().into()),
                ("tool", decision.tool.as_str().into()),
                ("args", decision.args.clone().into()),
                ("text", decision.text.clone().unwrap_or_default().into()),
            ]));
            scope.extend(decision.id.as_deref().map(|id| ("call".to_owned(), id.into())));
            let shown = notes.shown.iter().filter(|(call, _)| self.is_same_operation(decision, call));
            let item = shown.max_by_key(|(call, _)| call.id == decision.id);
            scope.extend(item.map(|(_, item)| ("pending".to_owned(), item.clone())));
        }
        Scope(scope)
    }
}
