//! Most trials of an app begin alike: `setup` runs, and a first worker takes the job to its pause and ends. The first
//! trial to get to one of those two points saves all that there is, and the others start from that.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::client::{Connection, server::Notes};
use super::log::SavedLog;
use super::pause::DuringReview;
use super::process::Processes;
use super::site::SavedSite;
use super::worker::{State, Worker};
use super::{Flow, Playing, Setup};
use crate::check::history::End;
use crate::sandbox::Cell;
use crate::spec::protocol::WorkerReport;
use crate::spec::scenario::{Job, Scenario, Step, StepKind, names};
use crate::world::SavedWorld;

/// For one app. Trials with further beginnings are played whole.
const MOST_BEGINNINGS: usize = 32;
const MOST_BYTES: usize = 64 << 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Point {
    SetUp,
    Paused,
}

pub struct Beginning {
    pub site: SavedSite,
    pause: Option<Pause>,
}

struct Pause {
    log: SavedLog,
    world: SavedWorld,
    memory: Option<Notes>,
    worker: FirstWorker,
}

struct FirstWorker {
    name: Option<String>,
    token: String,
    jobs: Vec<String>,
    job: Job,
    account: Option<WorkerReport>,
    log: Vec<u8>,
}

#[derive(Default)]
struct Beginnings {
    /// None while one is being saved, or if it could not be.
    saved: HashMap<String, Option<Arc<Beginning>>>,
    bytes: usize,
}

/// All that decides what happens up to this point. Nothing if the trial does not share it.
fn key(setup: &Setup, during_review: DuringReview, point: Point) -> Option<String> {
    let (ready, case) = (&setup.adapter, &setup.case);
    setup.leave.as_ref().filter(|_| ready.can_be_saved())?;
    let steps = match (point, &case.scenario.steps[..]) {
        (Point::SetUp, _) => Vec::new(),
        (Point::Paused, [first, later @ ..]) => {
            let is_plain = first.kind == StepKind::Start && first.faults.is_empty() && first.job.is_none();
            // With no later worker, the first would be watched for longer, or live on.
            let has_worker = |step: &Step| matches!(step.kind, StepKind::Start | StepKind::Resume) && !step.optional;
            let ends = during_review == DuringReview::AsWritten && !first.keep && later.iter().any(has_worker);
            (is_plain && !first.together && ends).then(|| vec![first.clone()])?
        }
        (Point::Paused, []) => return None,
    };
    let (title, params, except, requires, expect, recover, portable, workload) = Default::default();
    let scenario = Scenario {
        title,
        params,
        except,
        requires,
        expect,
        recover,
        portable,
        workload,
        steps,
        ..case.scenario.clone()
    };
    let played = match point {
        Point::SetUp => json!(case.first_records()),
        Point::Paused => json!([scenario, case.strikes_at(names::LOCK)]),
    };
    Some(json!([ready.adapter.suffix, setup.seed, case.workload, played]).to_string())
}

impl Beginning {
    /// The longest that has been saved for this trial.
    pub fn of(setup: &Setup, during_review: DuringReview) -> Option<Arc<Self>> {
        let keys =
            Vec::from_iter([Point::Paused, Point::SetUp].into_iter().flat_map(|at| key(setup, during_review, at)));
        let beginnings = setup.adapter.shortcuts.saved::<Mutex<Beginnings>>();
        let found = keys.iter().find_map(|key| beginnings.lock().unwrap().saved.get(key)?.clone())?;
        setup.leave.iter().for_each(|leave| leave.take());
        Some(found)
    }
}

impl Playing<'_> {
    /// Sets the trial up, and goes as far as its beginning has got.
    pub(super) async fn begin(&mut self, beginning: Option<&Beginning>) -> Flow {
        let Some(Beginning { site, pause }) = beginning else {
            self.site.set_up().await?;
            self.list_effects().await?;
            self.save(Point::SetUp).await;
            return Ok(());
        };
        self.site.restore(site).await?;
        tracing::debug!("it starts from {}", if pause.is_some() { "a saved pause" } else { "a saved `setup`" });
        let Some(Pause { log, world, memory, worker }) = pause else { return Ok(()) };
        // The first step has been played.
        self.next_order();
        self.log.restore(log);
        self.world.restore(world)?;
        memory.iter().for_each(|notes| self.client.recall(notes));

        let FirstWorker { name, token, jobs, job, account, log } = worker;
        let (cell, command) = (Cell::new(&self.site.sandbox, None), tokio::process::Command::new(""));
        let connection = Connection::new(0, Vec::new(), &command, cell, Default::default());
        let processes = Processes::gone(log.clone());
        let mut worker =
            Worker::new(name.clone(), token.clone(), processes, connection, self.client.habits(), job.clone());
        (worker.state, worker.drained) = (State::Gone(End::Exited), true);
        (worker.jobs, worker.account) = (jobs.clone(), account.clone());
        self.workers.add_gone(worker);
        Ok(())
    }

    /// Call it at the point. It does nothing unless this trial is the first to get there.
    pub(super) async fn save(&mut self, point: Point) {
        let Some(key) = key(self.setup, self.during_review, point) else { return };
        let beginnings = self.setup.adapter.shortcuts.saved::<Mutex<Beginnings>>();
        let before = {
            let mut all = beginnings.lock().unwrap();
            if all.saved.len() == MOST_BEGINNINGS || all.saved.contains_key(&key) {
                return;
            }
            all.saved.insert(key.clone(), None);
            MOST_BYTES.saturating_sub(all.bytes)
        };
        let mut room = before;
        match self.beginning(point, &mut room).await {
            Ok(beginning) => {
                let mut all = beginnings.lock().unwrap();
                all.bytes += before - room;
                all.saved.insert(key, Some(Arc::new(beginning)));
            }
            Err(why) => tracing::debug!("no other trial starts from here: {why:#}"),
        }
    }

    async fn beginning(&mut self, point: Point, room: &mut usize) -> Result<Beginning> {
        ensure!(self.log.fold.trouble.is_none() && self.traffic.is_still(), "something went wrong, or is under way");
        let pause = (point == Point::Paused).then(|| self.pause(room)).transpose()?;
        Ok(Beginning { pause, site: self.site.save(room).await? })
    }

    fn pause(&self, room: &mut usize) -> Result<Pause> {
        ensure!(self.log.fold.own_job().paused.is_some(), "the job has not paused");
        let worker = match &self.workers[..] {
            [worker] if worker.state == State::Gone(End::Exited) && worker.drained => worker,
            _ => anyhow::bail!("its worker has not simply ended"),
        };
        let worker = FirstWorker {
            name: worker.name.clone(),
            token: worker.token.clone(),
            jobs: worker.jobs.clone(),
            job: worker.job.clone(),
            account: worker.account.clone(),
            log: worker.processes.log.clone(),
        };
        let log = self.log.save();
        *room = room.checked_sub(log.weight + worker.log.len()).context("its history is too long")?;
        Ok(Pause { log, world: self.world.save()?, memory: self.client.remember(), worker })
    }
}
