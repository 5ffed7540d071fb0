//! The `--out` folder. Files are written aside and renamed into place, and nothing foreign is touched.

use std::fs::{self, File, TryLockError};
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::baseline::{self, Baseline};
use super::format::REPORT;
use super::views::{self, View};
use super::{Header, Trial};
use crate::support::exit::Fatal;
use crate::support::secrets;

pub(super) const LOGS: &str = "worker-logs";
const LOCKS: &str = "report-lockfiles";
/// Holds the work in progress, and marks the folder as ours until there is a report.
const WORK: &str = ".killpoint-unfinished";
/// Where a partial report goes if it would replace a whole one.
const PARTIAL: &str = "partial";

pub struct Output {
    folder: PathBuf,
    /// Held until the process ends, however it ends.
    _lock: File,
}

impl Output {
    pub fn open(folder: &Path) -> Result<Self> {
        let failed = || format!("cannot write to {}", folder.display());
        if folder.is_file() {
            bail!("{} is a file, and --out takes a folder", folder.display());
        }
        fs::create_dir_all(folder).with_context(failed)?;
        let lock = File::open(folder).with_context(failed)?;
        // A file system without locks is no reason to refuse a run.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another run is writing to {}: wait for it, or choose another --out", folder.display());
        }
        if !folder.join(WORK).is_dir()
            && opening(folder).with_context(failed)?.is_none()
            && let Some(name) = own_names().find(|name| folder.join(name).symlink_metadata().is_ok())
        {
            bail!("{} is not from Killpoint and would be replaced: choose another --out", folder.join(name).display());
        }
        fs::create_dir_all(folder.join(WORK))
            .and_then(|()| tempfile::tempfile_in(folder.join(WORK)))
            .with_context(failed)?;
        Ok(Self { folder: folder.to_owned(), _lock: lock })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where files wait to be renamed into place.
    pub fn work(&self) -> PathBuf {
        self.folder.join(WORK)
    }

    /// Keeps a worker's log for the next report, and returns the path that it will have there.
    pub fn keep_log(&self, name: &str, log: &[u8]) -> Result<String> {
        let path = format!("{LOGS}/{name}");
        fs::create_dir_all(self.work().join(LOGS))?;
        fs::write(self.work().join(&path), secrets::known().mask_bytes(log))?;
        Ok(path)
    }

    /// Takes over the logs of a trial from the report in another folder, and drops those that are gone.
    pub fn adopt_logs(&self, from: &Path, trial: &mut Trial) -> Result<()> {
        for (name, file) in Self::logs(from, &std::mem::take(&mut trial.logs)) {
            let log = fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
            trial.logs.push(self.keep_log(&name, &log)?);
        }
        Ok(())
    }

    /// The names and files of those logs that exist. A report's paths and links lead nowhere else.
    pub fn logs(folder: &Path, logs: &[String]) -> Vec<(String, PathBuf)> {
        let folder = folder.join(LOGS);
        let names = logs.iter().filter_map(|log| Path::new(log).file_name()?.to_str());
        let files = names.map(|name| (name.to_owned(), folder.join(name)));
        files.filter(|(_, file)| file.is_file() && !file.is_symlink() && !folder.is_symlink()).collect()
    }

    /// Whether a run into `folder` may replace this report or baseline.
    pub fn replaces(folder: &Path, file: &Path) -> bool {
        let Ok(file) = file.canonicalize() else { return false };
        let folders = [folder.to_owned(), folder.join(PARTIAL)].map(|folder| folder.canonicalize());
        folders.iter().flatten().any(|folder| [REPORT, baseline::FILE].iter().any(|name| folder.join(name) == file))
    }

    /// Writes one file aside, and renames it into place.
    pub fn replace(file: &Path, write: impl FnOnce(&mut BufWriter<File>) -> Result<()>) -> Result<()> {
        let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let stage = tempfile::tempdir_in(folder)?;
        let staged = stage.path().join("file");
        let mut writer = BufWriter::new(File::create(&staged)?);
        write(&mut writer)?;
        writer.into_inner()?.sync_all()?;
        Ok(fs::rename(staged, file)?)
    }

