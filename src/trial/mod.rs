//! Plays one case on one adapter and returns its history. One task owns the world and numbers the
//! events; nothing here judges them.
//!
//! There is one loop. The `generator` says what happens next, the `client` plays the user and the reviewer, and the
//! `nemesis` strikes at held boundaries. Each event goes into the `log`, which folds it for the generator.

mod beginning;
pub mod client;
mod disk;
mod doors;
mod fitting;
mod generator;
mod lasting;
mod launch;
mod lives;
mod log;
mod monitor;
mod nemesis;
mod parcel;
mod pause;
mod process;
mod recheck;
mod recovery;
mod reviewer;
mod rows;
mod shortcuts;
mod site;
mod steps;
mod stores;
mod tables;
mod tamper;
mod timing;
mod traffic;
mod webhooks;
mod worker;
mod workers;

use std::sync::Arc;

use anyhow::Context;
use tokio::sync::watch;

pub use self::doors::Caught;
pub use self::fitting::Fitting;
pub use self::monitor::Monitor;
pub use self::shortcuts::play;
pub use self::site::Site;
pub use self::tables::{literal, quoted, rows_hook};
pub use self::traffic::{Movement, Traffic};

use self::beginning::{Beginning, Point};
use self::client::Client;
use self::doors::Doors;
use self::generator::{Generator, Order, Sight};
use self::log::Log;
use self::pause::DuringReview;
use self::recheck::Doubt;
use self::reviewer::Reviewer;
use self::timing::Timing;
use self::worker::State;
use self::workers::Workers;
use crate::check::history::{End, Event, EventKind, Shows};
use crate::check::{Verdict, check};
use crate::report::masking;
use crate::sandbox::SavedFiles;
use crate::spec::adapter::{Leave, Ready};
use crate::spec::scenario::{Case, OWN_JOB};
use crate::support::activity::Activity;
use crate::taps::intercept;
use crate::world::live::Source;
use crate::world::{OwnAddress, World};

#[derive(Clone)]
pub struct Setup {
    pub adapter: Arc<Ready>,
    pub case: Arc<Case>,
    pub seed: u64,
    /// Without one, the model follows the case's script.
    pub model: Option<Source>,
    pub monitor: Option<Monitor>,
    /// [`play`] gives it.
    pub leave: Option<Leave>,
}

impl Setup {
    pub fn new(adapter: &Arc<Ready>, case: &Arc<Case>, seed: u64) -> Self {
        Self { adapter: adapter.clone(), case: case.clone(), seed, model: None, monitor: None, leave: None }
    }
}

pub struct Played {
    pub events: Vec<Event>,
    /// What each worker wrote, in the order in which they started.
    pub logs: Vec<Vec<u8>>,
}

/// An error is why the trial does not go on.
type Flow<T = ()> = anyhow::Result<T>;

struct Playing<'a> {
    setup: &'a Setup,
    case: &'a Case,
    log: Log<'a>,
    site: Site<'a>,
    world: World<'a>,
    traffic: Traffic,
    workers: Workers,
    generator: Generator<'a>,
    client: Box<dyn Client>,
    reviewer: Reviewer<'a>,
    during_review: DuringReview,
    timing: Timing,
}

/// Returns nothing if `interrupt` became true first. Either way no process of the trial is left.
async fn play_once(setup: &Setup, during_review: DuringReview, interrupt: watch::Receiver<bool>) -> Option<Played> {
    let play = |doubt| Activity::scope(Box::pin(play_in_scope(setup, during_review, doubt, interrupt.clone())));
    let (mut played, mut doubt) = play(None).await?;
    while doubt.is_some() && check(&setup.case, &played.events).verdict == Verdict::Violation {
        (played, doubt) = play(doubt).await?;
    }
    Some(played)
}

async fn play_in_scope(
    setup: &Setup,
    during_review: DuringReview,
    mut doubt: Option<Doubt>,
    mut interrupt: watch::Receiver<bool>,
) -> Option<(Played, Option<Doubt>)> {
    let Ready { adapter, launch, .. } = &*setup.adapter;
    let shows = Shows { reads: adapter.manifest.uses_world_records(), receipts: adapter.manifest.shows_receipts() };
    let _turn = tokio::select! {
        turn = setup.adapter.turn() => turn,
        Ok(_) = interrupt.wait_for(|&interrupted| interrupted) => return None,
    };
    let (mut log, client) = (Log::new(&setup.case), client::of(&adapter.manifest, &setup.case));
    let latest = log.latest.subscribe();
    let now = (client.habits().first_second)(!adapter.manifest.leave_alone.is_empty());
    log.controller(EventKind::Begin { now, shows, versions: launch.facts.versions.clone() });
    let mut logs = Vec::new();
    if let Some(reason) = adapter.unsupported(&setup.case) {
        log.controller(EventKind::Unsupported { reason });
    } else {
        // A second play runs the rounds that the first left out, those before the pause too.
        let beginning = doubt.is_none().then(|| Beginning::of(setup, during_review)).flatten();
        let saved = beginning.as_ref().map(|beginning| beginning.site.files.clone());
        match surroundings(setup, now, saved).await.context("the world could not be set up") {
            Ok((site, world, traffic)) => {
                let mut trial = Playing {
                    setup,
                    case: &setup.case,
                    log,
                    site,
                    world,
                    traffic,
                    workers: Workers::default(),
                    generator: Generator::new(&setup.case, adapter.lacking("follow-up").is_none()),
                    client,
                    reviewer: Reviewer::new(&setup.case),
                    during_review,
                    timing: Timing::new(doubt.take()),
                };
                let flow = tokio::select! {
                    flow = trial.play(beginning.as_deref()) => Some(flow),
                    never = Monitor::tell(setup.monitor.as_ref(), latest) => match never {},
                    Ok(_) = interrupt.wait_for(|&interrupted| interrupted) => None,
                };
                let interrupted = flow.is_none();
                if let Some(Err(error)) = flow {
                    trial.log.trouble(None, format!("{error:#}"));
                }
                doubt = trial.timing.recheck.doubt();
                (log, logs) = trial.clean_up().await;
                if interrupted {
                    return None;
                }
            }
            Err(error) => log.trouble(None, format!("{error:#}")),
        }
    }
    log.controller(EventKind::End);
    Some((Played { events: masking::history(&setup.case, log.events), logs }, doubt))
}

