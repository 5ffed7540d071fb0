//! An HTTP request to the world: the worker protocol, the records, the model or the provider.

use anyhow::{Result, anyhow, bail};
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::exchange::{Applied, Context, Ending, Exchange, Wait};
use super::refusal::turn_away;
use crate::check::history::EventKind;
use crate::spec::protocol::Outcome;
use crate::spec::scenario::{Action, Canned, Fault, Workload, names};
use crate::support::text;
use crate::support::value::{self, Object};
use crate::world::{Answer, Ask, Incoming, Reply, Thought};

pub struct HttpExchange {
    ask: Ask,
    names: Vec<String>,
    /// There is one once the request is applied.
    reply: Option<Reply>,
    answer: Option<oneshot::Sender<Answer>>,
    thought: Option<Thought>,
}

/// `sender` is the worker that the request is from, if that is known. A request that is turned away
/// has been answered, and the error holds its events.
pub fn admit(
    (request, answer): Incoming,
    sender: Option<usize>,
    workload: &Workload,
) -> Result<(usize, HttpExchange), Vec<EventKind>> {
    match (sender, Ask::read(&request, workload)) {
        (Some(worker), Ok(ask)) => Ok((
            worker,
            HttpExchange { names: ask.names(workload), ask, reply: None, answer: Some(answer), thought: None },
        )),
        (sender, read) => {
            let (reply, events) = turn_away(sender, &request, read, workload);
            let _ = answer.send(Answer::Whole(reply));
            Err(events)
        }
    }
}

impl Exchange for HttpExchange {
    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn service(&self) -> Option<String> {
        match &self.ask {
            Ask::Model(call) => Some(format!("{:?} {}", call.endpoint, call.body["model"])),
            _ => None,
        }
    }

    fn key(&self) -> Option<(&str, &str)> {
        let Ask::Provider(call) = &self.ask else { return None };
        Some((&call.route, call.key.as_ref()?))
    }

    fn arrive(&mut self, context: &mut Context<'_, '_>) {
        if let Ask::Provider(call) = &mut self.ask {
            let mut actions = context.faults.iter().map(|fault| fault.action);
            call.fate = actions.find(|action| matches!(action, Action::Fail | Action::Succeed));
            context.events.push(context.world.provider.received(call, &context.world.records));
        }
    }

    fn apply(&mut self, context: &mut Context<'_, '_>) -> Result<Applied> {
        let ok = |body: Value| Reply::json(200, &body);
        let (world, job) = (&mut *context.world, context.job);
        let (reply, what) = match &self.ask {
            Ask::Clock => (ok(json!({"now": world.now})), None),
            Ask::Abort(message) => bail!("worker {} cannot run: {}", context.worker + 1, text::clip(message, 4_000)),
            Ask::Job => {
                let what = EventKind::Job { task: job.task, decisions: job.decisions.len() };
                (Reply::new(200, "application/json", serde_json::to_vec(job)?), Some(what))
            }
            Ask::Outcome(account) => {
                let wait = context.kept && account.outcome == Outcome::Paused;
                (ok(json!({"wait": wait})), Some(EventKind::Outcome(account.clone())))
            }
            Ask::Mark { name, data } => {
                (ok(json!({})), Some(EventKind::Mark { name: name.clone(), data: data.clone() }))
            }
            Ask::Get { record } => {
                let found = world.records.get(record)?;
                (ok(json!(found)), Some(EventKind::Read { records: value::object([(record, found.value)]) }))
            }
            Ask::List { table } => {
                let found = world.records.list(table)?;
                let by_id: Object = found.iter().map(|(id, record)| (id.clone(), json!(record))).collect();
                let records = found.into_iter().map(|(id, record)| (format!("{table}/{id}"), record.value)).collect();
                (ok(json!({"records": by_id})), Some(EventKind::Read { records }))
            }
            Ask::Put { record, value, revision } => {
                let applied = world.records.put(record, value, *revision)?;
                let reply = Reply::json(if applied { 200 } else { 409 }, &json!(world.records.get(record)?));
                (reply, Some(EventKind::Write { record: record.clone(), value: value.clone(), applied }))
            }
            Ask::Model(call) => {
                let Some(thought) = self.thought.take() else {
                    let repeats = context.faults.iter().any(|fault| fault.action == Action::Repeat);
                    self.thought = Some(world.model.ask(call.clone(), repeats));
                    return Ok(Applied::Later(Wait::OnWorld));
                };
                let (reply, events) = thought.result()?;
                context.events.extend(events);
                // A live model's failure ends the trial before the worker hears of it, so nothing that
                // follows from it can be held against the worker.
                (reply.map_err(|why| anyhow!(why))?, None)
            }
            Ask::Statement => {
                let what = EventKind::Query { route: names::STATEMENT.to_owned(), payload: json!({}) };
                (world.provider.statement(), Some(what))
            }
            Ask::Provider(call) => {
                let (reply, events) = world.provider.apply(call, &world.records, world.now, context.key_in_flight)?;
                context.events.extend(events);
                (reply, None)
            }
        };
        context.events.extend(what);
        self.reply = Some(reply);
        Ok(Applied::Done)
    }

    fn wait(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if let Some(thought) = &mut self.thought {
                thought.finish().await;
            }
        })
    }

    fn end(&mut self, ending: Ending<'_>, context: &mut Context<'_, '_>) -> Result<()> {
        let answer = match ending {
            Ending::Death => return Ok(()),
            Ending::Close => None,
            Ending::Cut => self.reply.take().map(Answer::Cut),
            Ending::Answer => self.reply.take().map(Answer::Whole),
            Ending::Replace(fault) => Some(Answer::Whole(self.substitute(fault, context)?)),
        };
        let Some((sender, answer)) = self.answer.take().zip(answer) else { return Ok(()) };
        if let (Ask::Provider(_) | Ask::Statement, Answer::Whole(reply)) = (&self.ask, &answer) {
            let body = value::parse(&reply.body).unwrap_or_else(|_| String::from_utf8_lossy(&reply.body).into());
            context.events.push(EventKind::Answer { status: reply.status, body, replayed: reply.replayed });
        }
        // A client that has given up is its own affair.
        let _ = sender.send(answer);
        Ok(())
    }
}

impl HttpExchange {
    fn substitute(&self, fault: &Fault, context: &mut Context<'_, '_>) -> Result<Reply> {
        let status = fault.status.unwrap_or(500);
        let reason = hyper::StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
        let reason = reason.unwrap_or("error");
        let route = if let Ask::Provider(call) = &self.ask { Some(context.world.provider.route(call)) } else { None };
        let body = fault.body.clone().or_else(|| route?.error(status, reason));
        let mut canned = body.map_or_else(|| Canned::error(status, reason), |body| Canned { status, body });
        if let Ask::Provider(call) = &self.ask {
            canned = context.world.provider.route(call).refusal_for(status).cloned().unwrap_or(canned);
            context.world.provider.keys().store_error(call, self.reply.as_ref(), &canned, context.world.now)?;
        }
        let mut reply = match &canned.body {
            Value::String(text) => Reply::new(canned.status, "text/plain", text.clone()),
            _ => Reply::from(&canned),
        };
        reply.headers.retain(|(name, _)| !fault.headers.keys().any(|own| own.eq_ignore_ascii_case(name)));
        reply.headers.extend(fault.headers.clone());
        Ok(reply)
    }
}
