//! Runs a plan and publishes its report.

use std::cell::RefCell;
use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, ensure};

use super::models::{ModelFlags, Models};
use super::plain;
use super::progress::Progress;
use super::{Finished, Fleet, Interrupt, Jobs, Plan, Unpublished, control, play_all, resume, withheld};
use crate::check::Verdict;
use crate::report::{FORMAT, Header, Identity, Journal, Output, Run, Shard, Trial};
use crate::spec::scenario::Case;
use crate::support::console::aside;
use crate::support::exit::Fatal;
use crate::support::{limits, secrets, text};
use crate::trial::{Monitor, Played, Setup};

#[derive(Debug, Clone, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub jobs: Jobs,
    /// Recorded in the report. Each trial's workers get it, plus the repeat index, as KILLPOINT_SEED
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Run each trial this many times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    pub repeat: u32,
    /// Run only the Ith of N even parts; `merge` joins them
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Keep the trials that an unfinished run into the same --out concluded
    #[arg(long)]
    pub resume: bool,
    /// Show no progress
    #[arg(long, short)]
    pub quiet: bool,
    #[command(flatten)]
    pub model: ModelFlags,
    /// On a user's app the plain case comes first, and no other trial follows if it proves nothing.
    #[arg(skip)]
    pub plain_first: bool,
}

impl Options {
    pub fn new(jobs: Jobs) -> Self {
        Self {
            jobs,
            seed: 0,
            repeat: 1,
            shard: None,
            resume: false,
            quiet: false,
            model: ModelFlags::default(),
            plain_first: false,
        }
    }
}

impl Plan {
    /// The header of this plan's report, as it is before any trial.
    pub fn header(&self, fleet: &Fleet, options: &Options) -> Header {
        let run = Run {
            started: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            os: std::env::consts::OS.to_owned(),
            arch: std::env::consts::ARCH.to_owned(),
            seed: options.seed,
            repeat: options.repeat,
            shard: options.shard,
            seconds: 0.0,
            sandbox: fleet.sandbox,
            startup: options.jobs.startup_flags(),
            ..self.run.clone()
        };
        let cases = self.cases.iter().map(|case| (case.key(), (**case).clone())).collect();
        Header {
            format: FORMAT,
            killpoint: env!("CARGO_PKG_VERSION").to_owned(),
            partial: false,
            run,
            adapters: fleet.records(),
            cases,
            coverage: None,
            gate: None,
        }
    }
}

pub async fn execute(plan: &Plan, options: &Options, out: &Path, interrupt: &Interrupt) -> Result<Finished> {
    conduct(plan, options, out, interrupt).await?.publish()
}

/// Runs the trials, and leaves it to the caller to publish them.
pub async fn conduct(plan: &Plan, options: &Options, out: &Path, interrupt: &Interrupt) -> Result<Unpublished> {
    let models = options.model.models(plan.adapters.values())?;
    let mut cases = options.model.cases(&plan.cases);
    withheld::restore(&mut cases, plan.run.workload.as_deref());
    let plan = &Plan { cases, ..plan.clone() };
    let planned = (plan.adapters.len() * plan.cases.len()).saturating_mul(options.repeat as usize);
    ensure!(planned <= limits::TRIALS, "{planned} trials are more than the limit of {}", limits::TRIALS);
    let output = Output::open(out)?;
    let fleet = Fleet::prepare(plan, options.jobs.startup, interrupt).await?;
    let mut header = plan.header(&fleet, options);
    header.run.model = models.as_ref().map(|models| models.record.clone());
    let began = Instant::now();
    let played = async {
        let journal = RefCell::new(open_journal(plan, &header, options, &output)?);
        let played = tokio::select! {
            biased;
            never = keep_masked(&journal, &output, &header) => match never {},
            played = play(plan, &fleet, models.as_ref(), &header, options, (&output, &journal), interrupt) => played,
        };
        let mut journal = journal.into_inner();
        played.and(journal.mask_all(&output, &header)).map(|()| journal)
    };
    let journal = played.await;
    fleet.stop().await;
    let journal = journal?;

    header.run.took(began.elapsed());
    let partial = !header.plan().all(|id| journal.has(&id));
    header.partial = partial;
    Ok(Unpublished { header, journal, output })
}

