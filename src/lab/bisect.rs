//! Finds the first release of a package at which a trial's result or an observation changes.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use crate::check::Verdict;
use crate::run::reproduce::change::{FieldChange, changes};
use crate::run::reproduce::facts;
use crate::run::{self, Interrupt, Options, Plan};
use crate::runtime::{self, Pin};
use crate::support::console::aside;
use crate::support::exit::{Exit, Fatal};
use crate::support::text;
use crate::support::value::Object;

pub struct Bisection<'a> {
    /// One adapter, and the cases to watch.
    pub plan: Plan,
    /// The package, at any version.
    pub package: Pin,
    pub from: Option<String>,
    pub to: Option<String>,
    /// Try the releases in order, which also finds a change that a later release undid.
    pub every: bool,
    pub options: Options,
    pub interrupt: &'a Interrupt,
}

#[derive(Debug, Serialize)]
pub struct Bisected {
    pub package: String,
    /// The last release found to behave as the oldest does.
    pub last_same: String,
    pub first_changed: Option<String>,
    pub changes: Vec<FieldChange>,
    /// Other packages that had to move between those two releases, and may be the cause.
    pub moved_too: Vec<FieldChange>,
    /// Releases after `last_same` that could not be tried, and may hold the change.
    pub untried: Vec<String>,
    /// Why each skipped release could not be tried.
    pub skipped: BTreeMap<String, String>,
}

struct Probe {
    /// By case.
    results: BTreeMap<String, Object>,
    versions: BTreeMap<String, String>,
}

impl Bisection<'_> {
    pub async fn run(&self) -> Result<Bisected> {
        let releases = self.releases().await?;
        let mut skipped = BTreeMap::new();
        let try_release = async |at: usize| {
            let probed = self.probe(Some(&releases[at])).await?;
            let said = match &probed {
                Ok(probe) => summary(probe),
                Err(why) => format!("skipped: {}", text::clip(why, 300)),
            };
            if !self.options.quiet {
                aside(text::line(&format!("{}@{}: {said}", self.package.package, releases[at])));
            }
            Ok(probed.map_err(|why| skipped.insert(releases[at].clone(), why)).ok())
        };
        let differs = |old: &Probe, new: &Probe| !changes(&old.results, &new.results).is_empty();
        let Some(((at, same), changed)) = narrow(releases.len(), self.every, try_release, differs).await? else {
            bail!(Fatal::machine("fewer than two of the releases can be installed and run"));
        };
        let end = changed.as_ref().map_or(releases.len(), |(at, _)| *at);
        let other = changed.as_ref().map_or(&same, |(_, probe)| probe);
        let mut moved_too = changes(&same.versions, &other.versions);
        moved_too.retain(|change| !self.is_package(&change.field));
        Ok(Bisected {
            package: self.package.package.clone(),
            last_same: releases[at].clone(),
            first_changed: releases.get(end).cloned(),
            changes: changes(&same.results, &other.results),
            moved_too,
            untried: releases[at + 1..end].to_vec(),
            skipped,
        })
    }

    /// Python's names have several spellings.
    fn is_package(&self, name: &str) -> bool {
        name.replace(['_', '.'], "-").eq_ignore_ascii_case(&self.package.package.replace(['_', '.'], "-"))
    }

    /// The stable releases in the range, oldest first.
    async fn releases(&self) -> Result<Vec<String>> {
        let package = &self.package.package;
        let taker = self.plan.adapters.values().find(|adapter| adapter.takes(&self.package));
        let environment = taker.and_then(|adapter| adapter.manifest.environment.as_ref());
        let environment =
            environment.with_context(|| format!("{} does not use {package}", text::list(self.plan.adapters.keys())))?;
        let all = self.interrupt.unless_raised(runtime::releases(environment.runtime, package)).await?;
        let all = all.context(Fatal::machine("cannot bisect"))?;
        let place = |version: &str| match all.iter().position(|release| release == version) {
            None if version == "latest" => Ok(all.len().saturating_sub(1)),
            found => found.with_context(|| format!("{package} has no stable release {version}")),
        };
        let to = place(self.to.as_deref().unwrap_or("latest"))?;
        let from = match &self.from {
            Some(from) => from.clone(),
            None => {
                let locked = self
                    .probe(None)
                    .await?
                    .map_err(|why| Fatal::machine(format!("the locked release does not run: {why}")))?;
                let version = locked.versions.into_iter().find(|(name, _)| self.is_package(name));
                version.with_context(|| format!("the adapter does not record {package}: give --from"))?.1
            }
        };
        let start = place(&from)?;
        ensure!(start < to, "there is no release after {from} in the range: give an older --from or a later --to");
        Ok(all[start..=to].to_vec())
    }

    /// Runs the cases on one release, or on the locked one. The inner error says why that release is of no use.
    async fn probe(&self, version: Option<&str>) -> Result<Result<Probe, String>> {
        let pins = Vec::from_iter(version.map(|version| Pin { version: version.to_owned(), ..self.package.clone() }));
        let (plan, options) = (Plan { pins, ..self.plan.clone() }, Options { quiet: true, ..self.options.clone() });
        let out = tempfile::tempdir().context(Fatal::machine("cannot make a temporary folder"))?;
        let finished = run::execute(&plan, &options, out.path(), self.interrupt).await;
        ensure!(!self.interrupt.is_raised(), Fatal(Exit::Inconclusive, "interrupted".to_owned()));
        let finished = match finished {
            Ok(finished) => finished,
            Err(error) => return Ok(Err(format!("{error:#}"))),
        };
        let mut results = BTreeMap::new();
        for trial in &finished.trials {
            match trial.judgement.verdict {
                Verdict::Inconclusive => return Ok(Err(trial.judgement.doubts.join("; "))),
                Verdict::Unsupported => {
                    bail!("{} is unsupported: {}", trial.id, trial.judgement.reason.as_deref().unwrap_or_default())
                }
                Verdict::Pass | Verdict::Violation => results.insert(trial.id.case_key(), facts(trial)),
            };
        }
        let versions = finished.header.adapters.into_values().flat_map(|record| record.environment.versions).collect();
        Ok(Ok(Probe { results, versions }))
    }
}

