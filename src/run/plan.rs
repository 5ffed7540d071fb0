//! Which cases run on which adapters. All input is read and checked here, before any process starts.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};

use super::overlooked;
use super::plain;
use super::project::{FILE, Project};
use super::sweep::Sweep;
use crate::lab::shapes::{self, Breadth};
use crate::report::Run;
use crate::runtime::{Lock, Pin};
use crate::spec::adapter::Adapter;
use crate::spec::scenario::{self, Case, SWEEP, Suite};
use crate::support::console::{FAINT, LAB_HEADING, aside, paint};
use crate::support::place::Place;
use crate::support::text;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct Selection {
    /// Built-in suites, folders of scenarios, or scenario files [default: the project's, or approval]
    #[arg(value_name = "SUITE|PATH")]
    pub suites: Vec<String>,
    /// The folder of an adapter.toml or a built-in adapter's name, then options, as in ./app,store=postgres
    #[arg(long = "adapter", value_name = "SPEC")]
    pub adapters: Vec<String>,
    /// Only this scenario; NAME[PARAM=VALUE] narrows it further
    #[arg(long = "scenario", value_name = "NAME")]
    pub scenarios: Vec<String>,
    /// The workload for portable scenarios, and for those that name none
    #[arg(long, value_name = "NAME|FILE")]
    pub workload: Option<String>,
    /// How much of the suite `shapes` to generate: default, singles, pairs, triples, or COUNT:SEED or talks:COUNT:SEED for a sample
    #[arg(long, value_name = "HOW-MANY", default_value = "default", help_heading = LAB_HEADING, hide_short_help = true)]
    pub shapes: Breadth,
    /// Run on another release of a package; @latest works too
    #[arg(long = "with", value_name = "PACKAGE@VERSION", help_heading = LAB_HEADING, hide_short_help = true)]
    pub pins: Vec<Pin>,
}

#[derive(Clone, Default)]
pub struct Plan {
    /// By the SPEC under which trials are reported.
    pub adapters: IndexMap<String, Adapter>,
    pub cases: Vec<Arc<Case>>,
    /// It adds to them, once the plain case has been played.
    pub sweep: Option<Sweep>,
    pub pins: Vec<Pin>,
    /// Recorded lockfiles to install in place of adapters' own, by SPEC.
    pub locks: IndexMap<String, Lock>,
    /// What the report says of the selection.
    pub run: Run,
}

