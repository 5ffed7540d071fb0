//! The order in which a run plays its trials: the plain case first, then the rest and the sweep that it shows.

use std::cell::RefCell;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::models::Models;
use super::progress::Progress;
use super::{Fleet, Interrupt, Options, Plan, control, plain, play_all};
use crate::check::Verdict;
use crate::check::history::{Event, EventKind};
use crate::report::{Header, Identity, Journal, Output, Trial};
use crate::spec::scenario::Case;
use crate::support::console::aside;
use crate::support::exit::Fatal;
use crate::support::{secrets, text};
use crate::trial::{Monitor, Played, Setup};

pub struct Conductor<'a> {
    pub plan: &'a Plan,
    pub fleet: &'a Fleet,
    pub models: Option<&'a Models>,
    pub options: &'a Options,
    pub output: &'a Output,
    pub journal: &'a RefCell<Journal>,
    pub interrupt: &'a Interrupt,
}

/// What the plain case has shown.
#[derive(Default)]
struct Outset {
    /// The adapters on which no other trial could prove anything.
    broken: Vec<String>,
    /// By SPEC, its history where that is one to sweep.
    histories: IndexMap<String, Vec<Event>>,
}

impl Conductor<'_> {
    /// The header gains the swept cases.
    pub async fn play(&self, header: &mut Header) -> Result<()> {
        let progress = Progress::new(self.open(header).len(), self.options.quiet);
        let planned = header.plan().count();
        let mut kept = planned - self.open(header).len();
        let outset = self.masking(header, self.begin(header, &progress)).await?;
        if let Some(sweep) = &self.plan.sweep {
            let apps =
                outset.histories.iter().map(|(spec, events)| (spec, &self.fleet.adapters[spec].adapter, &**events));
            let before = self.open(header).len();
            header.partial = self.interrupt.is_raised() || !outset.broken.is_empty();
            sweep.extend(header, apps)?;
            let added = self.open(header).len() - before;
            kept += header.plan().count() - planned - added;
            progress.grow(added);
        }
        if kept > 0 {
            progress.suspend(|| aside(format!("Keeping {} of the unfinished run.", text::count(kept, "trial"))));
        }
        let mut open = self.open(header);
        if let left @ 1.. = open.extract_if(.., |id| outset.broken.contains(&id.adapter)).count() {
            let left = text::count(left, "other trial");
            progress.suspend(|| aside(format!("Not run until the plain case works: {left}.")));
        }
        let setups = open.into_iter().filter_map(|id| self.planned(header, id));
        let rest = play_all(setups, self.options.jobs, self.interrupt, |id, setup, Played { events, logs, .. }| {
            self.save(&progress, Trial::judge(id, &setup.case, events), &logs)
        });
        self.masking(header, rest).await
    }

    /// Plays the plain case. Each shard does, and only one reports it. A resumed run learns the app's keys from it again.
    async fn begin(&self, header: &Header, progress: &Progress) -> Result<Outset> {
        let Self { plan, options, interrupt, journal, .. } = *self;
        let (mut open, mut outset) = (self.open(header), Outset::default());
        let unusable = control::unusable(plan, self.fleet, options.jobs, interrupt).await?;
        for id in open.extract_if(.., |id| unusable.contains_key(&id.adapter)) {
            let events = unusable[&id.adapter].clone();
            self.save(progress, Trial::judge(id.clone(), &header.cases[&id.case_key()], events), &[])?;
        }
        let is_first = |id: &Identity| options.plain_first && plain::is_plain(header, id);
        let is_due = |id: &Identity| !journal.borrow().has(id) || journal.borrow().knew_more;
        let due = header.whole_plan().filter(|id| is_first(id) && is_due(id));
        let mut first = IndexMap::<_, _>::from_iter(due.filter_map(|id| self.planned(header, id)));
        let asked = open.iter().filter(|_| options.plain_first).cloned().filter_map(|id| self.planned(header, id));
        let mut probes = plain::unvouched(header, asked);
        for (id, probe) in &probes {
            let case = plain::plain_case(&probe.case.workload)?;
            first.extend(self.setup(header, Identity::new(&id.adapter, &case, 0), case.into()));
        }
        let vouching = Vec::from_iter(first.keys().map(|id| id.adapter.clone()));
        for (spec, plain) in header.adapters.keys().filter_map(|spec| Some((spec, &plan.sweep.as_ref()?.plain))) {
            first.extend(self.setup(header, Identity::new(spec, plain, 0), plain.clone()));
        }
        first.retain(|id, _| !unusable.contains_key(&id.adapter));
        let mut lost = Vec::new();
        play_all(first, options.jobs, interrupt, |id, setup, Played { events, logs, .. }| {
            let (spec, trial) = (id.adapter.clone(), Trial::judge(id, &setup.case, events));
            let is_broken = trial.judgement.verdict == Verdict::Inconclusive;
            if vouching.contains(&spec) || is_broken && !open.contains(&trial.id) {
                progress.suspend(|| plain::explain(&setup.case, &trial));
                outset.broken.extend(is_broken.then(|| spec.clone()));
            }
            match trial.events.iter().any(|event| event.what == EventKind::LostPause) {
                _ if plan.sweep.is_none() || !trial.judgement.verdict.is_concluded() => {}
                true => lost.push((
                    spec,
                    Setup { case: plain::kept_alive(&setup.case).into(), monitor: None, ..setup.clone() },
                )),
                false => drop(outset.histories.insert(spec, trial.events.clone())),
            }
            if open.contains(&trial.id) { self.save(progress, trial, &logs) } else { Ok(()) }
        })
        .await?;
        play_all(lost, options.jobs, interrupt, |spec, _, played| {
            outset.histories.insert(spec, played.events);
            Ok(())
        })
        .await?;
        outset.histories.sort_by_cached_key(|spec, _| header.adapters.get_index_of(spec));

        // A plain case that nobody asked for stops the run only if a trial that was asked for proves nothing either.
        probes.retain(|(id, _)| outset.broken.contains(&id.adapter));
        play_all(probes, options.jobs, interrupt, |id, setup, Played { events, logs, .. }| {
            let trial = Trial::judge(id, &setup.case, events);
            outset.broken.retain(|spec| *spec != trial.id.adapter || trial.judgement.verdict == Verdict::Inconclusive);
            self.save(progress, trial, &logs)
        })
        .await?;
        Ok(outset)
    }

    /// The trials of this shard that are still to be played.
    fn open(&self, header: &Header) -> Vec<Identity> {
        header.plan().filter(|id| !self.journal.borrow().has(id)).collect()
    }

    fn planned(&self, header: &Header, id: Identity) -> Option<(Identity, Setup)> {
        let (place, _, case) = header.cases.get_full(&id.case_key())?;
        self.setup(header, id, self.plan.cases.get(place).cloned().unwrap_or_else(|| case.clone().into()))
    }

    fn setup(&self, header: &Header, id: Identity, case: Arc<Case>) -> Option<(Identity, Setup)> {
        let (name, logs) = (id.to_string(), Journal::live_logs(self.output, &id));
        let setup = Setup {
            model: self.models.map(|models| models.source(&id)),
            monitor: Some(Monitor { name, logs, quiet: self.options.quiet }),
            ..Setup::new(self.fleet.adapters.get(&id.adapter)?, &case, header.run.seed_of(&id))
        };
        Some((id, setup))
    }

    fn save(&self, progress: &Progress, mut trial: Trial, logs: &[Vec<u8>]) -> Result<()> {
        progress.advance(&trial);
        let failed = || Fatal::machine(format!("cannot save a trial in {}", self.output.folder().display()));
        self.journal.borrow_mut().add(self.output, &mut trial, logs).with_context(failed)
    }

    async fn masking<T>(&self, header: &Header, work: impl Future<Output = T>) -> T {
        tokio::select! {
            biased;
            never = keep_masked(self.journal, self.output, header) => match never {},
            done = work => done,
        }
    }
}

/// One trial may print a key before another sends it.
async fn keep_masked(journal: &RefCell<Journal>, output: &Output, header: &Header) -> Infallible {
    // An app may send a new credential with each request, so this takes only a small share of the time.
    const REST: u32 = 20;
    let mut news = secrets::news();
    while news.changed().await.is_ok() {
        let began = Instant::now();
        // It is done once more at the end, where a failure counts.
        let _ = journal.borrow_mut().mask_all(output, header);
        tokio::time::sleep(began.elapsed() * REST).await;
    }
    std::future::pending().await
}
