//! Plays one case on one adapter and returns its history. One task owns the world and numbers the
//! events; nothing here judges them.

mod apply;
mod boundary;
mod hooks;
mod lives;
mod log;
mod recovery;
mod review;
mod steps;
mod supervise;
mod tamper;
mod worker;

use std::sync::Arc;

use anyhow::Context;
use tokio::sync::watch;
use tokio::task::JoinSet;

use self::boundary::Exchange;
use self::log::Log;
use self::supervise::Ended;
use self::worker::Worker;
use crate::adapter::Ready;
use crate::history::{Event, Shows, What};
use crate::live::Source;
use crate::process::{Group, Scratch};
use crate::protocol::Decision;
use crate::runtime::Database;
use crate::scenario::{Case, Predicate};
use crate::world::{Model, Provider, Records, Server};

/// Where the world's clock starts, in seconds since 1970. Only a step moves it.
const EPOCH: u64 = 1_800_000_000;

#[derive(Clone)]
pub struct Setup {
    pub adapter: Arc<Ready>,
    pub case: Arc<Case>,
    pub seed: u64,
    /// Without one, the model follows the case's script.
    pub model: Option<Source>,
}

impl Setup {
    pub fn new(adapter: &Arc<Ready>, case: &Arc<Case>, seed: u64) -> Self {
        Self { adapter: adapter.clone(), case: case.clone(), seed, model: None }
    }
}

pub struct Played {
    pub events: Vec<Event>,
    /// What each worker wrote, in the order in which they started.
    pub logs: Vec<Vec<u8>>,
}

/// Why a trial does not go on.
enum Stop {
    /// The cause is already in the history.
    Recorded,
    Trouble(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Trouble(error.into())
    }
}

type Flow<T = ()> = Result<T, Stop>;

struct Trial<'a> {
    setup: &'a Setup,
    case: &'a Case,
    log: &'a mut Log,
    state: Scratch,
    database: Option<Database>,
    /// What the `setup` hook left running.
    services: Option<Group>,

    server: Server,
    records: Records,
    provider: Provider<'a>,
    model: Model<'a>,
    now: u64,
    bytes_received: usize,

    workers: Vec<Worker>,
    supervisors: JoinSet<(usize, Ended)>,
    /// Requests of dead workers that are still on their way.
    late: Vec<Exchange>,
    /// In order of arrival, forged ones included.
    decisions: Vec<Decision>,
    gate: Option<Predicate>,
    release: Option<String>,
}

/// Returns nothing if `interrupt` became true first. Either way no process of the trial is left.
pub async fn play(setup: &Setup, mut interrupt: watch::Receiver<bool>) -> Option<Played> {
    let Ready { adapter, launch, .. } = &*setup.adapter;
    let shows = Shows { reads: adapter.manifest.uses_world_records(), receipts: adapter.manifest.shows_receipts() };
    let _turn = tokio::select! {
        turn = setup.adapter.turn() => turn,
        Ok(_) = interrupt.wait_for(|&interrupted| interrupted) => return None,
    };
    let mut log = Log::new();
    log.controller(What::Begin { now: EPOCH, shows, versions: launch.facts.versions.clone() });
    let mut logs = Vec::new();
    if let Some(reason) = adapter.unsupported(&setup.case) {
        log.controller(What::Unsupported { reason });
    } else {
        match Trial::new(setup, &mut log).context("the world could not be set up") {
            Ok(mut trial) => {
                let flow = tokio::select! {
                    flow = trial.play() => Some(flow),
                    Ok(_) = interrupt.wait_for(|&interrupted| interrupted) => None,
                };
                let interrupted = flow.is_none();
                if let Some(Err(Stop::Trouble(error))) = flow {
                    trial.log.trouble(None, format!("{error:#}"));
                }
                logs = trial.clean_up().await;
                if interrupted {
                    return None;
                }
            }
            Err(error) => log.trouble(None, format!("{error:#}")),
        }
    }
    log.controller(What::End);
    Some(Played { events: log.events, logs })
}

impl<'a> Trial<'a> {
    fn new(setup: &'a Setup, log: &'a mut Log) -> anyhow::Result<Self> {
        let case = &*setup.case;
        let mut records = Records::new()?;
        for (key, value) in case.first_records() {
            records.put(&key, &value, None)?;
        }
        Ok(Self {
            setup,
            case,
            log,
            state: Scratch::new(&std::env::temp_dir(), "")?,
            database: None,
            services: None,
            server: Server::bind().context("cannot listen on loopback")?,
            records,
            provider: Provider::new(case)?,
            model: Model::new(case.script(), setup.model.clone()),
            now: EPOCH,
            bytes_received: 0,
            workers: Vec::new(),
            supervisors: JoinSet::new(),
            late: Vec::new(),
            decisions: Vec::new(),
            gate: None,
            release: None,
        })
    }

    async fn play(&mut self) -> Flow {
        self.set_up().await?;
        for (index, step) in self.case.scenario.steps.iter().enumerate() {
            self.log.controller(What::Step { index, action: step.kind });
            self.step(index, step).await?;
            if self.log.has_trouble() {
                break;
            }
            if step.expect.receipts.is_some() {
                self.list_receipts().await?;
            }
        }
        self.recover().await?;
        if self.setup.model.is_some() && !self.log.has(|what| matches!(what, What::Model { .. } | What::Trouble { .. }))
        {
            self.log.trouble(None, "no worker asked the model, so the trial says nothing of it".to_owned());
        }
        self.list_receipts().await
    }

    async fn clean_up(mut self) -> Vec<Vec<u8>> {
        self.end_all().await;
        self.tear_down().await;
        self.workers.into_iter().map(|worker| worker.log).collect()
    }
}
