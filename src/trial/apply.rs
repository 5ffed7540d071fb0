//! What the world does for each request.

use anyhow::anyhow;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::boundary::Exchange;
use super::worker::State;
use super::{Flow, Stop, Trial};
use crate::history::What;
use crate::protocol::Outcome;
use crate::scenario::names;
use crate::value::{self, Object};
use crate::wire::Api;
use crate::world::{Ask, ProviderCall, Reply};

impl Trial<'_> {
    pub(super) async fn apply(&mut self, exchange: &Exchange) -> Flow<Reply> {
        let ok = |body: Value| Reply::json(200, &body);
        let worker = &mut self.workers[exchange.worker];
        let (reply, what) = match &exchange.ask {
            Ask::Clock => return Ok(ok(json!({"now": self.now}))),
            Ask::Abort(message) => {
                let message =
                    format!("worker {} cannot run: {}", exchange.worker + 1, crate::text::clip(message, 4_000));
                self.log.trouble(None, message);
                return Err(Stop::Recorded);
            }
            Ask::Job => {
                let what = What::Job { task: worker.job.task, decisions: worker.job.decisions.len() };
                (Reply::new(200, "application/json", serde_json::to_vec(&worker.job)?), what)
            }
            Ask::Outcome(account) => {
                let wait = worker.keep && account.outcome == Outcome::Paused;
                if wait && worker.state == State::Running {
                    worker.state = State::Waiting;
                }
                worker.account = Some(account.clone());
                (ok(json!({"wait": wait})), What::Outcome(account.clone()))
            }
            Ask::Mark { name, data } => (ok(json!({})), What::Mark { name: name.clone(), data: data.clone() }),
            Ask::Get { record } => {
                let found = self.records.get(record)?;
                (ok(json!(found)), What::Read { records: value::object([(record, found.value)]) })
            }
            Ask::List { table } => {
                let found = self.records.list(table)?;
                let by_id: Object = found.iter().map(|(id, record)| (id.clone(), json!(record))).collect();
                let records = found.into_iter().map(|(id, record)| (format!("{table}/{id}"), record.value)).collect();
                (ok(json!({"records": by_id})), What::Read { records })
            }
            Ask::Put { record, value, revision } => {
                let applied = self.records.put(record, value, *revision)?;
                let reply = Reply::json(if applied { 200 } else { 409 }, &json!(self.records.get(record)?));
                (reply, What::Write { record: record.clone(), value: value.clone(), applied })
            }
            Ask::Model { api, body } => return self.ask_model(exchange, *api, body).await,
            Ask::Statement => {
                (self.provider.statement(), What::Query { route: names::STATEMENT.to_owned(), payload: json!({}) })
            }
            Ask::Provider(call) => {
                let in_flight = self.is_in_flight(call);
                match self.provider.apply(call, &self.records, self.now, in_flight)? {
                    (reply, Some(effect)) => (reply, effect),
                    (reply, None) => return Ok(reply),
                }
            }
        };
        self.note(exchange, what);
        Ok(reply)
    }

    /// A live model's failure ends the trial before the worker hears of it, so nothing that follows
    /// from it can be held against the worker. Nor can the time that it takes.
    async fn ask_model(&mut self, exchange: &Exchange, api: Api, body: &Value) -> Flow<Reply> {
        let asked = Instant::now();
        let (reply, what) = self.model.answer(api, body).await;
        let waited = asked.elapsed();
        for worker in &mut self.workers {
            worker.since += waited;
            worker.first_request = worker.first_request.map(|first| first + waited);
        }
        self.note(exchange, what);
        reply.map_err(|why| Stop::Trouble(anyhow!(why)))
    }

    /// Whether a request under the same key is applied and still waits for its answer. One that will
    /// never get an answer is finished, as far as the provider knows.
    fn is_in_flight(&self, call: &ProviderCall) -> bool {
        let mut waiting = self.workers.iter().flat_map(|worker| {
            let delayed = worker.held.iter().filter(|(until, _)| until.is_some());
            worker.queue.iter().chain(delayed.map(|(_, exchange)| exchange))
        });
        waiting.any(|exchange| {
            matches!(&exchange.ask, Ask::Provider(other) if (&other.route, &other.key) == (&call.route, &call.key))
                && exchange.reply.is_some()
        })
    }
}
