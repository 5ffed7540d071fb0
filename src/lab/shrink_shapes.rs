//! Shrinks the failed trials of the suite `shapes` to the values that matter, and saves each as a scenario. A failure
//! hides what else its shape would have shown, so the rest of that shape is then tried without the cause.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::check::{self, Judgement, Verdict};
use crate::lab::shapes::{self, Shape};
use crate::run::explore::Folder;
use crate::run::{Fleet, Interrupt, Options, Plan, Unpublished, play_all};
use crate::spec::adapter::Ready;
use crate::spec::scenario::Case;
use crate::support::console::aside;
use crate::support::text;
use crate::trial::Setup;

/// The most trials for one adapter of what its failures hid.
const MOST_UNMASKED: usize = 60;

/// What a smaller shape must show to count as the same failure: the kind of its gravest violation.
fn symptom(judgement: &Judgement) -> Option<String> {
    judgement.violations.first().map(|it| format!("{:?} {} {:?}", it.invariant, it.code, it.facts.get("key")))
}

/// The search for the causes of one adapter's failures.
struct Hunt<'a> {
    adapter: &'a Arc<Ready>,
    options: &'a Options,
    interrupt: &'a Interrupt,
    known: HashMap<Shape, Judgement>,
    causes: Vec<Shape>,
    unmasked: usize,
    left_out: usize,
}

impl Hunt<'_> {
    async fn run(&mut self) -> Result<()> {
        let (mut shapes, mut seen) = (Vec::from_iter(self.known.keys().cloned()), BTreeSet::new());
        while !shapes.is_empty() {
            shapes.retain(|shape| self.known.get(shape).is_some_and(|it| it.verdict == Verdict::Violation));
            shapes.sort_by_cached_key(|shape| {
                (shape.len(), shape.values().map(String::len).sum::<usize>(), shape.clone())
            });
            let mut hidden = Vec::new();
            for shape in &shapes {
                let Some(cause) = self.cause_of(shape).await? else { return Ok(()) };
                hidden.extend(shapes::unmasked(shape, &cause));
            }
            shapes.clear();
            while let Some(shape) = hidden.pop() {
                if !seen.insert(shape.clone()) || self.has_passed(&shape) {
                    continue;
                }
                match self.causes.iter().find(|cause| shapes::holds(&shape, cause)) {
                    Some(cause) => hidden.extend(shapes::unmasked(&shape, cause)),
                    None => shapes.push(shape),
                }
            }
            // The widest have the most that is untried.
            shapes.sort_by_key(|shape| std::cmp::Reverse(shape.len()));
            self.left_out += shapes.split_off(shapes.len().min(MOST_UNMASKED - self.unmasked)).len();
            self.unmasked += shapes.len();
            self.play(&shapes).await?;
        }
        Ok(())
    }

    fn has_passed(&self, shape: &Shape) -> bool {
        self.known.iter().any(|(wider, it)| it.verdict == Verdict::Pass && shapes::vouches(wider, shape))
    }

    /// Nothing after an interrupt.
    async fn cause_of(&mut self, failed: &Shape) -> Result<Option<Shape>> {
        let (wanted, mut shape) = (symptom(&self.known[failed]), failed.clone());
        'smaller: loop {
            let explains = |cause: &&Shape| symptom(&self.known[*cause]) == wanted && shapes::holds(&shape, cause);
            if let Some(cause) = self.causes.iter().find(explains) {
                return Ok(Some(cause.clone()));
            }
            for smaller in shapes::smaller(&shape) {
                self.play(std::slice::from_ref(&smaller)).await?;
                let Some(judgement) = self.known.get(&smaller) else { return Ok(None) };
                if symptom(judgement) == wanted {
                    shape = smaller;
                    continue 'smaller;
                }
            }
            self.causes.push(shape.clone());
            return Ok(Some(shape));
        }
    }

    async fn play(&mut self, shapes: &[Shape]) -> Result<()> {
        let setup = |shape| Ok(((), Setup::new(self.adapter, &Arc::new(shapes::case_of(shape)?), self.options.seed)));
        let new = shapes.iter().filter(|shape| !self.known.contains_key(*shape));
        let setups: Vec<_> = new.map(setup).collect::<Result<_>>()?;
        play_all(setups, self.options.jobs, self.interrupt, |(), setup, played| {
            self.known.insert(setup.case.params.clone(), check::check(&setup.case, &played.events));
            Ok(())
        })
        .await
    }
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
    let mut played = HashMap::<String, HashMap<Shape, Judgement>>::new();
    for trial in run.trials() {
        let trial = trial?;
        let Some(shape) = header.cases.get(&trial.id.case_key()).and_then(shapes::shape_of) else { continue };
        let known = played.entry(trial.id.adapter).or_default();
        // Of a repeated trial, a failure counts.
        if trial.judgement.verdict == Verdict::Violation || !known.contains_key(shape) {
            known.insert(shape.clone(), trial.judgement);
        }
    }
    let (folder, mut lines) = (Folder::under(out), Vec::new());
    folder.clear()?;
    let failed = played.values().flat_map(HashMap::values).filter(|it| it.verdict == Verdict::Violation).count();
    if failed == 0 {
        return Ok(lines);
    }
    if !options.quiet {
        aside(format!("Shrinking {}", text::count(failed, "failed shape")));
    }
    let fleet = Fleet::prepare(plan, options.jobs.startup, interrupt).await?;
    let work = async {
        for (spec, adapter) in &fleet.adapters {
            let known = played.remove(spec).unwrap_or_default();
            let mut hunt = Hunt { adapter, options, interrupt, known, causes: Vec::new(), unmasked: 0, left_out: 0 };
            hunt.run().await?;
            for cause in &hunt.causes {
                let (label, message) = (Case::label(shapes::SCENARIO, cause), &hunt.known[cause].violations[0].message);
                let values = cause.iter().flat_map(|(name, value)| [name, value]);
                let name =
                    Vec::from_iter([&plan.adapters[spec].manifest.name].into_iter().chain(values).cloned()).join("-");
                let saved =
                    folder.write(&name, &shapes::case_of(cause)?, |_| format!("{label} on {spec}\n{message}"))?;
                let [label, spec, message, file] = [&label, spec, message, &saved.file].map(|it| text::line(it));
                lines.push(format!("  {label} on {spec}: {message}\n    {file}"));
            }
            if hunt.unmasked > 0 {
                let (more, spec) = (text::count(hunt.unmasked, "more shape"), text::line(spec));
                let left =
                    if hunt.left_out > 0 { format!(", and had no room for {}", hunt.left_out) } else { String::new() };
                lines.push(format!("  For what these hid on {spec}, it tried {more}{left}."));
            }
        }
        anyhow::Ok(())
    };
    let done = work.await;
    fleet.stop().await;
    done.map(|()| lines)
}
