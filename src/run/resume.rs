//! Which trials of an unfinished run still speak for the app. An adapter often starts code that lies
//! outside its folder, so the files around it are noted when a run starts, and compared when it goes on.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Plan, project};
use crate::report::{Journal, Output};
use crate::support::console::warn;
use crate::support::place::Place;
use crate::support::text;

const FILE: &str = "files.json";

/// The size and the time of the last write of each file below a folder.
#[derive(Default, Serialize, Deserialize)]
struct Files(BTreeMap<String, (u64, i64, i64)>);

/// Drops the trials of each adapter around which something changed, and notes the files as they are.
pub fn drop_outdated(plan: &Plan, journal: &mut Journal, output: &Output) -> Result<()> {
    let note = output.work().join(FILE);
    let before: BTreeMap<String, Files> =
        fs::read(&note).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
    let mut now = BTreeMap::new();
    for (spec, adapter) in plan.adapters.iter().filter(|(_, adapter)| !adapter.folder.is_embedded()) {
        now.extend(Files::around(adapter.folder.path()).map(|files| (spec, files)));
        let why = match before.get(spec).zip(now.get(spec)) {
            Some((before, now)) => now.changed_since(before).map(|file| format!("{file} has changed")),
            None => Some("its app's files cannot be compared with those that ran".to_owned()),
        };
        if let Some(why) = why
            && let dropped @ 1.. = journal.forget(spec)?
        {
            warn(format!("running {} of {spec} again, since {why}", text::count(dropped, "finished trial")));
        }
    }
    Ok(fs::write(note, serde_json::to_vec(&now)?)?)
}

impl Files {
    /// Those of the adapter's repository, or of its project, or of its parent: the first that can be listed.
    fn around(adapter: &Path) -> Option<Self> {
        let adapter = adapter.canonicalize().ok()?;
        let with = |name: &str| adapter.ancestors().find(|folder| folder.join(name).exists());
        let project = with(project::FILE).or(adapter.parent());
        [with(".git"), project].into_iter().flatten().find_map(|folder| {
            let sources = Place::Disk(folder.into()).sources().ok()?.into_iter().map(|name| folder.join(name));
            let settings = adapter.ancestors().take_while(|above| above.starts_with(folder));
            let stamps = sources.chain(settings.map(|folder| folder.join(".env"))).filter_map(|path| {
                let file = path.metadata().ok()?;
                let name = path.strip_prefix(folder).ok()?.to_string_lossy().into_owned();
                Some((name, (file.len(), file.mtime(), file.mtime_nsec())))
            });
            Some(Self(stamps.filter(|(name, _)| !name.ends_with(".log")).collect()))
        })
    }

    /// A new file of a kind that the app did not have is taken for something that the run wrote.
    fn changed_since<'a>(&'a self, before: &'a Self) -> Option<&'a String> {
        let kinds: HashSet<_> = before.0.keys().filter_map(|name| Path::new(name).extension()).collect();
        let is_source = |name: &&String| {
            name.ends_with(".env") || Path::new(name).extension().is_some_and(|kind| kinds.contains(kind))
        };
        before.0.keys().chain(self.0.keys().filter(is_source)).find(|name| before.0.get(*name) != self.0.get(*name))
    }
}
