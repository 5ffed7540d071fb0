//! Searches each scenario on each adapter, and publishes an ordinary report: the scenarios as they
//! are and the findings, each on every adapter, with the coverage beside them.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};

use super::cause::{self, Cause};
use super::files::Folder;
use super::lab::{Lab, PlayedSchedule};
use super::search::{Budget, Searcher};
use super::shrink::{confirm, shrink};
use crate::check::{Verdict, Violation};
use crate::report::coverage::{Coverage, Ending, Finding, Scope, Search};
use crate::report::{Header, Identity, Journal, Output, Trial};
use crate::run::{Finished, Fleet, Interrupt, Options, Plan};
use crate::spec::scenario::{Case, Scenario, Step};
use crate::support::exit::Fatal;
use crate::support::text;

pub struct SearchOrder {
    pub plan: Plan,
    pub scope: Scope,
    /// For each search.
    pub budget: Budget,
    pub options: Options,
}

pub async fn explore(request: &SearchOrder, out: &Path, interrupt: &Interrupt) -> Result<Finished> {
    let output = Output::open(out)?;
    let fleet = Fleet::prepare(&request.plan, request.options.jobs.startup, interrupt).await?;
    let header = request.plan.header(&fleet, &request.options);
    let finished = async {
        let journal = Journal::open(&output, &header, false)?;
        let session =
            Session { request, fleet: &fleet, interrupt, output: &output, journal, header, found: Vec::new() };
        session.run().await
    };
    let finished = finished.await;
    fleet.stop().await;
    finished
}

struct Session<'a> {
    request: &'a SearchOrder,
    fleet: &'a Fleet,
    interrupt: &'a Interrupt,
    output: &'a Output,
    journal: Journal,
    header: Header,
    /// Each with the place of its search.
    found: Vec<(usize, PlayedSchedule, Finding)>,
}

impl<'a> Session<'a> {
    async fn run(mut self) -> Result<Finished> {
        let (began, request) = (Instant::now(), self.request);
        let mut searches = Vec::new();
        for spec in self.fleet.adapters.keys() {
            for case in &request.plan.cases {
                searches.push(self.search(spec, case, searches.len()).await?);
            }
        }
        let failed = Fatal::machine(format!("cannot write the findings to {}", self.output.folder().display()));
        self.write_findings(&mut searches).context(failed)?;
        // The matrix then shows which adapters share a finding.
        for id in Vec::from_iter(self.header.plan().filter(|id| !self.journal.has(id))) {
            let case = self.header.cases[&id.case_key()].clone();
            if let Some(run) = self.lab(&id.adapter, &case).play_one(&case.scenario).await? {
                self.record(&id.adapter, &case, &run)?;
            }
        }
        let Self { mut header, mut journal, output, .. } = self;
        journal.mask_all(output, &header)?;
        header.run.took(began.elapsed());
        header.partial = self.interrupt.is_raised();
        header.coverage = Some(Coverage { scope: request.scope.clone(), searches });
        Finished::publish(output, header.clone(), journal.trials(&header))
    }

