//! Runs a report's or a table's trials again, on the recorded packages, and compares.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;

use super::compare::{Comparison, Presence, compare};
use super::table::PublishedTable;
use super::{Saved, Side, trust};
use crate::check::Verdict;
use crate::report::{Header, Identity, Output, Report, Run, Trial};
use crate::run::{self, Finished, Interrupt, Options, Plan};
use crate::runtime::{Pin, lock_hash};
use crate::spec::adapter::{Adapter, Versions};
use crate::spec::scenario;
use crate::support::exit::{Exit, Fatal};
use crate::support::text;

/// Package versions by SPEC, for adapters whose lockfile is not at hand.
type Wanted = IndexMap<String, BTreeMap<String, String>>;

pub struct Reproduced {
    /// The title and credit of a published table.
    pub source: Option<String>,
    /// The report is of a search, of which only the scenarios and findings ran again.
    pub searched: bool,
    pub finished: Finished,
    pub comparison: Comparison,
}

pub async fn reproduce(
    path: &Path,
    out: &Path,
    mut options: Options,
    trusted: bool,
    interrupt: &Interrupt,
) -> Result<Reproduced> {
    let saved = Saved::open(path)?;
    let name = &saved.document.name;
    ensure!(!Output::replaces(out, &saved.file), "the new report would replace {name}: choose another --out");
    let recorded = Side::read(&saved)?;
    let (mut plan, wanted, source, is_whole);
    let mut searched = false;
    if let Some(table) = &recorded.table {
        (plan, wanted) = plan_table(table).with_context(|| name.clone())?;
        (source, is_whole) = (Some(format!("{}. {}", table.title, table.credit)), false);
    } else {
        let header = saved.document.header()?;
        // Only the replay of a live model needs all the histories at once.
        let report =
            if header.run.model.is_some() { saved.document.report()? } else { Report { header, trials: Vec::new() } };
        searched = report.header.coverage.is_some();
        let Run { seed, repeat, shard, .. } = report.header.run;
        options = Options { seed, repeat, shard, model: crate::run::ModelFlags::replaying(&report), ..options };
        (plan, wanted) = plan_report(&saved, &report.header)?;
        (is_whole, source) = (!report.header.partial, None);
    }
    if !trusted {
        trust::require_own(&plan)?;
    }
    for (spec, versions) in &wanted {
        interrupt.unless_raised(resolve(&mut plan, spec, versions, &options, trusted)).await??;
    }
    let finished = run::execute(&plan, &options, out, interrupt).await?;
    let mut comparison = compare(&recorded, &Side::read(&Saved::open(&finished.folder)?)?)?;
    // What a stopped run never reached, or a table leaves out, differs from nothing.
    comparison.trials.retain(|trial| match trial.change {
        Presence::Added => is_whole,
        Presence::Removed => !finished.header.partial,
        Presence::Changed => true,
    });
    Ok(Reproduced { source, searched, finished, comparison })
}

impl Reproduced {
    /// A violation that comes again is reproduced. A trial that this machine could not conclude refutes nothing.
    pub fn exit(&self) -> Exit {
        let Finished { header, trials, .. } = &self.finished;
        let with = |verdict| trials.iter().filter(move |trial| trial.judgement.verdict == verdict);
        let doubtful: HashSet<&Identity> =
            with(Verdict::Inconclusive).filter(|trial| !has_diverged(trial)).map(|trial| &trial.id).collect();
        let concluded = with(Verdict::Inconclusive).next().is_none();
        let ran = trials.iter().any(|trial| trial.judgement.verdict.is_concluded());
        match () {
            () if self.comparison.trials.iter().any(|trial| !doubtful.contains(&trial.id)) => Exit::Failed,
            () if !concluded || !ran || header.partial || self.comparison.same == 0 => Exit::Inconclusive,
            () => Exit::Passed,
        }
    }
}

