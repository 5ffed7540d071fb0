//! Runs a plan and publishes its report.

use std::cell::RefCell;
use std::path::Path;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, ensure};

use super::conductor::Conductor;
use super::{Finished, Fleet, Interrupt, Options, Plan, Unpublished, resume, withheld};
use crate::report::{FORMAT, Header, Journal, Output, Run};
use crate::spec::scenario::SWEEP;
use crate::support::exit::Fatal;
use crate::support::limits;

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
    let mut plan = Plan { cases, ..plan.clone() };
    if models.is_some() && plan.sweep.take().is_some() {
        plan.run.untried.push(format!("{SWEEP}, since a live model need not take the same way twice"));
    }
    if let Some(sweep) = &mut plan.sweep {
        withheld::restore(std::slice::from_mut(&mut sweep.plain), plan.run.workload.as_deref());
    }
    let plan = &plan;
    let planned = (plan.adapters.len() * plan.cases.len()).saturating_mul(options.repeat as usize);
    ensure!(planned <= limits::TRIALS, "{planned} trials are more than the limit of {}", limits::TRIALS);
    let output = Output::open(out)?;
    let all = plan.cases.iter().chain(plan.sweep.as_ref().map(|sweep| &sweep.plain)).cloned().collect();
    let fleet = Fleet::prepare(&Plan { cases: all, ..plan.clone() }, options.jobs.startup, interrupt).await?;
    let mut header = plan.header(&fleet, options);
    header.run.model = models.as_ref().map(|models| models.record.clone());
    let began = Instant::now();
    let played = async {
        let journal = RefCell::new(open_journal(plan, &header, options, &output)?);
        let conductor = Conductor {
            plan,
            fleet: &fleet,
            models: models.as_ref(),
            options,
            output: &output,
            journal: &journal,
            interrupt,
        };
        let played = conductor.play(&mut header).await;
        let mut journal = journal.into_inner();
        played.and(journal.mask_all(&output, &header)).map(|()| journal)
    };
    let journal = played.await;
    fleet.stop().await;
    let journal = journal?;

    header.run.took(began.elapsed());
    let partial = header.partial || !header.plan().all(|id| journal.has(&id));
    header.partial = partial;
    Ok(Unpublished { header, journal, output })
}

fn open_journal(plan: &Plan, header: &Header, options: &Options, output: &Output) -> Result<Journal> {
    let failed = || format!("cannot start in {}", output.folder().display());
    let mut journal = Journal::open(output, header, options.resume).with_context(failed)?;
    resume::drop_outdated(plan, &mut journal, output).with_context(|| Fatal::machine(failed()))?;
    Ok(journal)
}