fn open_journal(plan: &Plan, header: &Header, options: &Options, output: &Output) -> Result<Journal> {
    let failed = || format!("cannot start in {}", output.folder().display());
    let mut journal = Journal::open(output, header, options.resume).with_context(failed)?;
    resume::drop_outdated(plan, &mut journal, output).with_context(|| Fatal::machine(failed()))?;
    Ok(journal)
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

async fn play(
    plan: &Plan,
    fleet: &Fleet,
    models: Option<&Models>,
    header: &Header,
    options: &Options,
    (output, journal): (&Output, &RefCell<Journal>),
    interrupt: &Interrupt,
) -> Result<()> {
    let mut open: Vec<_> = header.plan().filter(|id| !journal.borrow().has(id)).collect();
    if let kept @ 1.. = header.plan().count() - open.len() {
        aside(format!("Keeping {} of the unfinished run.", text::count(kept, "trial")));
    }
    let progress = Progress::new(open.len(), options.quiet);
    let is_first = |id: &Identity| options.plain_first && plain::is_plain(header, id);
    // Each shard plays the plain case, and only one reports it. A resumed run learns the app's keys from it again.
    let is_due = |id: &Identity| !journal.borrow().has(id) || journal.borrow().knew_more;
    let mut first = Vec::from_iter(header.whole_plan().filter(|id| is_first(id) && is_due(id)));
    let save = |mut trial: Trial, logs: &[Vec<u8>]| {
        progress.advance(&trial);
        let failed = || Fatal::machine(format!("cannot save a trial in {}", output.folder().display()));
        journal.borrow_mut().add(output, &mut trial, logs).with_context(failed)
    };
    let unusable = control::unusable(plan, fleet, options.jobs, interrupt).await?;
    first.retain(|id| !unusable.contains_key(&id.adapter));
    for id in open.extract_if(.., |id| unusable.contains_key(&id.adapter)) {
        save(Trial::judge(id.clone(), &header.cases[&id.case_key()], unusable[&id.adapter].clone()), &[])?;
    }
    let setup_of = |id: Identity, case: Arc<Case>| {
        let setup = Setup {
            adapter: fleet.adapters.get(&id.adapter)?.clone(),
            case,
            seed: header.run.seed_of(&id),
            model: models.map(|models| models.source(&id)),
            monitor: Some(Monitor {
                name: id.to_string(),
                logs: Journal::live_logs(output, &id),
                quiet: options.quiet,
            }),
            leave: None,
        };
        Some((id, setup))
    };
    let setup = |id: Identity| {
        let case = plan.cases.get(header.cases.get_index_of(&id.case_key())?)?.clone();
        setup_of(id, case)
    };

    let (own, mut broken) = (Vec::from_iter(open.extract_if(.., |id| is_first(id))), Vec::new());
    let mut probes = plain::unvouched(header, open.iter().filter(|_| options.plain_first).cloned().filter_map(setup));
    let mut first = Vec::from_iter(first.into_iter().filter_map(setup));
    for (id, probe) in &probes {
        let case = plain::plain_case(&probe.case.workload)?;
        first.extend(setup_of(Identity::new(&id.adapter, &case, 0), case.into()));
    }
    play_all(first, options.jobs, interrupt, |id, setup, Played { events, logs }| {
        let trial = Trial::judge(id, &setup.case, events);
        progress.suspend(|| plain::explain(&setup.case, &trial));
        broken.extend((trial.judgement.verdict == Verdict::Inconclusive).then(|| trial.id.adapter.clone()));
        if own.contains(&trial.id) { save(trial, &logs) } else { Ok(()) }
    })
    .await?;

    // A plain case that nobody asked for stops the run only if a trial that was asked for proves nothing either.
    probes.retain(|(id, _)| broken.contains(&id.adapter));
    open.retain(|id| probes.iter().all(|(probe, _)| probe != id));
    play_all(probes, options.jobs, interrupt, |id, setup, Played { events, logs }| {
        let trial = Trial::judge(id, &setup.case, events);
        broken.retain(|adapter| *adapter != trial.id.adapter || trial.judgement.verdict == Verdict::Inconclusive);
        save(trial, &logs)
    })
    .await?;
    if let left @ 1.. = open.extract_if(.., |id| broken.contains(&id.adapter)).count() {
        progress
            .suspend(|| aside(format!("Not run until the plain case works: {}.", text::count(left, "other trial"))));
    }

    play_all(open.into_iter().filter_map(setup), options.jobs, interrupt, |id, setup, Played { events, logs }| {
        save(Trial::judge(id, &setup.case, events), &logs)
    })
    .await
}
