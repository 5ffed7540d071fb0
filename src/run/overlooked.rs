//! Warns of a user's files that look as if they were meant to run, and will not.

use std::path::{Path, PathBuf};

use crate::spec::adapter::built_in_adapters;
use crate::spec::scenario::built_in_suites;
use crate::support::console::warn;
use crate::support::limits;
use crate::support::place::Place;

/// A built-in name wins over a folder of that name in `folder`.
pub fn shadowed(folder: &Path, suites: &[String], adapters: &[String]) {
    let check = |what: &str, name: &str, all: &[String], is_one: &dyn Fn(&Place) -> bool| {
        let own = format!("./{name}");
        if !all.iter().any(|other| other.starts_with(&own)) && is_one(&Place::Disk(folder.join(name))) {
            warn(format!("`{name}` means the built-in {what}, not your folder of that name: write {own} for yours"));
        }
    };
    let (own_suites, own_adapters) = (built_in_suites(), built_in_adapters());
    for name in suites.iter().filter(|name| own_suites.contains(name)) {
        check("suite", name, suites, &|own| own.children().is_ok_and(|files| files.iter().any(is_scenario)));
    }
    let names = adapters.iter().filter_map(|spec| spec.split(',').next());
    for name in names.filter(|name| own_adapters.contains_key(*name)) {
        check("adapter", name, adapters, &|own| own.join("adapter.toml").is_file());
    }
}

/// A folder's scenarios are the `.toml` files directly inside it.
pub fn skipped(suites: &[String]) {
    let built_in = built_in_suites();
    let paths = Vec::from_iter(suites.iter().filter(|suite| !built_in.contains(suite)).map(Path::new));
    let chosen: Vec<PathBuf> = paths.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let is_chosen = |place: &Place| place.path().canonicalize().is_ok_and(|path| chosen.contains(&path));
    for suite in paths.into_iter().map(|path| Place::Disk(path.into())) {
        for file in suite.sources().unwrap_or_default().into_iter().map(|name| suite.join(name)) {
            let (folder, name) = (file.folder(), file.path().to_string_lossy().to_lowercase());
            let is_read = is_chosen(&folder);
            match name.ends_with(".toml") {
                _ if is_chosen(&file) => {}
                true if !is_read && is_scenario(&file) => warn(format!(
                    "{folder} is a suite of its own, and is no part of {suite}: name it too, here or under `suites`"
                )),
                false if is_read && !name.ends_with(".md") && is_scenario(&file) => {
                    warn(format!("{file} is skipped: end its name with .toml to run it"));
                }
                _ => {}
            }
        }
    }
}

/// By its look, since one with a mistake in it was meant to run too.
fn is_scenario(file: &Place) -> bool {
    let starts_step = |line: &str| {
        let line = line.trim_start_matches('\u{feff}').replace([' ', '\t'], "");
        line.starts_with("[[step]]") || line.starts_with("step=[")
    };
    file.path().metadata().is_ok_and(|file| file.is_file() && file.len() <= limits::TOML_FILE as u64)
        && file.read().is_ok_and(|bytes| String::from_utf8_lossy(&bytes).lines().any(starts_step))
}
