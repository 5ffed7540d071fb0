//! Shrinks the failed trials of the suite `shapes` to the values that matter, and saves each as a scenario.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use crate::check::{Judgement, Verdict};
use crate::lab::shapes;
use crate::report::Trial;
use crate::run::explore::{Folder, Lab};
use crate::run::{Fleet, Interrupt, Options, Plan, Unpublished};
use crate::spec::scenario::Case;
use crate::support::console::aside;
use crate::support::text;

/// What a smaller shape must show to count as the same failure: the code of the gravest violation.
fn symptom(judgement: &Judgement) -> Option<String> {
    judgement.violations.first().map(|violation| format!("{:?} {}", violation.invariant, violation.code))
}

/// Gives two lines for each cause: its values and its file.
pub async fn shrink_shapes(
    plan: &Plan,
    run: &Unpublished,
    options: &Options,
    out: &Path,
    interrupt: &Interrupt,
) -> Result<Vec<String>> {
    let header = &run.header;
    if header.partial || header.run.model.is_some() || header.cases.values().all(|it| shapes::shape_of(it).is_none()) {
        return Ok(Vec::new());
    }
    let brief = run.trials().map(|trial| trial.map(|trial| Trial { events: Vec::new(), ..trial }));
    let brief: Vec<Trial> = brief.collect::<Result<_>>()?;
    let case_of = |trial: &Trial| header.cases.get(&trial.id.case_key()).filter(|it| shapes::shape_of(it).is_some());
    let trials = Vec::from_iter(brief.iter().filter_map(|trial| Some((trial, case_of(trial)?))));
    let (folder, mut lines) = (Folder::under(out), Vec::new());
    folder.clear()?;
    let mut failed = trials.clone();
    failed.retain(|(trial, _)| trial.judgement.verdict == Verdict::Violation);
    failed.sort_by_key(|(trial, case)| (&trial.id.adapter, case.params.len()));
    if failed.is_empty() {
        return Ok(lines);
    }
    if !options.quiet {
        aside(format!("Shrinking {}", text::count(failed.len(), "failed shape")));
    }
    let mut known: HashMap<_, _> = trials
        .iter()
        .map(|(trial, case)| ((&trial.id.adapter, case.params.clone()), trial.judgement.clone()))
        .collect();
    let fleet = Fleet::prepare(plan, options.jobs.startup, interrupt).await?;
    let mut causes: Vec<(&String, Option<String>, Case)> = Vec::new();
    let work = async {
        for (trial, case) in failed {
            let (spec, wanted) = (&trial.id.adapter, symptom(&trial.judgement));
            let explains = |(adapter, seen, cause): &(&String, Option<String>, Case)| {
                (*adapter, seen) == (spec, &wanted)
                    && cause.params.iter().all(|(name, value)| case.params.get(name) == Some(value))
            };
            if causes.iter().any(explains) {
                continue;
            }
            let (mut case, mut judgement) = (case.clone(), trial.judgement.clone());
            let mut untried = Vec::from_iter(case.params.keys().cloned());
            while let Some(dimension) = untried.pop() {
                let Some(smaller) = shapes::without(&case, &dimension)? else { continue };
                let key = (spec, smaller.params.clone());
                if !known.contains_key(&key) {
                    let (adapter, seed) = (&fleet.adapters[spec], options.seed);
                    let lab = Lab { adapter, case: &smaller, seed, jobs: options.jobs, interrupt };
                    let Some(run) = lab.play_one(&smaller.scenario).await? else { return Ok(()) };
                    known.insert(key.clone(), run.judgement);
                }
                if symptom(&known[&key]) == wanted {
                    // A value that another one needed may be free to go now.
                    (untried, judgement) = (Vec::from_iter(smaller.params.keys().cloned()), known[&key].clone());
                    case = smaller;
                }
            }
            let (label, message) = (Case::label(&case.name, &case.params), &judgement.violations[0].message);
            let values = case.params.iter().flat_map(|(name, value)| [name, value]);
            let name =
                Vec::from_iter([&plan.adapters[spec].manifest.name].into_iter().chain(values).cloned()).join("-");
            let saved = folder.write(&name, &case, |_| format!("{label} on {spec}\n{message}"))?;
            lines.push(format!(
                "  {} on {}: {}\n    {}",
                text::line(&label),
                text::line(spec),
                text::line(message),
                text::line(&saved.file)
            ));
            causes.push((spec, wanted, case));
        }
        anyhow::Ok(())
    };
    let done = work.await;
    fleet.stop().await;
    done.map(|()| lines)
}