    /// Writes the report and its views, one trial at a time, and returns the folder that holds them.
    pub fn publish(&self, header: &Header, trials: impl Iterator<Item = Result<Trial>>) -> Result<PathBuf> {
        let spares =
            header.partial && opening(&self.folder)?.is_some_and(|opening| opening.contains(r#""partial":false"#));
        let aside = spares.then(|| Self::open(&self.folder.join(PARTIAL))).transpose()?;
        let target = aside.as_ref().unwrap_or(self);
        let failed = || Fatal::machine(format!("cannot write the report to {}", target.folder.display()));
        self.write(header, trials, &target.folder).with_context(failed)?;
        if let Some(aside) = &aside {
            fs::remove_dir_all(aside.work()).with_context(failed)?;
        }
        // A partial run keeps its journal and logs, to be resumed.
        if !header.partial {
            fs::remove_dir_all(self.work()).with_context(failed)?;
            self.remove_partial();
        }
        Ok(target.folder.clone())
    }

    /// A whole report outdates the partial one beside it. What cannot be removed does no harm.
    fn remove_partial(&self) {
        let folder = self.folder.join(PARTIAL);
        if opening(&folder).is_ok_and(|opening| opening.is_some_and(|opening| opening.contains(r#""partial":true"#))) {
            for path in own_names().chain([secrets::places::FILE]).map(|name| folder.join(name)) {
                let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
            }
            let _ = fs::remove_dir(folder);
        }
    }

    fn write(&self, header: &Header, trials: impl Iterator<Item = Result<Trial>>, target: &Path) -> Result<()> {
        let stage = tempfile::tempdir_in(self.work())?;
        let create = |name: &str| File::create(stage.path().join(name)).map(BufWriter::new);
        let mut views = views::all(header, stage.path())?;
        let mut compact = Baseline::new(header);
        // One trial a line: small enough for large runs, and still easy to diff and grep.
        let mut json = create(REPORT)?;
        let opening = serde_json::to_string(header)?;
        write!(json, "{},\n\"trials\":[", opening.strip_suffix('}').unwrap_or(&opening))?;
        for (index, trial) in trials.enumerate() {
            let trial = trial?;
            json.write_all(if index == 0 { b"\n" } else { b",\n" })?;
            serde_json::to_writer(&mut json, &trial)?;
            compact.add(header, &trial);
            views.iter_mut().try_for_each(|view| view.add(&trial))?;
            for log in trial.logs.iter().filter_map(|log| Path::new(log).file_name()) {
                let (kept, staged) = (self.work().join(LOGS).join(log), stage.path().join(LOGS));
                if kept.is_file() {
                    fs::create_dir_all(&staged)?;
                    fs::copy(kept, staged.join(log))?;
                }
            }
        }
        json.write_all(b"\n]}\n")?;
        json.into_inner()?.sync_all()?;
        compact.write(&mut create(baseline::FILE)?)?;
        for (name, view) in views::FILES.iter().zip(views) {
            let mut file = create(name)?;
            View::finish(view, &mut file)?;
            file.flush()?;
        }
        for (spec, lock) in header.adapters.iter().filter_map(|(spec, record)| Some((spec, record.lock.as_ref()?))) {
            let folder = stage.path().join(LOCKS).join(file_name(spec));
            fs::create_dir_all(&folder)?;
            lock.iter().try_for_each(|(name, text)| fs::write(folder.join(file_name(name)), text))?;
        }
        for name in [LOGS, LOCKS] {
            if target.join(name).exists() {
                fs::rename(target.join(name), stage.path().join(format!("old-{name}")))?;
            }
        }
        for name in own_names() {
            if stage.path().join(name).exists() {
                fs::rename(stage.path().join(name), target.join(name))?;
            }
        }
        Ok(())
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        // Succeeds only if there is nothing to resume.
        let _ = fs::remove_dir(self.work());
    }
}

/// What a run writes. The report comes last, so that it is in place only when the rest is.
fn own_names() -> impl Iterator<Item = &'static str> {
    [LOGS, LOCKS].into_iter().chain(views::FILES.iter().copied()).chain([baseline::FILE, REPORT])
}

/// The start of the folder's report without its spaces, if it is one of ours.
fn opening(folder: &Path) -> Result<Option<String>> {
    let (file, mut start) = (folder.join(REPORT), Vec::new());
    if file.is_file() {
        File::open(file)?.take(256).read_to_end(&mut start)?;
    }
    let start: String = String::from_utf8_lossy(&start).split_whitespace().collect();
    let second = start.strip_prefix(r#"{"format":"#).map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    Ok(second.is_some_and(|second| second.starts_with(r#","killpoint":""#)).then_some(start))
}

/// Any text as one harmless name in a folder.
pub(super) fn file_name(text: &str) -> String {
    let name: String = text
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() || "-.,=+".contains(c) { c } else { '_' })
        .take(150)
        .collect();
    if name.starts_with('.') || name.is_empty() { format!("_{name}") } else { name }
}
