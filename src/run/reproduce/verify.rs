//! Checks a report against itself: every judgement must follow from its history, and the trials from the plan.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;

use anyhow::{Result, anyhow};
use serde::Serialize;

use super::change::FieldChange;
use super::rejudge::{Rejudged, rejudge};
use crate::check::history::{self, EventKind};
use crate::lab::grades;
use crate::report::coverage::{Ending, Search, Tally};
use crate::report::read::Document;
use crate::report::{Header, Identity, Trial};
use crate::runtime::lock_hash;

#[derive(Debug, Serialize)]
pub struct Flaw {
    /// The trial, or the adapter or search whose record is wrong.
    pub subject: String,
    pub problem: String,
}

/// A trial that earlier rules judged otherwise than today's do.
#[derive(Debug, Serialize)]
pub struct Correction {
    pub subject: String,
    pub changes: Vec<FieldChange>,
}

#[derive(Debug, Serialize)]
pub struct Verified {
    pub trials: usize,
    pub planned: usize,
    pub partial: bool,
    /// The report is of a search, whose schedules have no histories to judge.
    pub searched: bool,
    pub flaws: Vec<Flaw>,
    pub corrections: Vec<Correction>,
    /// The version of Killpoint that wrote the report.
    pub killpoint: String,
}

pub fn verify(document: &Document) -> Result<Verified> {
    let (header, trials) = (document.header()?, Vec::from_iter(0..document.trial_count()));
    let threads = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let parts = std::thread::scope(|scope| {
        let header = &header;
        let parts = trials.chunks(trials.len().div_ceil(threads).max(1));
        let parts = parts.map(|part| {
            scope.spawn(move || {
                Vec::from_iter(part.iter().map(|&index| Ok(examine(header, &document.trial_text(index)?))))
            })
        });
        Vec::from_iter(parts).into_iter().map(|part| part.join()).collect::<Result<Vec<_>, _>>()
    });
    let parts = parts.map_err(|_| anyhow!("{} holds a history that the checker cannot follow", document.name))?;
    let (mut ids, mut flaws, mut corrections) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (id, found)) in parts.into_iter().flatten().collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
        let subject = || id.as_ref().map_or_else(|| format!("trial {}", index + 1), Identity::to_string);
        flaws.extend(found.contradictions.into_iter().map(|problem| Flaw { subject: subject(), problem }));
        if !found.corrections.is_empty() {
            corrections.push(Correction { subject: subject(), changes: found.corrections });
        }
        ids.extend(id);
    }
    flaws.extend(against_plan(&header, &ids));
    for (spec, record) in &header.adapters {
        if record.lock.as_ref().is_some_and(|lock| Some(lock_hash(lock)) != record.environment.lockfile_hash) {
            flaws.push(Flaw { subject: spec.clone(), problem: "its lockfile does not have the recorded hash".into() });
        }
    }
    let searches = header.coverage.iter().flat_map(|coverage| &coverage.searches);
    for search in searches {
        let subject = || format!("the search of {} on {}", search.case, search.adapter);
        flaws.extend(
            contradictions(&header, search).map(|problem| Flaw { subject: subject(), problem: problem.into() }),
        );
    }
    let (planned, searched) = (header.plan().count(), header.coverage.is_some());
    Ok(Verified {
        trials: trials.len(),
        planned,
        partial: header.partial,
        searched,
        flaws,
        corrections,
        killpoint: header.killpoint,
    })
}

/// A search's counts can be checked only against each other.
fn contradictions(header: &Header, search: &Search) -> impl Iterator<Item = &'static str> {
    let adds_up = |parts: Vec<&Tally>| {
        let mut sum = Tally::default();
        for (fate, count) in parts.into_iter().flat_map(|part| part.parts()) {
            *sum.of(fate) = sum.of(fate).saturating_add(count);
        }
        sum == search.total
    };
    let by_point = search.points.iter().flat_map(|row| row.moves.values()).collect();
    let found = search.findings.iter().fold(0, |sum: usize, finding| sum.saturating_add(finding.schedules));
    let checks = [
        (adds_up(search.levels.iter().collect()) && adds_up(by_point), "its counts do not add up"),
        (
            search.complete == (Search::is_complete(search.ending, search.total) && !search.blind),
            "`complete` does not follow from its counts",
        ),
        (
            search.ending == Ending::NotClean || found == search.total.violation,
            "its findings and its violations differ",
        ),
        (search.findings.iter().all(|finding| header.cases.contains_key(&finding.case)), "a finding has no scenario"),
    ];
    checks.into_iter().filter_map(|(holds, problem)| (!holds).then_some(problem))
}

/// Takes the trial as text, so that a damaged one does not hide the rest.
fn examine(header: &Header, json: &[u8]) -> (Option<Identity>, Rejudged) {
    let flawed = |contradictions| Rejudged { contradictions, corrections: Vec::new() };
    let trial: Trial = match serde_json::from_slice(json) {
        Ok(trial) => trial,
        Err(error) => {
            return (serde_json::from_slice(json).ok(), flawed(vec![format!("it is damaged: {error} of the trial")]));
        }
    };
    // A trial of no known case is outside the plan, which is reported.
    let Some(case) = header.cases.get(&trial.id.case_key()) else { return (Some(trial.id), Rejudged::default()) };
    let mut found = flawed(damage(header, &trial));
    if trial.events.iter().zip(1..).all(|(event, expected)| event.seq == expected) {
        let again = rejudge(&trial.judgement, &grades::judge(case, &trial.events), case, &trial.events);
        found.contradictions.extend(again.contradictions);
        found.corrections = again.corrections;
    }
    (Some(trial.id), found)
}

/// What shows that a history is not as it was written.
pub fn damage(header: &Header, Trial { id, digest, events, .. }: &Trial) -> Vec<String> {
    if let Some((event, expected)) = events.iter().zip(1..).find(|(event, expected)| event.seq != *expected) {
        return vec![format!("event {expected} is missing or out of place: event {} stands there", event.seq)];
    }
    let mut problems = Vec::new();
    match (events.first().map(|event| &event.what), header.adapters.get(&id.adapter)) {
        (Some(EventKind::Begin { versions, .. }), Some(record)) if *versions != record.environment.versions => {
            problems.push("it ran on other versions than its adapter's record says".to_owned());
        }
        (Some(EventKind::Begin { .. }), _) => {}
        _ => problems.push("its history has no beginning".to_owned()),
    }
    if history::digest(events) != *digest {
        problems.push("its events do not have the recorded digest: some were removed, added or moved".to_owned());
    }
    problems
}

/// The trials must be those of the plan, each once and in its order. A partial report may lack some.
pub fn against_plan(header: &Header, ids: &[Identity]) -> Vec<Flaw> {
    let flaw = |id: &Identity, problem: &str| Flaw { subject: id.to_string(), problem: problem.to_owned() };
    let places: HashMap<Identity, usize> = header.plan().zip(0..).collect();
    let (mut flaws, mut seen, mut last) = (Vec::new(), HashSet::new(), 0);
    for id in ids {
        match places.get(id) {
            None => flaws.push(flaw(id, "it is not in the run's plan")),
            Some(_) if !seen.insert(id) => flaws.push(flaw(id, "it is in the report twice")),
            Some(&place) if std::mem::replace(&mut last, place) > place => flaws.push(flaw(id, "it is out of order")),
            Some(_) => {}
        }
    }
    if !header.partial {
        flaws.extend(header.plan().filter(|id| !seen.contains(id)).map(|id| flaw(&id, "it is planned, and missing")));
    }
    flaws
}
