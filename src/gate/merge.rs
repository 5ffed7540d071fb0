//! Joins the shards of one run into the report that it would have written whole.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::report::{Header, OWN_FOLDER, Output, Report, Run, Shard};
use crate::reproduce::Saved;
use crate::reproduce::change::changes;
use crate::reproduce::verify::against_plan;
use crate::run::Finished;
use crate::text;

/// At most this many missing shards or differences are named.
const NAMED: usize = 8;

struct Part {
    saved: Saved,
    shard: Shard,
    report: Report,
}

pub fn merge(paths: &[PathBuf], out: &Path) -> Result<Finished> {
    let mut parts = in_order(paths.iter().map(|path| Part::read(path)).collect::<Result<_>>()?)?;
    let runs = || parts.iter().map(|part| &part.report.header.run);
    let started = runs().map(|run| run.started.clone()).min().unwrap_or_default();
    let seconds = runs().map(|run| run.seconds).fold(0.0, f64::max);
    let startup = runs().next().map(|run| run.startup.clone()).unwrap_or_default();
    let mut header = parts.first().context("there is no shard")?.whole();
    header.run = Run { started, seconds, startup, ..header.run };

    let output = Output::open(out)?;
    for Part { saved, report, .. } in &mut parts {
        report.trials.iter_mut().try_for_each(|trial| output.adopt_logs(saved.folder(), trial))?;
    }
    // Each shard holds exactly its plan, so taking from them in turn undoes the deal.
    let mut hands = Vec::from_iter(parts.into_iter().map(|part| part.report.trials.into_iter()));
    Finished::publish(&output, header, (0..hands.len()).cycle().map_while(|turn| hands[turn].next()).map(Ok))
}

impl Part {
    fn read(path: &Path) -> Result<Self> {
        let saved = Saved::open(path)?;
        let (report, name) = (saved.report()?, &saved.document.name);
        let shard = report.header.run.shard.with_context(|| format!("{name} is no shard: it ran without --shard"))?;
        ensure!(!report.header.partial, "{name}, shard {shard}, is partial: finish it with --resume");
        let ids = Vec::from_iter(report.trials.iter().map(|trial| trial.id.clone()));
        if let Some(flaw) = against_plan(&report.header, &ids).first() {
            bail!("{name} does not hold the trials of shard {shard}: {}: {}", flaw.subject, flaw.problem);
        }
        Ok(Self { saved, shard, report })
    }

    /// The header without what is each shard's own.
    fn whole(&self) -> Header {
        let header = self.report.header.clone();
        Header { run: Run { shard: None, ..header.run.essence() }, ..header }
    }

    fn name(&self) -> &str {
        &self.saved.document.name
    }
}

/// Every shard of one run, each once.
fn in_order(parts: Vec<Part>) -> Result<Vec<Part>> {
    let Some(first) = parts.first() else { return Ok(parts) };
    let (whole, count) = (first.whole(), first.shard.count);
    for part in &parts[1..] {
        let (other, both) = (part.whole(), format!("{} and {} are mismatched shards", first.name(), part.name()));
        ensure!(part.shard.count == count, "{both}: {} and {}", first.shard, part.shard);
        if let Some(spec) = whole.with_other_files(&other) {
            bail!("{both}: the files of {spec} differ between them. {OWN_FOLDER}");
        }
        let differences = changes(&whole, &other);
        ensure!(differences.is_empty(), "{both}: {}", text::list(differences.iter().take(NAMED)));
        ensure!(whole.whole_plan().eq(other.whole_plan()), "{both}: their adapters or suites are in another order");
    }
    let mut by_index = BTreeMap::new();
    for part in parts {
        let name = part.name().to_owned();
        if let Some(twin) = by_index.insert(part.shard.index, part) {
            bail!("shard {} is repeated: it is both {} and {name}", twin.shard, twin.name());
        }
    }
    let missing = (1..=count).filter(|index| !by_index.contains_key(index)).map(|index| Shard { index, count });
    let lacking = text::count(count - by_index.len(), "shard");
    ensure!(by_index.len() == count, "missing {lacking}: {}", text::list(missing.take(NAMED)));
    Ok(by_index.into_values().collect())
}
