//! `killpoint selftest`: broken workers that the checker must catch, and intact ones that it must pass.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::check::{self, Invariant, Status, Verdict};
use crate::run::{Fleet, Interrupt, Jobs, Plan, play_all};
use crate::spec::adapter::Adapter;
use crate::spec::scenario;
use crate::support::console::{self, BAD, GOOD, paint, say};
use crate::support::exit::Exit;
use crate::support::place::Place;
use crate::support::source::Source;
use crate::support::text;
use crate::trial::Setup;

/// The only adapter that has the flaws.
const REFERENCE: &str = "reference";

#[derive(clap::Args)]
pub struct Args {
    /// Remove the guards of these adapters [default: reference]
    #[arg(long = "adapter", value_name = "SPEC")]
    adapters: Vec<String>,
    #[command(flatten)]
    jobs: Jobs,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Deserialize)]
struct Controls {
    control: Vec<Control>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Control {
    suite: String,
    scenario: String,
    options: String,
    caught_by: Invariant,
}

#[derive(Serialize)]
struct Row {
    adapter: String,
    scenario: String,
    /// None for an intact worker, which must pass.
    must_violate: Option<Invariant>,
    verdict: Verdict,
    ok: bool,
}

pub async fn main(args: Args, interrupt: &Interrupt) -> Result<Exit> {
    let controls: Controls = Source::read(&Place::embedded("scenarios/selftest.toml"))?.parse()?;
    let specs = if args.adapters.is_empty() { vec![REFERENCE.to_owned()] } else { args.adapters };
    let mut plan = Plan::default();
    let mut trials = Vec::new();
    for control in &controls.control {
        let case = scenario::load_suite(&control.suite, None)?.into_iter().find(|case| case.matches(&control.scenario));
        let case = Arc::new(case.with_context(|| format!("there is no scenario {}", control.scenario))?);
        for spec in specs.iter().filter(|spec| *spec == REFERENCE || !control.options.contains("flaw=")) {
            for (spec, must_violate) in
                [(spec.clone(), None), (format!("{spec},{}", control.options), Some(control.caught_by))]
            {
                let adapter = Adapter::load(&spec)?;
                let trial = (adapter.spec(), case.clone(), must_violate);
                if adapter.unsupported(&case).is_none() && !trials.contains(&trial) {
                    plan.adapters.insert(adapter.spec(), adapter);
                    trials.push(trial);
                }
            }
        }
        plan.cases.push(case);
    }

    let fleet = Fleet::prepare(&plan, args.jobs.startup, interrupt).await?;
    let setups = trials.iter().map(|(spec, case, _)| Setup::new(&fleet.adapters[spec], case, 0));
    let mut rows = std::collections::BTreeMap::new();
    let played = play_all(setups.enumerate(), args.jobs, interrupt, |index, setup, played| {
        let (adapter, case, must_violate) = trials[index].clone();
        let judgement = check::check(&setup.case, &played.events);
        let ok = match must_violate {
            Some(invariant) => judgement.invariants.get(&invariant) == Some(&Status::Violated),
            None => judgement.verdict == Verdict::Pass,
        };
        rows.insert(index, Row { adapter, scenario: case.name.clone(), must_violate, verdict: judgement.verdict, ok });
        Ok(())
    })
    .await;
    fleet.stop().await;
    played?;
    if rows.len() < trials.len() {
        bail!("interrupted");
    }
    let rows = Vec::from_iter(rows.into_values());
    if args.json {
        console::json(&rows)
    } else {
        print(&rows)
    }
    Ok(if rows.iter().all(|row| row.ok) { Exit::Passed } else { Exit::Failed })
}

fn print(rows: &[Row]) {
    let cells = rows.iter().map(|row| {
        let must = row
            .must_violate
            .map_or_else(|| "pass".to_owned(), |invariant| format!("violate {}", text::name(invariant)));
        let result = if row.ok { paint(GOOD, "ok") } else { paint(BAD, format!("WRONG: {}", text::name(row.verdict))) };
        vec![text::line(&row.adapter), row.scenario.clone(), must, result]
    });
    say(console::table([["worker", "scenario", "must", "result"].map(String::from).to_vec()].into_iter().chain(cells)));
    let right = rows.iter().filter(|row| row.ok).count();
    say(format!("\n{right} of {} controls came out right", rows.len()));
}
