//! When the vendors' webhooks are delivered: in order, once the app has had a moment, and again as each vendor retries.

use std::time::Duration;

use anyhow::bail;

use super::client::server::{Callback, Progress};
use super::nemesis::Passage;
use super::parcel::{Parcel, Stage};
use super::worker::{State, Worker};
use super::{Flow, Playing};
use crate::check::history::EventKind;
use crate::spec::scenario::names;

/// Between a request and its first webhook, and between two webhooks.
const GAP: Duration = Duration::from_millis(1500);
/// Where time is real, no wait is longer.
const REAL_GAP: Duration = Duration::from_millis(400);
/// With no fault to explain it, an app that asks so often for another try will never take the webhook.
const PATIENCE: usize = 3;

impl Playing<'_> {
    /// Takes in what the vendors have written, and what has come of each try.
    pub(super) fn follow_webhooks(&mut self) -> Flow {
        let now = self.site.clock.elapsed();
        let parcel = |letter, is_copy, stage| Parcel { letter, is_copy, failures: 0, stage };
        let mut parcels = std::mem::take(&mut self.traffic.webhooks);
        parcels.extend(self.world.provider.outbox.drain(..).map(|letter| parcel(letter, false, Stage::Queued)));
        let mut copies = Vec::new();
        for each in &mut parcels {
            let Stage::Out(tracking, _) = &each.stage else { continue };
            let (progress, copy) = tracking.lock().map(|mut it| (it.progress.clone(), it.copy.take())).unwrap();
            copies.extend(copy.map(|span| parcel(each.letter.clone(), true, Stage::Waiting(now, span))));
            self.follow(each, progress, now)?;
        }
        parcels.retain(|parcel| !matches!(parcel.stage, Stage::Over));
        parcels.extend(copies);
        if !parcels.iter().any(Parcel::is_in_the_way)
            && let Some(next) = parcels.iter_mut().find(|parcel| matches!(parcel.stage, Stage::Queued))
        {
            next.stage = Stage::Waiting(now, GAP);
        }
        self.workers.iter().for_each(|worker| worker.connection.tempo.state().awaits_webhook = !parcels.is_empty());
        self.traffic.webhooks = parcels;
        Ok(())
    }

    fn follow(&mut self, parcel: &mut Parcel, progress: Progress, now: Duration) -> Flow {
        let Stage::Out(_, sent) = &mut parcel.stage else { return Ok(()) };
        let webhook = &self.case.workload.webhooks[&parcel.letter.vendor];
        let event = format!("{}.{}", parcel.letter.vendor, parcel.letter.event);
        let retry = webhook.retries.get(parcel.failures).filter(|_| progress != Progress::Lost);
        match progress {
            Progress::Held => return Ok(()),
            Progress::Sent if now < *sent.get_or_insert(now) + webhook.timeout.0 => return Ok(()),
            Progress::Unsent => parcel.stage = Stage::Waiting(now, GAP),
            Progress::Acknowledged => parcel.stage = Stage::Over,
            _ if parcel.is_copy => parcel.stage = Stage::Over,
            Progress::Failed(Some((status, story)))
                if self.log.fold.disturbed.is_none()
                    && (!matches!(status, 408 | 409 | 425 | 429 | 500..)
                        || retry.is_none()
                        || parcel.failures + 1 == PATIENCE) =>
            {
                bail!("the app refused the webhook {event}: {story}")
            }
            _ => {
                parcel.failures += 1;
                parcel.stage = retry.map_or(Stage::Over, |span| Stage::Waiting(now, span.0));
                if retry.is_none() {
                    self.log.controller(EventKind::WebhookLost { event, id: parcel.letter.id.clone() });
                }
            }
        }
        Ok(())
    }

    /// The newest server that is ready, and that the client is at.
    fn receiver(&self) -> Option<usize> {
        let is_ready = |it: &Worker| it.connection.is_visited() && it.nemesis.counts.has(names::JOB);
        self.workers.iter().rposition(|worker| worker.state == State::Running && is_ready(worker))
    }

    /// How long it is until a webhook is to be sent or its vendor stops waiting for the answer.
    fn left_for(&self, parcel: &Parcel) -> Option<Duration> {
        let until = match parcel.stage {
            Stage::Waiting(since, span) if self.timing.outside.is_some() => since + span.min(REAL_GAP),
            Stage::Waiting(since, span) => since + span,
            Stage::Out(_, Some(sent)) => sent + self.case.workload.webhooks[&parcel.letter.vendor].timeout.0,
            _ => return None,
        };
        Some(until.saturating_sub(self.site.clock.elapsed()))
    }

    /// The server that the next thing to happen to a webhook concerns, and how long it is until then.
    pub(super) fn next_webhook(&self) -> Option<(usize, Duration)> {
        let left = self.traffic.webhooks.iter().filter_map(|parcel| self.left_for(parcel)).min()?;
        Some((self.receiver()?, left))
    }

    /// Sends one webhook whose time has come, if there is one.
    pub(super) async fn deliver_webhook(&mut self, worker: usize) -> Flow {
        let is_due = |it: &Parcel| matches!(it.stage, Stage::Waiting(..)) && self.left_for(it) == Some(Duration::ZERO);
        let Some(at) = self.traffic.webhooks.iter().position(is_due) else { return Ok(()) };
        let (parcel, manifest) = (&mut self.traffic.webhooks[at], &self.setup.adapter.adapter.manifest);
        let connection = &self.workers[worker].connection;
        let (callback, tracking) =
            Callback::new(&parcel.letter, parcel.is_copy, &self.case.workload, manifest, connection)?;
        parcel.stage = Stage::Out(tracking, None);
        self.log.ensure_room()?;
        self.read_clock();
        self.go_on_with(Passage::new(worker, Box::new(callback))).await
    }
}
