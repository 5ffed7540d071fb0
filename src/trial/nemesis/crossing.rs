//! An exchange's way through the trial: received, `before`, applied, `after`, answered. A fault can
//! strike at either edge.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{anyhow, ensure};
use tokio::time::{Instant, timeout};

use super::aim::Armed;
use super::passage::{Passage, Stage, Ticket};
use crate::check::history::{End, EventKind};
use crate::spec::scenario::{Action, Fault, ParsedFault, Strike, names};
use crate::support::limits;
use crate::taps::boundary::{Applied, Arrival, Context, Ending, Exchange, Occasion, Sender, http};
use crate::trial::doors::Caught;
use crate::trial::traffic::Movement;
use crate::trial::worker::State;
use crate::trial::{Flow, Playing};
use crate::world::Incoming;

/// How long a server gets to answer. On the world's clock it passes as soon as the server is idle.
const YIELD: Duration = Duration::from_millis(500);
/// How long a request is held after SIGTERM, so that the app has taken the signal in before it goes on.
const NOTICE: Duration = Duration::from_secs(1);

impl Playing<'_> {
    pub(in crate::trial) async fn take(&mut self, movement: Movement) -> Flow {
        self.log.ensure_room()?;
        self.read_clock();
        self.check_disk();
        match movement {
            Movement::Request(incoming) => {
                let sender = incoming.0.token().and_then(|token| self.workers.find(&Sender::Token(token)));
                self.receive_http(*incoming, sender).await
            }
            Movement::Caught(Caught::Request(worker, incoming)) => self.receive_http(*incoming, Some(worker)).await,
            Movement::Caught(Caught::Events(worker, events)) => {
                events.into_iter().for_each(|what| self.log.push(worker, None, what));
                Ok(())
            }
            Movement::Caught(Caught::Doubt(worker, what)) => {
                if !matches!(self.workers[worker].state, State::Dying(_) | State::Gone(_)) {
                    self.log.worker(worker, what);
                }
                Ok(())
            }
            Movement::Arrival(Arrival { sender, exchange }) => {
                let worker =
                    self.workers.find(&sender).ok_or_else(|| anyhow!("a request came from none of the workers"))?;
                self.receive(Passage::new(worker, exchange)).await
            }
            Movement::Waited(passage) => {
                if let Some(since) = self.traffic.paid() {
                    self.workers.iter_mut().for_each(|worker| worker.excuse(since));
                }
                let Some(mut passage) = self.apply(passage)? else { return Ok(()) };
                match self.workers[passage.ticket.worker].state {
                    State::Dying(_) | State::Gone(End::Killed | End::TimedOut) => self.end(&mut passage, Ending::Death),
                    // What is applied has happened, so a parked worker gets its answer.
                    _ => self.cross(passage).await,
                }
            }
        }
    }

    async fn receive_http(&mut self, incoming: Incoming, sender: Option<usize>) -> Flow {
        let size = incoming.0.body.as_ref().map_or(0, |body| body.len());
        match http::admit(incoming, sender, &self.case.workload) {
            Ok((worker, exchange)) => {
                self.traffic.bytes_received += size;
                let fits = self.traffic.bytes_received <= limits::TRIAL_BODIES;
                ensure!(fits, "more bytes in requests than the limit of {} MiB", limits::TRIAL_BODIES >> 20);
                self.receive(Passage::new(worker, Box::new(exchange))).await
            }
            Err(refused) => {
                for what in refused {
                    self.log.push(sender.filter(|_| !matches!(what, EventKind::Trouble { .. })), None, what);
                }
                Ok(())
            }
        }
    }

    async fn receive(&mut self, passage: Passage) -> Flow {
        let worker = passage.ticket.worker;
        let sender = &mut self.workers[worker];
        ensure!(!sender.drained, "a process of worker {} made a request after the worker had ended", worker + 1);
        sender.first_request.get_or_insert_with(Instant::now);
        match sender.state {
            State::Parked | State::Dying(_) => sender.queue.push_back(passage),
            State::Waiting if passage.exchange.names() == [names::JOB] => sender.queue.push_back(passage),
            State::Gone(End::Killed | End::TimedOut) => {
                sender.queue.push_back(passage);
                self.discard_held(worker)?;
            }
            _ => self.go_on_with(passage).await?,
        }
        Ok(())
    }

    /// Takes an exchange on from wherever it stands: not yet arrived, or held at an edge.
    pub(in crate::trial) async fn go_on_with(&mut self, mut passage: Passage) -> Flow {
        match passage.ticket.stage {
            Stage::New => {
                // A row that must come before this send has to be in the history before it.
                if self.case.workload.has_further_effects()
                    && passage.exchange.names().iter().any(|it| it == names::SEND)
                {
                    self.list_effects_if_free().await?;
                }
                self.arrive(&mut passage);
            }
            _ if passage.ticket.has_yielded && passage.ticket.struck.is_empty() => {}
            _ => self.note(&passage.ticket, EventKind::Release),
        }
        if self.should_yield(&passage.ticket) {
            passage.ticket.has_yielded = true;
            self.workers[passage.ticket.worker].held.push((Some(Instant::now() + YIELD), passage));
            return Ok(());
        }
        self.cross(passage).await
    }

    /// A server that sends in the background answers the driver at about the same time. If it is to be killed at
    /// that send, its answer goes first: otherwise chance would decide whether the reviewer clicks again.
    fn should_yield(&self, ticket: &Ticket) -> bool {
        let worker = &self.workers[ticket.worker];
        let is_asked = worker.connection.is_visited() && self.traffic.has_waiting(ticket.worker);
        let is_doomed = |fault: &Fault| fault.at.is_provider() && matches!(fault.action, Action::Kill | Action::Term);
        let mut faults = worker.nemesis.meant_for(ticket, self.site.clock.elapsed());
        is_asked && !ticket.has_yielded && ticket.struck.is_empty() && faults.any(is_doomed)
    }

    async fn cross(&mut self, mut passage: Passage) -> Flow {
        loop {
            match self.next_fault(&mut passage.ticket) {
                Some(fault) => match fault.parsed()? {
                    ParsedFault::Change(change) => self.change_under_a_request(change, &fault.at).await?,
                    ParsedFault::Land => self.land(true).await?,
                    ParsedFault::Own => {}
                    // Nothing says which process made the request, so it goes on.
                    ParsedFault::Restart { process } => self.restart(passage.ticket.worker, process).await?,
                    ParsedFault::Strike(strike) => return self.strike(passage, strike, &fault),
                },
                None if passage.ticket.stage == Stage::After => return self.end(&mut passage, Ending::Answer),
                None => {
                    match passage.ticket.names.first().map(|(name, _)| name.as_str()) {
                        Some(names::OUTCOME) => self.list_effects().await?,
                        // A row that was written at start-up owes nothing to the decisions that come now.
                        Some(names::JOB) => self.list_effects_if_free().await?,
                        _ => {}
                    }
                    let Some(applied) = self.apply(passage)? else { return Ok(()) };
                    passage = applied;
                }
            }
        }
    }

    fn strike(&mut self, mut passage: Passage, strike: Strike, fault: &Fault) -> Flow {
        let worker = &mut self.workers[passage.ticket.worker];
        match strike {
            Strike::Kill { late } => {
                worker.end(End::Killed);
                self.end(&mut passage, Ending::Death)?;
                match late {
                    true => self.traffic.late.push(passage),
                    false => self.workers[passage.ticket.worker].held.push((None, passage)),
                }
            }
            Strike::Term { grace } => {
                worker.terminate(grace.0);
                worker.held.push((Some(Instant::now() + NOTICE.min(grace.0 / 2)), passage));
            }
            Strike::Park => {
                worker.state = State::Parked;
                worker.queue.push_front(passage);
            }
            Strike::Hang => worker.held.push((None, passage)),
            Strike::Delay(period) => {
                passage.ticket.is_belated = fault.is_hardship();
                worker.held.push((Some(Instant::now() + period.0), passage));
            }
            Strike::Drop => self.end(&mut passage, Ending::Close)?,
            Strike::Cut => self.end(&mut passage, Ending::Cut)?,
            Strike::Reply => self.end(&mut passage, Ending::Replace(fault))?,
        }
        Ok(())
    }

    fn arrive(&mut self, passage: &mut Passage) {
        let Passage { ticket, exchange } = passage;
        let nemesis = &mut self.workers[ticket.worker].nemesis;
        let unprompted = self.log.is_unprompted().then(|| self.site.clock.skipped());
        exchange.consider(Occasion { unprompted, is_awaited: nemesis.awaits(&exchange.names()) });
        ticket.names = nemesis.count(exchange.names());
        ticket.has_before = exchange.has_before();
        ticket.service = exchange.service();
        ticket.label = ticket.names.first().filter(|_| exchange.is_listed()).map(|(name, nth)| format!("{name}#{nth}"));
        ticket.stage = Stage::Before;
        self.with_context(passage, |exchange, context| exchange.arrive(context));
    }

    /// Gives the exchange back, unless it has to wait.
    fn apply(&mut self, mut passage: Passage) -> Flow<Option<Passage>> {
        match self.with_context(&mut passage, |exchange, context| exchange.apply(context))? {
            Applied::Done => passage.ticket.stage = Stage::After,
            Applied::Never => return Ok(None),
            Applied::Later(wait) => {
                self.traffic.set_aside(passage, wait);
                return Ok(None);
            }
        }
        Ok(Some(passage))
    }

    fn end(&mut self, passage: &mut Passage, ending: Ending<'_>) -> Flow {
        self.with_context(passage, |exchange, context| exchange.end(ending, context))
    }

    fn with_context<T>(
        &mut self,
        Passage { ticket, exchange }: &mut Passage,
        act: impl FnOnce(&mut dyn Exchange, &mut Context<'_, '_>) -> T,
    ) -> T {
        let worker = &self.workers[ticket.worker];
        let app_time = match self.site.has_clock() && self.timing.outside.is_none() {
            true => self.site.clock.wall(),
            false => UNIX_EPOCH.elapsed().unwrap_or_default(),
        };
        let mut context = Context {
            app_time: app_time.as_secs(),
            world: &mut self.world,
            worker: ticket.worker,
            job: &worker.job,
            kept: worker.keep,
            key_in_flight: exchange
                .key()
                .is_some_and(|key| self.workers.iter().any(|worker| worker.awaits_answer(key))),
            is_beset: worker.nemesis.has_caused_hardship(),
            faults: worker.nemesis.meant_for(ticket, self.site.clock.elapsed()).collect(),
            events: Vec::new(),
        };
        let result = act(&mut **exchange, &mut context);
        exchange.job().into_iter().for_each(|job| self.log.attend(Some(ticket.worker), job));
        context.events.into_iter().for_each(|what| self.note(ticket, what));
        result
    }

    fn next_fault(&mut self, ticket: &mut Ticket) -> Option<Fault> {
        let worker = Some(&mut self.workers[ticket.worker]).filter(|worker| !worker.is_gone())?;
        let Armed { step, index, fault, .. } = worker.nemesis.strike(ticket, self.site.clock.elapsed())?;
        self.note(
            ticket,
            EventKind::Fault { step, index, point: fault.at.clone(), action: fault.action, status: fault.status },
        );
        Some(fault)
    }

    fn note(&mut self, ticket: &Ticket, what: EventKind) {
        if let EventKind::Outcome(account) = &what {
            self.workers[ticket.worker].report(account);
        }
        self.log.push(Some(ticket.worker), ticket.label.clone(), what);
    }

    /// Lets a parked, stalled or waiting worker go on, until a fault stops it again.
    pub(in crate::trial) async fn let_go(&mut self, worker: usize) -> Flow {
        self.workers[worker].go_on();
        while self.workers[worker].state == State::Running
            && let Some(passage) = self.workers[worker].queue.pop_front()
        {
            self.go_on_with(passage).await?;
        }
        self.run(worker).await
    }

    /// Closes the connections of a worker that has ended. What it asked of the provider stays on record.
    pub(in crate::trial) fn discard_held(&mut self, worker: usize) -> Flow {
        self.workers[worker].held.clear();
        for mut late in std::mem::take(&mut self.traffic.late) {
            if late.ticket.worker == worker {
                self.end(&mut late, Ending::Close)?;
            }
            self.traffic.late.push(late);
        }
        for mut passage in std::mem::take(&mut self.workers[worker].queue) {
            if passage.ticket.stage == Stage::New {
                self.arrive(&mut passage);
            }
        }
        Ok(())
    }

    /// Applies the exchanges that dead workers left on their way. What follows counts on them having
    /// landed, so these alone are waited for.
    pub(in crate::trial) async fn land(&mut self, required: bool) -> Flow {
        ensure!(!required || !self.traffic.late.is_empty(), "there is no late request to land");
        let limit = self.setup.adapter.adapter.manifest.timeout;
        for mut passage in std::mem::take(&mut self.traffic.late) {
            self.note(&passage.ticket, EventKind::Release);
            while let Applied::Later(_) =
                self.with_context(&mut passage, |exchange, context| exchange.apply(context))?
            {
                let waited = timeout(limit.0, passage.exchange.wait()).await;
                waited.map_err(|_| anyhow!("a late request did not land within {limit}"))?;
            }
        }
        Ok(())
    }
}
