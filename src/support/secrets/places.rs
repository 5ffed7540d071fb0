//! Only a run sees which keys an app sends. It notes where they stand in the app's files, and nothing of what they
//! are, so that a later command can learn them from there.

use std::fs;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::support::place::Place;
use crate::support::{limits, text};

/// Beside the report.
pub const FILE: &str = ".credential-places.json";

#[derive(Serialize, Deserialize)]
struct Holder {
    file: PathBuf,
    places: Vec<Range<usize>>,
    /// A fingerprint of what lies before each place, by which an edit that moves them is noticed.
    before: String,
}

fn before(content: &[u8], places: &[Range<usize>]) -> Option<String> {
    let starts = [0].into_iter().chain(places.iter().map(|place| place.end));
    let parts = starts.zip(places).map(|(start, place)| content.get(start..place.start));
    Some(text::fingerprint(parts.collect::<Option<Vec<_>>>()?.concat()))
}

pub fn note(files: impl Iterator<Item = Place>, folder: &Path) -> io::Result<()> {
    let holder = |file: Place| {
        file.path().metadata().ok().filter(|about| about.len() <= limits::TOML_FILE as u64)?;
        let content = file.read().ok()?;
        let places = Some(super::known().find(&content)).filter(|places| !places.is_empty())?;
        Some(Holder { file: file.path().to_str()?.into(), before: before(&content, &places)?, places })
    };
    let holders = if super::known().any_was_sent() { Vec::from_iter(files.filter_map(holder)) } else { Vec::new() };
    match holders.is_empty() {
        true if folder.join(FILE).exists() => fs::remove_file(folder.join(FILE)),
        true => Ok(()),
        false => fs::write(folder.join(FILE), serde_json::to_vec(&holders)?),
    }
}

/// Returns the files in which they are no longer to be found.
pub fn recall(folder: &Path) -> Vec<PathBuf> {
    let noted = Place::Disk(folder.join(FILE)).read().ok().and_then(|noted| serde_json::from_slice(&noted).ok());
    let mut holders: Vec<Holder> = noted.unwrap_or_default();
    holders.retain(|Holder { file, places, before: noted }| {
        let Some(content) = file.is_file().then(|| Place::Disk(file.clone()).read().ok()).flatten() else {
            return false;
        };
        let has_moved = before(&content, places).as_ref() != Some(noted);
        let values = places.iter().filter(|_| !has_moved).filter_map(|place| content.get(place.clone()));
        super::learn_sent(values.map(|value| String::from_utf8_lossy(value).into_owned()).collect());
        has_moved
    });
    holders.into_iter().map(|holder| holder.file).collect()
}
