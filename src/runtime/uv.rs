//! Python packages, through uv.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use tokio::process::Command;

use super::installer;
use super::language::Runtime;
use super::lock::{self, Lock};
use super::tools::{PYTHON, UV};

const WANTED: &str = "requirements.in";
const LOCKED: &str = "requirements.txt";

/// A resolved lock must install on every Python that Killpoint accepts.
const OLDEST_PYTHON: &str = "3.11";

/// uv has no command that lists a package's releases.
const PIP: &str = "pip@25.2";

async fn uv(folder: &Path, python: &Path, words: &[&str]) -> Result<String> {
    let mut command = Command::new(UV.provide().await?.path);
    command.args(words).current_dir(folder).env("UV_PYTHON", python).env("UV_PYTHON_DOWNLOADS", "never");
    command.env("NO_COLOR", "1").env_remove("UV_SYSTEM_PYTHON");
    // Python never writes such bytecode again, so the seal can hold it to its size.
    command.env("PYC_INVALIDATION_MODE", "UNCHECKED_HASH");
    // Each of uv and pip reads only its own variable.
    let index = ["UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"].iter().find_map(std::env::var_os);
    if let Some(index) = index {
        command.env("UV_DEFAULT_INDEX", &index).env("PIP_INDEX_URL", &index);
    }
    installer::run(command).await
}

pub async fn install(root: &Path) -> Result<()> {
    uv(root, &PYTHON.provide().await?.path, &["venv", "--quiet", "--no-project", "venv"]).await?;
    // Copies, since damage to a linked file would reach uv's own cache and come back with the repair.
    let words =
        ["pip", "install", "--quiet", "--require-hashes", "--compile-bytecode", "--link-mode=copy", "-r", LOCKED];
    uv(root, &root.join("venv/bin/python"), &words).await.map(drop)
}

/// Writes the changed lock into `folder`. uv prefers the versions in the file that it replaces.
pub async fn resolve(lock: &Lock, pins: &BTreeMap<String, String>, until: Option<&str>, folder: &Path) -> Result<()> {
    let free = requirements(listing(lock)?).map(|requirement| requirement.unpinned());
    let wanted = free.chain(pins.iter().map(|(name, version)| format!("{name}=={version}\n"))).collect();
    lock::write(&[(WANTED.into(), wanted), (LOCKED.into(), lock::file(lock, LOCKED)?.into())].into(), folder)?;
    let compile = ["pip", "compile", "--quiet", "--universal", "--generate-hashes", "--no-header", "--no-annotate"];
    let mut words = [&compile[..], &["--python-version", OLDEST_PYTHON, WANTED, "-o", LOCKED]].concat();
    words.extend(until.into_iter().flat_map(|until| ["--exclude-newer", until]));
    uv(folder, &PYTHON.provide().await?.path, &words).await?;
    // The user's uv settings can ask for the index's address to be written.
    let locked = std::fs::read_to_string(folder.join(LOCKED))?;
    let locked = locked.split_inclusive('\n').filter(|line| !line.starts_with('-')).collect();
    lock::write(&[(LOCKED.into(), locked)].into(), folder)
}

/// When the index says that a release was published. uv tells that only in a lock of the standard format.
pub async fn published(package: &str, version: &str, folder: &Path) -> Result<String> {
    lock::write(&[(WANTED.into(), format!("{package}=={version}\n"))].into(), folder)?;
    let words = ["pip", "compile", "--quiet", "--no-deps", "--universal", "--format", "pylock.toml", WANTED];
    let said = uv(folder, &PYTHON.provide().await?.path, &words).await?;
    Ok(said.split_once("upload-time = ").context("the index gives no dates")?.1.to_owned())
}

pub fn locked(lock: &Lock, package: &str) -> Option<String> {
    let mut all = requirements(lock::file(lock, LOCKED).ok()?);
    let found = all.find(|requirement| Runtime::Python.normal_name(requirement.name) == package)?;
    Some(found.versions.strip_prefix("==")?.to_owned())
}

pub async fn releases(package: &str) -> Result<Vec<String>> {
    let words = ["tool", "run", "--quiet", PIP, "index", "versions", "--disable-pip-version-check", package];
    let said = uv(Path::new("/"), &PYTHON.provide().await?.path, &words).await?;
    let newest_first = said.lines().find_map(|line| line.strip_prefix("Available versions: "));
    Ok(newest_first.context("pip listed no versions")?.rsplit(", ").map(str::to_owned).collect())
}

pub fn direct(lock: &Lock) -> Result<Vec<String>> {
    Ok(requirements(listing(lock)?).map(|requirement| Runtime::Python.normal_name(requirement.name)).collect())
}

/// Every installed package's version, by its normal name.
pub fn installed(root: &Path) -> BTreeMap<String, String> {
    let list = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten();
    let entries = list(&root.join("venv/lib")).flat_map(|python| list(&python.path().join("site-packages")));
    let package = |entry: std::fs::DirEntry| {
        let folder = entry.file_name();
        let (name, version) = folder.to_str()?.strip_suffix(".dist-info")?.rsplit_once('-')?;
        Some((Runtime::Python.normal_name(name), version.to_owned()))
    };
    entries.filter_map(package).collect()
}

/// Without requirements.in, every locked package counts as a direct one.
fn listing(lock: &Lock) -> Result<&str> {
    lock::file(lock, WANTED).or_else(|_| lock::file(lock, LOCKED))
}

/// A line such as `name[extras]==1.0 ; marker`.
struct Requirement<'a> {
    name: &'a str,
    extras: &'a str,
    versions: &'a str,
    marker: Option<&'a str>,
}

impl Requirement<'_> {
    /// An exact version becomes a preference, which a pinned release can overrule. A range stays.
    fn unpinned(&self) -> String {
        let versions = if self.versions.starts_with("==") { "" } else { self.versions };
        let marker = self.marker.map(|marker| format!(" ; {marker}")).unwrap_or_default();
        format!("{}{}{versions}{marker}\n", self.name, self.extras)
    }
}

fn requirements(text: &str) -> impl Iterator<Item = Requirement<'_>> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    lines.filter(|line| line.starts_with(|c: char| c.is_ascii_alphanumeric())).map(|line| {
        let line = [" #", " --", "\\"].iter().fold(line, |line, end| line.split(end).next().unwrap_or(line));
        let (line, marker) = line.split_once(';').map_or((line, None), |(line, marker)| (line, Some(marker.trim())));
        let end = line.find(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c));
        let (name, rest) = line.split_at(end.unwrap_or(line.len()));
        let (extras, versions) = rest.split_at(rest.find(']').map_or(0, |at| at + 1));
        Requirement { name, extras: extras.trim(), versions: versions.trim(), marker }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exact_versions_are_freed_and_extras_ranges_and_markers_stay() {
        let text =
            "# note\r\nA_b[x,y]==1.0  # why\nc>=2,<3\nd==4 ; os_name == 'nt' \\\n    --hash=sha256:00\n-r more\ne\n";
        let freed: String = requirements(text).map(|requirement| requirement.unpinned()).collect();
        assert_eq!(freed, "A_b[x,y]\nc>=2,<3\nd ; os_name == 'nt'\ne\n");
        assert_eq!(direct(&[(LOCKED.into(), text.into())].into()).unwrap(), ["a-b", "c", "d", "e"]);
    }
}
