//! `killpoint list`.

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::json;

use crate::lab::shapes;
use crate::run::{Project, Selection};
use crate::spec::adapter::{Adapter, built_in_adapters};
use crate::spec::scenario;
use crate::support::console::{self, say};
use crate::support::exit::Exit;
use crate::support::text::line;

#[derive(clap::Args)]
pub struct Args {
    /// Only these suites [default: the project's and every built-in one]
    #[arg(value_name = "SUITE|PATH")]
    suites: Vec<String>,
    /// Print the lists as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listed {
    suite: String,
    name: String,
    title: String,
    trials: usize,
}

pub fn main(args: Args) -> Result<Exit> {
    let project = Project::find()?;
    let lists_all = args.suites.is_empty();
    let suites =
        if args.suites.is_empty() { [project.suites, scenario::built_in_suites()].concat() } else { args.suites };
    let adapters: IndexSet<String> = project.adapters.into_iter().chain(built_in_adapters().into_keys()).collect();
    let plan = Selection { suites, adapters: Vec::from_iter(adapters), ..Selection::default() }.plan()?;
    let mut scenarios: IndexMap<(&str, &str), Listed> = IndexMap::new();
    for case in &plan.cases {
        let first = || Listed {
            suite: case.suite.clone(),
            name: case.name.clone(),
            title: case.scenario.title.clone(),
            trials: 0,
        };
        scenarios.entry((&case.suite, &case.name)).or_insert_with(first).trials += 1;
    }
    if let Some(sweep) = &plan.sweep {
        let title = "Derived from each app's plain case, in as many trials as that calls for".to_owned();
        let listed = Listed { suite: sweep.plain.suite.clone(), name: scenario::SWEEP.into(), title, trials: 0 };
        let end = scenarios.keys().rposition(|(suite, _)| *suite == listed.suite).map_or(0, |last| last + 1);
        scenarios.shift_insert(end, (&sweep.plain.suite, scenario::SWEEP), listed);
    }
    if lists_all {
        let title = "Generated for each adapter, in at most this many trials".to_owned();
        let (suite, name) = (scenario::SHAPES, shapes::SCENARIO);
        scenarios.entry((suite, name)).or_insert(Listed {
            suite: suite.into(),
            name: name.into(),
            title,
            trials: scenario::MOST_SHAPES,
        });
    }
    let options = |adapter: &Adapter| -> IndexMap<String, Vec<String>> {
        adapter
            .manifest
            .options
            .iter()
            .map(|(name, setting)| (name.clone(), setting.values.keys().cloned().collect()))
            .collect()
    };
    if args.json {
        let adapters = plan.adapters.iter().map(|(name, adapter @ Adapter { manifest, .. })| {
            json!({"name": name, "description": manifest.description, "options": options(adapter),
                   "guards": manifest.guards, "supports": manifest.supports, "lacks": manifest.lacks})
        });
        console::json(&json!({"scenarios": Vec::from_iter(scenarios.values()), "adapters": Vec::from_iter(adapters)}));
        return Ok(Exit::Passed);
    }
    let count = |trials: usize| if trials == 0 { "varies".to_owned() } else { trials.to_string() };
    let rows =
        scenarios.values().map(|each| vec![line(&each.suite), line(&each.name), count(each.trials), line(&each.title)]);
    say(console::table([["suite", "scenario", "trials", "title"].map(String::from).to_vec()].into_iter().chain(rows)));
    say("\nAdapters:");
    for (name, adapter) in &plan.adapters {
        say(format!("  {:<18} {}", line(name), line(&adapter.manifest.description)));
        options(adapter).iter().for_each(|(name, values)| {
            say(format!("  {:<18}   {}", "", line(&format!("{name}={}", values.join("|")))))
        });
    }
    Ok(Exit::Passed)
}
