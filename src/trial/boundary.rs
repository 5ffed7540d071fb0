//! A request's way through the world: received, `before`, applied, `after`, answered. A fault can
//! strike at either edge.

use anyhow::anyhow;
use hyper::Method;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::worker::State;
use super::{Flow, Stop, Trial};
use crate::history::{End, What};
use crate::scenario::{Action, Canned, Edge, Fault};
use crate::world::{Answer, Ask, Incoming, Refusal, Reply, Request};
use crate::{limits, text, value};

pub struct Exchange {
    pub worker: usize,
    pub ask: Ask,
    /// Each name that the boundary answers to, with this request's count. Empty until it has arrived.
    names: Vec<(String, u32)>,
    /// There is one once the request is applied.
    pub reply: Option<Reply>,
    /// The worker's faults that have struck this request.
    struck: Vec<usize>,
    answer: Option<oneshot::Sender<Answer>>,
}

impl Trial<'_> {
    pub(super) async fn receive(&mut self, (request, answer): Incoming) -> Flow {
        if self.log.events.len() >= limits::EVENTS {
            return Err(anyhow!("more events than the limit of {}", limits::EVENTS).into());
        }
        let token = request.token();
        let sender = self.workers.iter().position(|worker| Some(&worker.token) == token.as_ref());
        let (worker, ask) = match (sender, Ask::read(&request, &self.case.workload)) {
            (Some(worker), Ok(ask)) => (worker, ask),
            (sender, read) => return self.refuse(sender, &request, read, answer),
        };
        self.bytes_received += request.body.as_ref().map_or(0, |body| body.len());
        if self.bytes_received > limits::TRIAL_BODIES {
            return Err(anyhow!("more bytes in requests than the limit of {} MiB", limits::TRIAL_BODIES >> 20).into());
        }
        let exchange =
            Exchange { worker, ask, names: Vec::new(), reply: None, struck: Vec::new(), answer: Some(answer) };
        let sender = &mut self.workers[worker];
        sender.first_request.get_or_insert_with(Instant::now);
        match sender.state {
            _ if sender.drained => {
                let message = format!("a process of worker {} made a request after the worker had ended", worker + 1);
                return Err(anyhow!(message).into());
            }
            State::Parked | State::Dying(_) => sender.queue.push_back(exchange),
            State::Waiting if matches!(exchange.ask, Ask::Job) => sender.queue.push_back(exchange),
            State::Gone(End::Killed | End::TimedOut) => {
                sender.queue.push_back(exchange);
                self.discard_held(worker);
            }
            _ => self.go_on_with(exchange).await?,
        }
        Ok(())
    }

    fn refuse(
        &mut self,
        sender: Option<usize>,
        request: &Request,
        read: Result<Ask, Refusal>,
        answer: oneshot::Sender<Answer>,
    ) -> Flow {
        let (method, path) = (request.method.to_string(), text::clip(request.uri.path(), 200));
        let who = sender.map_or_else(|| "a request".to_owned(), |worker| format!("worker {}", worker + 1));
        // A request that the world turns away could have been a send, so it must not end in a pass.
        let (status, why, spoils) = match read {
            _ if sender.is_none() => {
                let sends = matches!(&read, Ok(Ask::Provider(call)) if self.case.workload.routes[&call.route].effect);
                (401, "it has no token of this trial: send KILLPOINT_TOKEN as the API key".to_owned(), sends)
            }
            Err(Refusal::Nonsense(why)) => (if request.body.is_some() { 400 } else { 413 }, why, true),
            _ => {
                let reads = [Method::GET, Method::HEAD, Method::OPTIONS].contains(&request.method);
                (404, "the world has no such route: declare it in the workload".to_owned(), !reads)
            }
        };
        let message = format!("{method} {path} from {who} was refused: {}", text::clip(&why, 400));
        let _ = answer.send(Answer::Whole(Reply::error(status, &message)));
        self.log.push(sender, None, What::Stray { method, path, status });
        if spoils {
            self.log.trouble(None, message);
        }
        Ok(())
    }

    /// Takes a request on from wherever it stands: not yet arrived, or held at an edge.
    pub(super) async fn go_on_with(&mut self, mut exchange: Exchange) -> Flow {
        if exchange.names.is_empty() {
            self.arrive(&mut exchange);
        } else {
            self.note(&exchange, What::Release);
        }
        loop {
            let Some(fault) = self.next_fault(&mut exchange) else {
                match exchange.reply.take() {
                    Some(reply) => {
                        self.answer(exchange, reply);
                        return Ok(());
                    }
                    None => exchange.reply = Some(self.apply(&exchange).await?),
                }
                continue;
            };
            let worker = &mut self.workers[exchange.worker];
            worker.denied |= matches!(fault.action, Action::Drop | Action::Hang | Action::Reply | Action::Cut);
            match fault.action {
                Action::Change => {
                    self.change_under_a_request(&fault).await?;
                    continue;
                }
                Action::Land => {
                    self.land(true).await?;
                    continue;
                }
                // The connection stays open until the worker is dead, so it sees nothing of the kill.
                Action::Kill => {
                    worker.end(End::Killed);
                    if fault.late { self.late.push(exchange) } else { worker.held.push((None, exchange)) }
                }
                Action::Park => {
                    worker.state = State::Parked;
                    worker.queue.push_front(exchange);
                }
                Action::Hang => worker.held.push((None, exchange)),
                Action::Delay => worker.held.push((Some(Instant::now() + fault.delay.unwrap_or_default().0), exchange)),
                Action::Drop => {}
                Action::Cut => {
                    drop(exchange.answer.zip(exchange.reply).map(|(answer, reply)| answer.send(Answer::Cut(reply))))
                }
                Action::Reply => {
                    let reply = self.substitute(&exchange, fault)?;
                    self.answer(exchange, reply);
                }
            }
            return Ok(());
        }
    }

    fn arrive(&mut self, exchange: &mut Exchange) {
        let counts = &mut self.workers[exchange.worker].counts;
        let counted = |name: String| {
            let nth = *counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            (name, nth)
        };
        exchange.names = exchange.ask.names(&self.case.workload).into_iter().map(counted).collect();
        if let Ask::Provider(call) = &exchange.ask {
            self.note(exchange, self.provider.received(call));
        }
    }

    fn next_fault(&mut self, exchange: &mut Exchange) -> Option<Fault> {
        let worker = &self.workers[exchange.worker];
        let edge = if exchange.reply.is_some() { Edge::After } else { Edge::Before };
        let (at, armed) = worker.faults.iter().enumerate().filter(|_| !worker.is_gone()).find(|(at, armed)| {
            armed.fault.at.edge == edge
                && !exchange.struck.contains(at)
                && exchange.names.iter().any(|(name, nth)| armed.fault.strikes(name, *nth))
        })?;
        exchange.struck.push(at);
        let fault = armed.fault.clone();
        let (step, index) = (armed.step, armed.index);
        self.note(
            exchange,
            What::Fault { step, index, point: fault.at.clone(), action: fault.action, status: fault.status },
        );
        Some(fault)
    }

    fn substitute(&mut self, exchange: &Exchange, fault: Fault) -> Flow<Reply> {
        let status = fault.status.unwrap_or(500);
        let reason = hyper::StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
        let canned =
            fault.body.map_or_else(|| Canned::error(status, reason.unwrap_or("error")), |body| Canned { status, body });
        if let (Ask::Provider(call), Some(_)) = (&exchange.ask, &exchange.reply) {
            self.provider.store_error(call, &canned)?;
        }
        let mut reply = match &canned.body {
            Value::String(text) => Reply::new(status, "text/plain", text.clone()),
            _ => Reply::from(&canned),
        };
        reply.headers.retain(|(name, _)| !fault.headers.keys().any(|own| own.eq_ignore_ascii_case(name)));
        reply.headers.extend(fault.headers);
        Ok(reply)
    }

    fn answer(&mut self, mut exchange: Exchange, reply: Reply) {
        let Some(answer) = exchange.answer.take() else { return };
        if matches!(exchange.ask, Ask::Provider(_) | Ask::Statement) {
            let body = value::parse(&reply.body).unwrap_or_else(|_| String::from_utf8_lossy(&reply.body).into());
            self.note(&exchange, What::Answer { status: reply.status, body, replayed: reply.replayed });
        }
        // A client that has given up is its own affair.
        let _ = answer.send(Answer::Whole(reply));
    }

    pub(super) fn note(&mut self, exchange: &Exchange, what: What) {
        let boundary = exchange.names.first().map(|(name, nth)| format!("{name}#{nth}"));
        self.log.push(Some(exchange.worker), boundary, what);
    }

    /// Lets a parked, stalled or waiting worker go on, until a fault stops it again.
    pub(super) async fn let_go(&mut self, worker: usize) -> Flow {
        self.workers[worker].go_on();
        while self.workers[worker].state == State::Running
            && let Some(exchange) = self.workers[worker].queue.pop_front()
        {
            self.go_on_with(exchange).await?;
        }
        self.run(worker).await
    }

    /// Closes the connections of a worker that has ended. What it asked of the provider stays on record.
    pub(super) fn discard_held(&mut self, worker: usize) {
        self.workers[worker].held.clear();
        self.late.iter_mut().filter(|late| late.worker == worker).for_each(|late| late.answer = None);
        for mut exchange in std::mem::take(&mut self.workers[worker].queue) {
            if exchange.names.is_empty() {
                self.arrive(&mut exchange);
            }
        }
    }

    /// Applies the requests that dead workers left on their way.
    pub(super) async fn land(&mut self, required: bool) -> Flow {
        if required && self.late.is_empty() {
            return Err(Stop::Trouble(anyhow!("there is no late request to land")));
        }
        for exchange in std::mem::take(&mut self.late) {
            self.note(&exchange, What::Release);
            self.apply(&exchange).await?;
        }
        Ok(())
    }
}