/// All that the app has around it. `now` is the world's time, in seconds since 1970.
pub async fn surroundings(
    setup: &Setup,
    now: u64,
    saved: Option<Arc<SavedFiles>>,
) -> anyhow::Result<(Site<'_>, World<'_>, Traffic)> {
    let sandbox =
        setup.adapter.sandbox(intercept::trusted(&setup.adapter.adapter.manifest.leave_alone)?, saved).await?;
    let server = OwnAddress::bind(&sandbox.network).context("cannot listen on loopback")?;
    let (doors, hooks) = Doors::new(setup, &sandbox, server.port)?;
    let site = Site::new(setup, sandbox, hooks, server.url.clone(), now)?;
    let mut world = World::new(&setup.case, setup.model.clone(), now)?;
    world.provider.endpoints = setup.adapter.adapter.manifest.webhooks();
    Ok((site, world, Traffic::new(server, doors)))
}

impl<'a> Playing<'a> {
    async fn play(&mut self, beginning: Option<&Beginning>) -> Flow {
        if self.during_review == DuringReview::KeptAlive {
            self.log.controller(EventKind::KeptAlive);
        }
        self.begin(beginning).await?;
        while let Some(order) = self.next_order() {
            let is_first = matches!(order, Order::Play(0, _));
            self.carry_out(order).await?;
            if is_first {
                self.save(Point::Paused).await;
            }
        }
        self.list_effects().await?;
        if self.setup.model.is_some()
            && !self.log.has(|what| matches!(what, EventKind::Model { .. } | EventKind::Trouble { .. }))
        {
            self.log.trouble(None, "no worker asked the model, so the trial says nothing of it".to_owned());
        }
        self.list_receipts().await
    }

    fn next_order(&mut self) -> Option<Order<'a>> {
        let sight = Sight {
            has_killed: self.workers.iter().any(|worker| worker.state == State::Gone(End::Killed)),
            has_unwatched: self.workers.iter().any(|worker| worker.is_spared && worker.lives_on()),
        };
        self.generator.next(&self.log.fold, sight)
    }

    async fn carry_out(&mut self, order: Order<'a>) -> Flow {
        let job = match &order {
            Order::Play(_, step) | Order::Skip(_, step) => self.case.jobs_of(step).first().copied(),
            Order::Replace { job, .. } | Order::GiveUp { job } => Some(*job),
            Order::Recover | Order::Finish => None,
        };
        self.log.attend(None, job.unwrap_or(OWN_JOB));
        match order {
            Order::Play(index, step) | Order::Skip(index, step) => {
                self.log.controller(EventKind::Step { index, action: step.kind });
                if matches!(order, Order::Play(..)) {
                    self.step(index, step).await?;
                }
                if step.expect.receipts.is_some() && self.log.fold.trouble.is_none() {
                    self.list_receipts().await?;
                }
            }
            Order::Recover => self.begin_recovery().await?,
            Order::Replace { job, decline } => self.replace(job, decline).await?,
            Order::GiveUp { .. } => self.log.controller(EventKind::GiveUp),
            Order::Finish => self.stop_spared().await?,
        }
        Ok(())
    }

    async fn list_receipts(&mut self) -> Flow {
        if let Some(receipts) = self.site.receipts().await? {
            self.log.controller(EventKind::Receipts { receipts });
        }
        Ok(())
    }

    async fn clean_up(mut self) -> (Log<'a>, Vec<Vec<u8>>) {
        self.end_all().await;
        let sandbox = self.site.sandbox.clone();
        for trouble in self.site.tear_down().await {
            self.log.trouble(None, trouble);
        }
        let logs = Vec::from_iter(self.workers.iter_mut().map(|worker| std::mem::take(&mut worker.processes.log)));
        self.traffic.doors.last_words().into_iter().for_each(|what| self.log.controller(what));
        for refusal in sandbox.refusals() {
            self.log.controller(EventKind::Refused { what: refusal.to_string(), had_listener: refusal.had_listener() });
        }
        (self.log, logs)
    }
}
