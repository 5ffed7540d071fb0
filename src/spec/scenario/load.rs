//! Finds and reads suites, scenarios and workloads.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow, bail};

use super::provider_file::ProviderFile;
use super::{Case, Scenario, Workload, fit, params, validate};
use crate::support::place::Place;
use crate::support::source::{Problem, Source, Tree};
use crate::support::{limits, text};

/// Folders beside the suites that hold what scenarios refer to.
const WORKLOADS: &str = "workloads";
const PROVIDERS: &str = "providers";

fn built_in(folder: &str) -> Place {
    Place::embedded("scenarios").join(folder)
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"))
}

fn toml_files(folder: &Place) -> Result<Vec<Place>> {
    Ok(folder.children()?.into_iter().filter(|file| is_toml(file.path())).collect())
}

pub fn built_in_suites() -> Vec<String> {
    let folders = built_in("").children().unwrap_or_default().into_iter().filter(Place::is_folder);
    folders.map(|folder| folder.name()).filter(|name| name != WORKLOADS && name != PROVIDERS).collect()
}

/// What one suite holds for one workload.
#[derive(Default)]
pub struct Suite {
    pub cases: Vec<Case>,
    /// Each scenario that has no case, as `SUITE/NAME`, with the reason.
    pub untried: Vec<(String, &'static str)>,
}

impl Suite {
    /// A built-in suite, a folder or one scenario file. `own` is the project's workload.
    pub fn load(suite: &str, own: Option<&Workload>) -> Result<Self> {
        let place = match built_in_suites() {
            suites if suites.iter().any(|name| name == suite) => built_in(suite),
            _ if Path::new(suite).exists() => Place::Disk(suite.into()),
            _ if suite.contains(['/', '.']) => bail!("there is no file or folder {suite}"),
            suites => bail!(text::unknown("suite", suite, suites)),
        };
        let files = if place.is_folder() { toml_files(&place)? } else { vec![place.clone()] };
        if files.is_empty() {
            bail!("{place} holds no scenario (a .toml file)");
        }
        let loaded = files.iter().map(|file| load_scenario(&Source::read(file)?, own)).collect::<Result<Vec<_>>>()?;
        let is_portable = |cases: &Vec<Case>| cases.iter().any(|case| case.scenario.portable);
        // The rest of such a suite is written for a built-in workload, which the project's app does not know.
        let only_portable = own.is_some() && place.is_embedded() && loaded.iter().any(is_portable);
        let mut suite = Self::default();
        for (file, cases) in files.iter().zip(loaded) {
            let name = format!("{}/{}", file.folder().name(), file.name());
            if cases.is_empty() {
                suite.untried.push((name, params::why_none(&Source::read(file)?, own)?.unwrap_or(fit::NO_APPROVAL)));
            } else if only_portable && !is_portable(&cases) {
                suite.untried.push((name, "it is written for a built-in workload"));
            } else {
                suite.cases.extend(cases);
            }
        }
        Ok(suite)
    }
}

pub fn load_suite(suite: &str, own: Option<&Workload>) -> Result<Vec<Case>> {
    Ok(Suite::load(suite, own)?.cases)
}

pub fn load_scenario(source: &Source, own: Option<&Workload>) -> Result<Vec<Case>> {
    let tree = source.tree()?;
    let key = |name: &str| tree.get_ref().get(name).map(|node| node.get_ref());
    if key("tools").is_some() && key("step").is_none() {
        let place = &source.place;
        bail!("{place} is a workload, not a scenario: try `killpoint run standard --workload {place}`");
    }
    // Before the parameters multiply them.
    if let Some(step) = key("step").and_then(|steps| steps.as_array()?.get(limits::STEPS)) {
        return Err(source.error(step.span(), &format!("more steps than the limit of {}", limits::STEPS)));
    }
    let portable = key("portable").and_then(|value| value.as_bool()) == Some(true);
    let workload = match (key("workload").and_then(|value| value.as_str()), own) {
        (None, Some(own)) => own.clone(),
        (Some(_), Some(own)) if portable => own.clone(),
        (Some(name), _) => {
            let found = find(name, &source.place.folder(), WORKLOADS, "workload");
            read_workload(&found.map_err(|message| source.explain(Problem::at("workload", message)))?)?
        }
        (None, None) => {
            // A misspelt key, or a file of another kind, is the likelier cause and has the better message.
            source.parse::<Scenario>()?;
            return Err(source.explain(Problem::at("", "no workload: set `workload`, or pass --workload")));
        }
    };
    let cases = params::fan_out(source, tree, &workload)?.into_iter().map(|(params, tree)| {
        let case = Case {
            suite: source.place.folder().name(),
            name: source.place.name(),
            params,
            file: source.place.to_string(),
            built_in: source.place.is_embedded(),
            lines: lines(source, &tree),
            adapters: Vec::new(),
            scenario: source.decode(tree)?,
            workload: workload.clone(),
        };
        validate::scenario(&case).map_err(|problem| source.explain(problem))?;
        Ok(case)
    });
    let mut cases: Vec<Case> = cases.collect::<Result<_>>()?;
    for pairs in cases.first().map(|case| case.scenario.except.clone()).unwrap_or_default() {
        let before = cases.len();
        cases.retain(|case| !case.matches(&format!("{}[{pairs}]", case.name)));
        let message = format!("`{pairs}` must fit some of the remaining combinations, and not all");
        Problem::unless((1..before).contains(&cases.len()), "except", message).map_err(|why| source.explain(why))?;
    }
    Ok(if portable { cases.into_iter().filter_map(Case::fitted).collect() } else { cases })
}

/// A workload by its built-in name or its path.
pub fn load_workload(name: &str) -> Result<Workload> {
    load_workload_from(name, Path::new("."))
}

/// Whatever files lie around.
pub fn built_in_workload(name: &str) -> Result<Workload> {
    read_workload(&built_in(WORKLOADS).join(format!("{name}.toml")))
}

pub fn load_workload_from(name: &str, folder: &Path) -> Result<Workload> {
    read_workload(&find(name, &Place::Disk(folder.into()), WORKLOADS, "workload").map_err(|message| anyhow!(message))?)
}

fn read_workload(place: &Place) -> Result<Workload> {
    let source = Source::read(place)?;
    let mut workload: Workload = source.parse()?;
    let mut files = BTreeMap::<[String; 2], _>::new();
    // A report holds the routes themselves, so that it does not depend on these files.
    for name in std::mem::take(&mut workload.providers) {
        let found = find(&name, &place.folder(), PROVIDERS, "provider");
        let found = found.map_err(|message| source.explain(Problem::at("providers", message)))?;
        let file = Source::read(&found)?;
        let provider: ProviderFile = file.parse()?;
        files.extend(provider.add_to(&mut workload)?.into_iter().map(|name| (name, found.clone())));
    }
    validate::route_names(&workload).map_err(|problem| source.explain(problem))?;
    workload.complete_routes();
    let Err(problem) = validate::workload(&workload) else { return Ok(workload) };
    Err(match problem.path.first_chunk().and_then(|table| files.get(table)) {
        Some(file) => Source::read(file)?.explain(problem),
        None => source.explain(problem),
    })
}

/// A path from `near`, or a name in a folder `kind` in or beside `near`, or a built-in name.
fn find(name: &str, near: &Place, kind: &str, what: &str) -> Result<Place, String> {
    if is_toml(Path::new(name)) {
        let file = near.join(name);
        return if file.is_file() { Ok(file) } else { Err(format!("there is no {what} file {file}")) };
    }
    let folders = [near.join(kind), near.join("..").join(kind), built_in(kind)];
    let files: Vec<Place> = folders.iter().flat_map(|folder| toml_files(folder).unwrap_or_default()).collect();
    let found = files.iter().find(|file| file.name() == name).cloned();
    found.ok_or_else(|| text::unknown(what, name, files.iter().map(Place::name)))
}

fn lines(source: &Source, tree: &Tree<'_>) -> BTreeMap<String, usize> {
    let keys = |table: Option<&toml::Spanned<toml::de::DeValue<'_>>>, prefix: &str| -> Vec<String> {
        let table = table.and_then(|table| table.get_ref().as_table());
        table.into_iter().flat_map(|table| table.keys()).map(|key| format!("{prefix}.{key}")).collect()
    };
    let mut paths = keys(tree.get_ref().get("expect"), "expect");
    let steps = tree.get_ref().get("step").and_then(|steps| steps.get_ref().as_array());
    for (index, step) in steps.into_iter().flatten().enumerate() {
        paths.push(format!("step.{index}"));
        paths.extend(keys(step.get_ref().get("expect"), &format!("step.{index}.expect")));
    }
    let line = |path: &str| source.line(tree, &path.split('.').map(str::to_owned).collect::<Vec<_>>());
    paths.into_iter().map(|path| (line(&path), path)).map(|(line, path)| (path, line)).collect()
}