/// The worker asked a replayed model something else than it asked the live one, which is a mismatch.
fn has_diverged(trial: &Trial) -> bool {
    trial.judgement.doubts.iter().any(|doubt| doubt.contains(crate::world::live::DIVERGED))
}

fn plan_report(saved: &Saved, header: &Header) -> Result<(Plan, Wanted)> {
    let cases = header.cases.values().cloned().map(Arc::new).collect();
    let (mut plan, mut wanted) = (Plan { cases, run: header.run.clone(), ..Plan::default() }, Wanted::new());
    for (spec, record) in &header.adapters {
        let (adapter, packed) = match &saved.pack {
            Some(pack) => pack.adapter(spec, record).with_context(|| format!("cannot load {spec} from the pack"))?,
            None => {
                let hint =
                    || format!("cannot load {spec}: start in the folder where the run did, or ask for its `pack`");
                (Adapter::load(&record.argument).with_context(hint)?, None)
            }
        };
        let adapter = adapter.fitted(header.cases.values());
        let own = adapter.lock()?;
        match record.lock.clone().or(packed) {
            Some(lock) if Some(&lock) != own.as_ref() => drop(plan.locks.insert(spec.clone(), lock)),
            None if own.is_some_and(|own| Some(lock_hash(&own)) != record.environment.lockfile_hash) => {
                wanted.insert(spec.clone(), record.environment.versions.clone());
            }
            _ => {}
        }
        plan.adapters.insert(spec.clone(), adapter);
    }
    Ok((plan, wanted))
}

fn plan_table(table: &PublishedTable) -> Result<(Plan, Wanted)> {
    let suites = scenario::built_in_suites();
    ensure!(suites.contains(&table.suite), text::unknown("suite", &table.suite, suites));
    let mut cases = scenario::load_suite(&table.suite, None)?;
    cases.retain(|case| table.trials.iter().any(|cell| cell.scenario == case.name));
    let load = |spec: &String| Ok((spec.clone(), Adapter::load(spec)?));
    let plan = Plan {
        adapters: table.adapters.keys().map(load).collect::<Result<_>>()?,
        cases: cases.into_iter().map(Arc::new).collect(),
        run: Run { suites: vec![table.suite.clone()], ..Run::default() },
        ..Plan::default()
    };
    Ok((plan, table.adapters.iter().map(|(spec, column)| (spec.clone(), column.versions.clone())).collect()))
}

/// Gives an adapter a lock with the recorded versions, unless its own has them.
async fn resolve(
    plan: &mut Plan,
    spec: &str,
    versions: &BTreeMap<String, String>,
    options: &Options,
    trusted: bool,
) -> Result<()> {
    let Some(adapter) = plan.adapters.get(spec) else { return Ok(()) };
    let startup = options.jobs.startup;
    let prepare = async |pins: &[Pin]| {
        let ready = adapter.clone().prepare(Versions { pins, lock: None }, startup, &[]).await;
        ready.with_context(|| Fatal::machine(format!("cannot set up {spec} on the recorded versions")))
    };
    let own = prepare(&[]).await?.launch.facts.versions;
    let others = versions.iter().filter(|(package, version)| own.get(*package) != Some(version));
    let pins: Vec<Pin> =
        others.map(|(package, version)| format!("{package}@{version}").parse()).collect::<Result<_>>()?;
    if pins.is_empty() {
        return Ok(());
    }
    if let Some(pin) = pins.iter().find(|pin| !adapter.takes(pin)) {
        anyhow::bail!("{pin} is recorded, but {spec} does not use that package: reproduce it from its pack");
    }
    if !trusted {
        trust::refuse(Vec::from_iter(
            pins.iter().map(|pin| format!("{pin}, which is not the version locked for {spec}")),
        ))?;
    }
    let lock = prepare(&pins).await?.launch.lock;
    plan.locks.extend(lock.map(|lock| (spec.to_owned(), lock)));
    plan.run.with.extend(pins.iter().map(Pin::to_string));
    Ok(())
}