fn summary(probe: &Probe) -> String {
    let one = |facts: &Object| {
        let said = ["verdict", "outcome", "observations"].iter().filter_map(|name| facts.get(*name));
        Vec::from_iter(said.map(crate::support::value::text).filter(|text| text != "{}")).join(", ")
    };
    Vec::from_iter(probe.results.values().map(one)).join("; ")
}

type Tried<T> = (usize, T);

/// The last usable place found like the first usable one, and the first unlike it. Nothing if fewer
/// than two are usable. No place is tried twice.
async fn narrow<T>(
    count: usize,
    every: bool,
    mut probe: impl AsyncFnMut(usize) -> Result<Option<T>>,
    differs: impl Fn(&T, &T) -> bool,
) -> Result<Option<(Tried<T>, Option<Tried<T>>)>> {
    let mut open = Vec::from_iter(0..count);
    let (mut same, mut changed, mut usable): (Option<Tried<T>>, _, _) = (None, None, 0);
    while !open.is_empty() {
        let at = open.remove(match (&same, &changed) {
            (Some(_), None) if !every => open.len() - 1,
            (Some(_), Some(_)) => open.len() / 2,
            _ => 0,
        });
        let Some(result) = probe(at).await? else { continue };
        usable += 1;
        if same.as_ref().is_some_and(|(_, old)| differs(old, &result)) {
            open.retain(|&place| place < at);
            changed = Some((at, result));
        } else {
            open.retain(|&place| place > at);
            same = Some((at, result));
        }
    }
    Ok(same.filter(|_| usable > 1).map(|same| (same, changed)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a release's behaviour, and `-` is one that won't install.
    async fn search(releases: &str, every: bool) -> Option<(usize, Option<usize>)> {
        let probe = async |at: usize| Ok(Some(releases.as_bytes()[at]).filter(|&release| release != b'-'));
        let found = narrow(releases.len(), every, probe, |old, new| old != new).await.unwrap();
        found.map(|((same, _), changed)| (same, changed.map(|(at, _)| at)))
    }

    #[tokio::test]
    async fn the_first_change_is_found_among_broken_releases() {
        for every in [false, true] {
            assert_eq!(search("aaaaabbccc", every).await, Some((4, Some(5))));
            assert_eq!(search("--a-a--bb-", every).await, Some((4, Some(7))));
            assert_eq!(search("aaa-", every).await, Some((2, None)));
            assert_eq!(search("-a--", every).await, None);
        }
    }

    #[tokio::test]
    async fn only_trying_every_release_finds_a_change_that_was_undone() {
        assert_eq!(search("aabaa", false).await, Some((4, None)));
        assert_eq!(search("aabaa", true).await, Some((1, Some(2))));
    }
}
