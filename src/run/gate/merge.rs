//! Joins the shards of one run into the report that it would have written whole.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::report::{Header, Journal, OWN_FOLDER, Output, Run, Shard, Trial};
use crate::run::Unpublished;
use crate::run::reproduce::Saved;
use crate::run::reproduce::change::changes;
use crate::run::reproduce::verify::{against_plan, damage};
use crate::spec::scenario::SWEEP;
use crate::support::console::warn;
use crate::support::text;

/// At most this many missing shards or differences are named.
const NAMED: usize = 8;

/// Every shard of one run.
pub struct Shards {
    /// That of the whole run.
    pub header: Header,
    parts: Vec<Part>,
}

struct Part {
    saved: Saved,
    shard: Shard,
    header: Header,
}

impl Shards {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let parts = in_order(paths.iter().map(|path| Part::read(path)).collect::<Result<_>>()?)?;
        let runs = || parts.iter().map(|part| &part.header.run);
        let started = runs().map(|run| run.started.clone()).min().unwrap_or_default();
        let seconds = runs().map(|run| run.seconds).fold(0.0, f64::max);
        let first = parts.first().context("there is no shard")?;
        let sandbox = runs().map(|run| run.sandbox).min().unwrap_or_default();
        let run = Run { started, seconds, sandbox, shard: None, ..first.header.run.clone() };
        let mut header = Header { run, killpoint: env!("CARGO_PKG_VERSION").to_owned(), ..first.whole() };
        join_sweeps(&mut header, &parts);
        Ok(Self { header, parts })
    }

    pub fn merge(self, out: &Path) -> Result<Unpublished> {
        let output = Output::open(out)?;
        let mut journal = Journal::open(&output, &self.header, false)?;
        for part in &self.parts {
            let mut overruled = Vec::new();
            for saved in part.saved.document.trials::<Trial>() {
                let saved = saved?;
                let claimed = saved.judgement.verdict;
                let mut trial = part.judge_again(saved)?;
                if trial.judgement.verdict != claimed {
                    let [claimed, found] = [claimed, trial.judgement.verdict].map(text::name);
                    overruled.push(format!("{} ({found}, not {claimed})", trial.id));
                }
                output.adopt_logs(part.saved.folder(), &mut trial)?;
                journal.add(&output, &mut trial, &[])?;
            }
            if !overruled.is_empty() {
                let (count, some) = (text::count(overruled.len(), "trial"), text::list(overruled.iter().take(NAMED)));
                warn(format!("{} has {count} whose history shows another verdict, which counts: {some}", part.name()));
            }
        }
        Ok(Unpublished { header: self.header, journal, output })
    }
}

impl Part {
    fn read(path: &Path) -> Result<Self> {
        let saved = Saved::open(path)?;
        let (header, name) = (saved.document.header()?, &saved.document.name);
        let shard = header.run.shard.with_context(|| format!("{name} is no shard: it ran without --shard"))?;
        ensure!(!header.partial, "{name}, shard {shard}, is partial: finish it with --resume");
        if let Some(flaw) = against_plan(&header, &saved.ids()?).first() {
            bail!("{name} does not hold the trials of shard {shard}: {}: {}", flaw.subject, flaw.problem);
        }
        Ok(Self { saved, shard, header })
    }

    /// Only a shard's histories are taken on trust, and only if they are whole.
    fn judge_again(&self, trial: Trial) -> Result<Trial> {
        if let Some(problem) = damage(&self.header, &trial).first() {
            bail!("{} is damaged: {}: {problem}", self.name(), trial.id);
        }
        let Trial { id, logs, events, .. } = trial;
        let case = self.header.cases.get(&id.case_key()).with_context(|| format!("{id} has no scenario"))?;
        Ok(Trial { logs, ..Trial::judge(id, case, events) })
    }

    /// The header without what is each shard's own.
    fn whole(&self) -> Header {
        let mut header = self.header.clone();
        header.cases.retain(|_, case| !case.is_swept());
        header.run.untried.retain(|what| !what.starts_with(SWEEP));
        Header { run: Run { shard: None, ..header.run.essence() }, gate: None, ..header }
    }

    fn name(&self) -> &str {
        &self.saved.document.name
    }
}

/// Each shard has derived the sweep from its own plain case, and an app need not take quite the same way each time.
fn join_sweeps(whole: &mut Header, parts: &[Part]) {
    let (mut played, mut seen) = (BTreeMap::new(), BTreeSet::new());
    for Part { header, .. } in parts {
        seen.extend(header.cases.keys().filter(|key| !whole.cases.contains_key(*key)));
        let own = header.plan().map(|id| id.case_key()).filter(|key| !whole.cases.contains_key(key));
        played.extend(own.map(|key| (key.clone(), header.cases[&key].clone())));
    }
    let missed = seen.into_iter().filter(|key| !played.contains_key(*key));
    let missed = missed.map(|key| format!("{key}, since its shard's plain case did not reach that point"));
    whole.run.untried.extend(missed);
    whole.cases.extend(played);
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