impl Selection {
    pub fn plan(&self) -> Result<Plan> {
        let project = Project::find()?;
        let or = |given: &Vec<String>, default: Vec<String>| if given.is_empty() { default } else { given.clone() };
        let given = self.workload.as_ref().map(|name| (name, Path::new(".")));
        let workload = given.or(project.workload.as_ref().map(|name| (name, project.root())));
        self.announce(&project);
        let workload = workload.map(|(name, folder)| scenario::load_workload_from(name, folder)).transpose()?;
        let chosen = or(&self.suites, project.suites.clone());
        overlooked::shadowed(Path::new("."), &self.suites, &self.adapters);
        overlooked::skipped(&chosen);
        let (mut all, mut untried) = (IndexMap::<String, Case>::new(), IndexSet::new());
        let adapters = by_spec(
            or(&self.adapters, project.adapters).iter().map(|spec| Adapter::load(spec)).collect::<Result<_>>()?,
        );
        let mut sweep = None;
        for suite in chosen {
            if suite == scenario::SHAPES {
                let (cases, left_out) = shapes::suite(&adapters, self.shapes, &self.scenarios)?;
                all.extend(cases.into_iter().map(|case| (case.key(), case)));
                untried.extend(left_out);
                continue;
            }
            let suite = Suite::load(&suite, workload.as_ref())?;
            let plain = suite.cases.iter().find(|case| plain::is_plain_case(case));
            sweep = sweep.or(plain.map(|plain| Sweep::new(plain, &suite.cases)));
            let mut by_reason = IndexMap::<_, Vec<_>>::new();
            suite.untried.iter().for_each(|(name, why)| by_reason.entry(why).or_default().push(name));
            untried.extend(by_reason.into_iter().map(|(why, names)| format!("{}, since {why}", text::list(names))));
            for case in suite.cases {
                let first = all.entry(case.key()).or_insert_with(|| case.clone());
                let same = (&first.scenario, &first.workload) == (&case.scenario, &case.workload);
                ensure!(same, "{} and {} are both {}: rename one", first.file, case.file, case.key());
            }
        }
        let suites: IndexSet<String> = all.values().map(|case| case.suite.clone()).collect();
        let swept = sweep.as_ref().map(|_| SWEEP.to_owned());
        let sweep = sweep.filter(|_| self.scenarios.is_empty() || self.scenarios.iter().any(|it| Sweep::is_meant(it)));
        for filter in self.scenarios.iter().filter(|filter| sweep.is_none() || !Sweep::is_meant(filter)) {
            let names: IndexSet<String> = all
                .values()
                .map(
                    |case| if filter.contains('[') { Case::label(&case.name, &case.params) } else { case.name.clone() },
                )
                .chain(swept.clone())
                .collect();
            ensure!(all.values().any(|case| case.matches(filter)), text::unknown("scenario", filter, names));
        }
        all.retain(|_, case| self.scenarios.is_empty() || self.scenarios.iter().any(|filter| case.matches(filter)));
        let played = || all.values().chain(sweep.as_ref().map(|sweep| &*sweep.plain));
        if let Some(name) = &self.workload {
            let used = played().any(|case| Some(&case.workload) == workload.as_ref());
            ensure!(
                used,
                "each of these scenarios has a workload of its own, so {name} would not run: try the suite `standard`"
            );
        }
        let adapters = IndexMap::<_, _>::from_iter(adapters.into_iter().map(|(spec, it)| (spec, it.fitted(played()))));
        let cases: Vec<Arc<Case>> = all.into_values().map(Arc::new).collect();

        if let Some(pin) = self.pins.iter().find(|pin| !adapters.values().any(|adapter| adapter.takes(pin))) {
            bail!("--with {pin}: none of the adapters ({}) uses that package", text::list(adapters.keys()));
        }
        let with = self.pins.iter().map(Pin::to_string).collect();
        // What the command line leaves out has not vanished from a baseline. What a project leaves out has.
        let only_suites = match self.suites.is_empty() && project.folder.is_none() {
            true => Vec::from_iter(suites.iter().cloned()),
            false => self.suites.iter().map(filter).collect(),
        };
        let run = Run {
            only_suites,
            only_adapters: !self.adapters.is_empty(),
            untried: untried.into_iter().filter(|_| self.scenarios.is_empty()).collect(),
            suites: Vec::from_iter(suites),
            scenarios: self.scenarios.clone(),
            workload: self.workload.clone(),
            with,
            ..Run::default()
        };
        Ok(Plan { adapters, cases, sweep, pins: self.pins.clone(), locks: IndexMap::new(), run })
    }

    /// Says where the choices that the command line leaves open come from.
    fn announce(&self, project: &Project) {
        let open = [(&self.suites, "suite"), (&self.adapters, "adapters")]
            .map(|(given, what)| given.is_empty().then_some(what));
        let lends_workload = self.workload.is_none() && project.workload.is_some();
        let said = match (&project.folder, open) {
            (_, [None, None]) if !lends_workload => return,
            (Some(folder), _) => format!("Project: {}", folder.join(FILE).display()),
            (None, [suite, adapters]) => {
                let what = suite.xor(adapters).unwrap_or("matrix");
                format!("There is no {FILE} here or in a folder above: using the built-in {what}.")
            }
        };
        aside(paint(FAINT, said));
    }
}

/// What a suite's argument narrows a run to: `SUITE`, or `SUITE/SCENARIO` for one file.
fn filter(suite: &String) -> String {
    match Place::Disk(suite.into()) {
        file if file.is_file() && !scenario::built_in_suites().contains(suite) => {
            format!("{}/{}", file.folder().name(), file.name())
        }
        folder => folder.name(),
    }
}

/// Folders that share a name, such as a built-in adapter and its copy, go by their paths.
fn by_spec(adapters: Vec<Adapter>) -> IndexMap<String, Adapter> {
    let name = |adapter: &Adapter| {
        let shared = adapters.iter().any(|other| other.spec() == adapter.spec() && other.folder != adapter.folder);
        if shared { adapter.argument() } else { adapter.spec() }
    };
    adapters.iter().map(|adapter| (name(adapter), adapter.clone())).collect()
}
