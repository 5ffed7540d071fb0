//! Plays one case on one adapter and returns its history. One task owns the world and numbers the
//! events; nothing here judges them.

mod crew;
mod crossing;
mod disk;
mod doors;
pub mod driver;
mod fitting;
mod job;
mod lasting;
mod launch;
mod lives;
mod log;
mod monitor;
mod passage;
mod pause;
mod process;
mod recheck;
mod recovery;
mod rows;
mod site;
mod steps;
mod tamper;
mod timing;
mod traffic;
mod worker;

use std::sync::Arc;

use anyhow::Context;
use tokio::sync::watch;

pub use self::fitting::Fitting;
pub use self::monitor::Monitor;
pub use self::pause::play;

use self::crew::Crew;
use self::doors::Doors;
use self::job::JobState;
use self::log::Log;
use self::pause::DuringReview;
use self::recheck::Doubt;
use self::site::Site;
use self::timing::Timing;
use self::traffic::Traffic;
use crate::check::history::{Event, EventKind, Shows};
use crate::check::{Fold, Verdict, check};
use crate::report::masking;
use crate::spec::adapter::Ready;
use crate::spec::scenario::Case;
use crate::support::activity::Activity;
use crate::taps::intercept;
use crate::trial::driver::Driver;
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
}

impl Setup {
    pub fn new(adapter: &Arc<Ready>, case: &Arc<Case>, seed: u64) -> Self {
        Self { adapter: adapter.clone(), case: case.clone(), seed, model: None, monitor: None }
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
    log: &'a mut Log,
    site: Site<'a>,
    world: World<'a>,
    traffic: Traffic,
    crew: Crew,
    job: JobState<'a>,
    /// The user and the reviewer, if the app is a server.
    driver: Option<Driver>,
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
    let mut log = Log::new();
    let latest = log.latest.subscribe();
    log.controller(EventKind::Begin {
        now: timing::start(&adapter.manifest),
        shows,
        versions: launch.facts.versions.clone(),
    });
    let mut logs = Vec::new();
    if let Some(reason) = adapter.unsupported(&setup.case) {
        log.controller(EventKind::Unsupported { reason });
    } else {
        match Playing::new(setup, during_review, &mut log).await.context("the world could not be set up") {
            Ok(mut trial) => {
                trial.timing = Timing::new(doubt.take());
                let flow = tokio::select! {
                    flow = trial.play() => Some(flow),
                    never = Monitor::tell(setup.monitor.as_ref(), latest) => match never {},
                    Ok(_) = interrupt.wait_for(|&interrupted| interrupted) => None,
                };
                let interrupted = flow.is_none();
                if let Some(Err(error)) = flow {
                    trial.log.trouble(None, format!("{error:#}"));
                }
                doubt = trial.timing.recheck.doubt();
                logs = trial.clean_up().await;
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

impl<'a> Playing<'a> {
    async fn new(setup: &'a Setup, during_review: DuringReview, log: &'a mut Log) -> anyhow::Result<Self> {
        let sandbox = setup.adapter.sandbox(intercept::trusted(&setup.adapter.adapter.manifest.leave_alone)?).await?;
        let server = OwnAddress::bind(&sandbox.network).context("cannot listen on loopback")?;
        let (doors, hooks) = Doors::new(setup, &sandbox, server.port)?;
        let (traffic, start) = (Traffic::new(server, doors), timing::start(&setup.adapter.adapter.manifest));
        Ok(Self {
            setup,
            case: &setup.case,
            log,
            site: Site::new(setup, sandbox, hooks, traffic.server.url.clone(), start)?,
            world: World::new(&setup.case, setup.model.clone(), start)?,
            driver: Driver::new(&setup.adapter.adapter.manifest, &setup.case, &traffic.inbox),
            traffic,
            during_review,
            timing: Timing::default(),
            crew: Crew::default(),
            job: JobState::new(&setup.case, &setup.adapter.adapter),
        })
    }

    /// The history so far, as the checker reads it.
    fn fold(&self) -> Fold<'a> {
        Fold::of(self.case, &self.log.events)
    }

    async fn play(&mut self) -> Flow {
        if self.during_review == DuringReview::KeptAlive {
            self.log.controller(EventKind::KeptAlive);
        }
        self.site.set_up().await?;
        self.list_effects().await?;
        for (index, step) in self.case.scenario.steps.iter().enumerate() {
            self.log.controller(EventKind::Step { index, action: step.kind });
            self.timing.is_last_step = index + 1 == self.case.scenario.steps.len();
            self.step(index, step).await?;
            if self.log.has_trouble() {
                break;
            }
            if step.expect.receipts.is_some() {
                self.list_receipts().await?;
            }
        }
        self.recover().await?;
        self.list_effects().await?;
        if self.setup.model.is_some()
            && !self.log.has(|what| matches!(what, EventKind::Model { .. } | EventKind::Trouble { .. }))
        {
            self.log.trouble(None, "no worker asked the model, so the trial says nothing of it".to_owned());
        }
        self.list_receipts().await
    }

    async fn list_receipts(&mut self) -> Flow {
        if let Some(receipts) = self.site.receipts().await? {
            self.log.controller(EventKind::Receipts { receipts });
        }
        Ok(())
    }

    async fn clean_up(mut self) -> Vec<Vec<u8>> {
        self.end_all().await;
        let sandbox = self.site.sandbox.clone();
        for trouble in self.site.tear_down().await {
            self.log.trouble(None, trouble);
        }
        let logs = Vec::from_iter(self.crew.iter_mut().map(|worker| std::mem::take(&mut worker.processes.log)));
        self.traffic.doors.last_words().into_iter().for_each(|what| self.log.controller(what));
        for refusal in sandbox.refusals() {
            self.log.controller(EventKind::Refused { what: refusal.to_string(), had_listener: refusal.had_listener() });
        }
        logs
    }
}