    fn lab<'c>(&self, spec: &str, case: &'c Case) -> Lab<'c>
    where
        'a: 'c,
    {
        let (fleet, Options { seed, jobs, .. }) = (self.fleet, &self.request.options);
        Lab { adapter: &fleet.adapters[spec], case, seed: *seed, jobs: *jobs, interrupt: self.interrupt }
    }

    fn record(&mut self, spec: &str, case: &Case, run: &PlayedSchedule) -> Result<()> {
        let id = Identity::new(spec, case, 0);
        if self.journal.has(&id) {
            return Ok(());
        }
        let mut trial = Trial::judge(id, case, run.played.events.clone());
        let failed = || Fatal::machine(format!("cannot save a trial in {}", self.output.folder().display()));
        self.journal.add(self.output, &mut trial, &run.played.logs).with_context(failed)
    }

    async fn search(&mut self, spec: &str, case: &Case, place: usize) -> Result<Search> {
        let (lab, SearchOrder { scope, budget, options, .. }) = (self.lab(spec, case), self.request);
        let mut searcher = Searcher::new(&lab, scope);
        // First as it is, so that a broken adapter is not taken for broken recovery.
        let clean = lab.play_one(&case.scenario).await?;
        clean.iter().try_for_each(|run| self.record(spec, case, run))?;
        let name = format!("{} on {spec}", case.key());
        let ending = match clean.as_ref().map(|run| (run, run.judgement.verdict)) {
            None => Ending::Interrupted,
            Some((_, Verdict::Unsupported)) => Ending::Unsupported,
            Some((_, Verdict::Inconclusive)) => Ending::NotClean,
            Some((_, Verdict::Violation)) => searcher.settle_for_it().await.map(|()| Ending::NotClean)?,
            Some((run, Verdict::Pass)) => searcher.search(run, *budget, (!options.quiet).then_some(&name)).await?,
        };
        let Searcher { ledger, mut causes, rules, .. } = searcher;
        for cause in &mut causes {
            shrink(&lab, cause).await?;
        }
        for cause in cause::regroup(causes) {
            let (status, reruns, repeats) = confirm(&lab, &cause).await?;
            let Cause { symptom, example, schedules } = cause;
            let message = example.judgement.violations.first().map_or("", Violation::sentence);
            let (invariant, code, message) = (symptom.invariant, symptom.code, message.to_owned());
            let finding = Finding { case: String::new(), invariant, code, message, schedules, status, reruns, repeats };
            self.found.push((place, example, finding));
        }
        Ok(ledger.close(spec, case.key(), ending, rules.omitted()))
    }

    fn write_findings(&mut self, searches: &mut [Search]) -> Result<()> {
        let folder = Folder::under(self.output.folder());
        // An interrupted search leaves an earlier whole report in place, and so its findings too.
        if !self.interrupt.is_raised() {
            folder.clear()?;
        }
        let mut written: Vec<(Case, Case)> = Vec::new();
        for (place, run, finding) in std::mem::take(&mut self.found) {
            let spec = searches[place].adapter.clone();
            let scenario = Scenario { title: title(&run.case.scenario), ..run.case.scenario.clone() };
            let found = Case { scenario, ..(*run.case).clone() };
            let is_same = |known: &Case| (&known.scenario, &known.workload) == (&found.scenario, &found.workload);
            let case = match written.iter().find(|(known, _)| is_same(known)) {
                Some((_, case)) => case.clone(),
                None => self.write(&folder, &spec, &found, &finding)?,
            };
            self.header.cases.insert(case.key(), case.clone());
            if !self.header.run.suites.contains(&case.suite) {
                self.header.run.suites.push(case.suite.clone());
            }
            self.record(&spec, &case, &run)?;
            searches[place].findings.push(Finding { case: case.key(), ..finding });
            written.push((found, case));
        }
        Ok(())
    }

    fn write(&self, folder: &Folder, spec: &str, found: &Case, finding: &Finding) -> Result<Case> {
        let means = cause::means(&found.scenario).into_iter().map(text::name);
        let words = Vec::from_iter([text::name(finding.invariant).replace('_', "-")].into_iter().chain(means));
        let name = format!("{}-{}", words.join("-"), &text::fingerprint(serde_json::to_vec(&found.scenario)?)[..6]);
        let mut header = Header { cases: Default::default(), ..self.header.clone() };
        header.run.workload = None;
        folder.write(&name, found, |file| {
            let stem = Path::new(file).file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let id = Identity {
                suite: file.to_owned(),
                scenario: stem,
                params: Default::default(),
                ..Identity::new(spec, found, 0)
            };
            format!(
                "Found from {} on {spec}: {}.\nViolates {}: {}\nRun it: {}",
                found.key(),
                finding.describe(),
                text::name(finding.invariant),
                text::line(&finding.message),
                header.rerun(&id)
            )
        })
    }
}

/// What happens in a scenario beyond a plain run.
fn title(scenario: &Scenario) -> String {
    let parts = scenario.steps.iter().flat_map(|step| {
        let own = step.breaks.iter().map(|name| format!("break {name}"));
        let faults = step.faults.iter().map(|fault| {
            let action = match (&fault.breaks, fault.status) {
                (Some(name), _) => format!("break {name}"),
                (_, Some(status)) => format!("reply {status}"),
                _ => text::name(fault.action),
            };
            format!("{}{action} at {}", if fault.late { "late " } else { "" }, fault.at)
        });
        let own = own.chain(step.together.then(|| "click twice at once".to_owned()));
        own.chain(step.latest_only.then(|| "deliver only the latest decision".to_owned())).chain(faults)
    });
    let parts = Vec::from_iter(parts);
    let name = |step: &Step| step.decision.map_or_else(|| text::name(step.kind), text::name);
    let plain = || Vec::from_iter(scenario.steps.iter().map(name));
    format!("Explored: {}", if parts.is_empty() { plain() } else { parts }.join(", then "))
}
