//! Writes findings as scenario files. Nothing that a person wrote or edited is replaced or removed.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toml::{Table, Value};

use crate::report::masking;
use crate::spec::scenario::{self, Case, Scenario, Workload};
use crate::support::place::Place;
use crate::support::source::Source;
use crate::support::{secrets, text};

const FINDINGS: &str = "findings";
const WORKLOADS: &str = "workloads";
/// Starts a file's last line, before a fingerprint of the rest, by which we know a file that nobody has edited.
const SEAL: &str = "# Written by killpoint explore: ";

pub struct Folder(PathBuf);

impl Folder {
    pub fn under(out: &Path) -> Self {
        Self(out.join(FINDINGS))
    }

    /// Removes the findings of earlier searches.
    pub fn clear(&self) -> Result<()> {
        for folder in [self.0.clone(), self.0.join(WORKLOADS)] {
            for file in fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
                let text = file.is_file().then(|| Place::Disk(file.clone()).read().ok()).flatten().unwrap_or_default();
                let text = String::from_utf8_lossy(&text);
                if text.rsplit_once(SEAL).is_some_and(|(body, _)| sealed(body) == text) {
                    fs::remove_file(&file)?;
                }
            }
            // A scenario that stays may need its workload.
            if toml_files_in(&folder) {
                return Ok(());
            }
        }
        // These succeed only if nothing is left.
        let _ = fs::remove_dir(self.0.join(WORKLOADS));
        let _ = fs::remove_dir(&self.0);
        Ok(())
    }

    /// Writes a case under a free name, and returns it as `run` reads it. `comment` is given the file's path.
    pub fn write(&self, name: &str, case: &Case, comment: impl Fn(&str) -> String) -> Result<Case> {
        let workload = match case.scenario.workload.as_ref().filter(|name| is_built_in(name, &case.workload)) {
            Some(name) => name.clone(),
            None => self.write_workload(&case.workload)?,
        };
        let steps = layout(&Scenario { workload: Some(workload), ..case.scenario.clone() })?;
        let file = create(&self.0, name, |file| {
            let lines = secrets::mask(&comment(&file.to_string_lossy()));
            String::from_iter(lines.lines().map(|line| format!("# {}\n", text::line(line)))) + &steps
        })?;
        scenario::load_suite(&file.to_string_lossy(), None)?.pop().context("the file holds no scenario")
    }

    /// Its path from the findings.
    fn write_workload(&self, workload: &Workload) -> Result<String> {
        let mut written = workload.clone();
        masking::workload(&mut written);
        // Loading adds these routes, and refuses a file that has them already.
        for (name, _) in workload.tools.iter().filter(|(_, tool)| tool.route.is_none()) {
            written.routes.retain(|route, _| route != name && *route != format!("{name}.lookup"));
        }
        let text = toml::to_string(&written)? + "\n";
        let name = format!("workload-{}", &text::fingerprint(&text)[..8]);
        let file = create(&self.0.join(WORKLOADS), &name, |_| text.clone())?;
        Ok(format!("{WORKLOADS}/{}", file.file_name().unwrap_or_default().to_string_lossy()))
    }
}

fn toml_files_in(folder: &Path) -> bool {
    let mut files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.any(|entry| entry.path().extension().is_some_and(|ending| ending == "toml"))
}

fn is_built_in(name: &str, workload: &Workload) -> bool {
    let built_in = Source::read(&Place::embedded("scenarios").join(WORKLOADS).join(format!("{name}.toml")));
    let Ok(built_in) = built_in.and_then(|source| source.parse::<Workload>()) else { return false };
    // Only loading completes the routes, so those that the file declares are compared by loading too.
    let rest = Workload { routes: workload.routes.clone(), ..built_in };
    rest == *workload && scenario::load_workload(name).is_ok_and(|loaded| loaded == *workload)
}

fn sealed(body: &str) -> String {
    format!("{body}{SEAL}{}\n", text::fingerprint(body))
}

/// Writes NAME.toml, or NAME-2.toml and so on where another file has the name.
fn create(folder: &Path, name: &str, body: impl Fn(&Path) -> String) -> Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let names = (1..).map(|n: u32| if n == 1 { format!("{name}.toml") } else { format!("{name}-{n}.toml") });
    let is_free = |file: &PathBuf| {
        file.symlink_metadata().is_err() || fs::read_to_string(file).is_ok_and(|text| text == sealed(&body(file)))
    };
    let file = names.map(|name| folder.join(name)).find(is_free).context("no name is free")?;
    if !file.exists() {
        fs::File::create_new(&file)?.write_all(sealed(&body(&file)).as_bytes())?;
    }
    Ok(file)
}

/// As people write scenarios: a table for each step, and everything in it inline.
fn layout(scenario: &Scenario) -> Result<String> {
    let lines = |table: &Table| String::from_iter(table.iter().map(|(key, value)| format!("{key} = {value}\n")));
    let mut table = Table::try_from(scenario)?;
    let steps = table.get("step").and_then(Value::as_array).cloned().unwrap_or_default();
    table.retain(|key, _| key != "step");
    let steps = steps.iter().filter_map(Value::as_table).map(|step| format!("\n[[step]]\n{}", lines(step)));
    Ok(lines(&table) + &String::from_iter(steps) + "\n")
}
