//! Installs and resolves locks, whichever the runtime, and keeps the results in the cache.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::language::Runtime;
use super::lock::{self, Lock, lock_hash};
use super::once::Once;
use super::pin::{self, Pin};
use super::tools::Program;
use super::{cache, npm, uv};
use crate::support::console::aside;
use crate::support::place::Place;

pub struct Installed {
    pub root: PathBuf,
    /// The packages' own commands.
    pub bin: PathBuf,
    pub interpreter: PathBuf,
}

pub async fn install(runtime: Runtime, program: &Program, lock: &Lock, label: &str) -> Result<Installed> {
    let all = cache::root()?.join("packages");
    let fit = match runtime {
        Runtime::Node => program.version.split('.').next().unwrap_or_default().to_owned(),
        // A virtual environment holds its own path and its interpreter's.
        Runtime::Python => format!("{:?}", (&all, program.path.canonicalize()?, &program.version)),
    };
    let key = cache::key([&lock_hash(lock), &fit, std::env::consts::OS, std::env::consts::ARCH]);
    let root = all.join(format!("{}-{key}", runtime.name()));
    let what = format!("the {} packages of lockfile `{}`", runtime.name(), label.escape_debug());
    cache::ensure(&root, async {
        aside(format!("Installing {what}"));
        lock::write(lock, &root)?;
        match runtime {
            Runtime::Node => npm::install(lock, &root).await,
            Runtime::Python => uv::install(&root).await,
        }
    })
    .await
    .with_context(|| format!("cannot install {what}"))?;
    let (bin, interpreter) = match runtime {
        Runtime::Node => (root.join("node_modules/.bin"), program.path.clone()),
        Runtime::Python => (root.join("venv/bin"), root.join("venv/bin/python")),
    };
    Ok(Installed { root, bin, interpreter })
}

/// The lock with these versions, and as much of the rest as can stay.
pub async fn resolve(runtime: Runtime, lock: &Lock, pins: &[Pin]) -> Result<Lock> {
    let mut wanted = BTreeMap::new();
    for pin in pins {
        let version = exact(runtime, pin).await.with_context(|| format!("cannot resolve {pin}"))?;
        if let Some(other) = wanted.insert(runtime.normal_name(&pin.package), version.clone())
            && other != version
        {
            bail!("{} is asked for as both {other} and {version}", pin.package);
        }
    }
    let shown = wanted.iter().map(|(name, version)| format!("{name}@{version}")).collect::<Vec<_>>().join(" and ");
    let folder = cache::root()?.join("resolved").join(cache::key([&lock_hash(lock), &shown, "dated"]));
    cache::ensure(&folder, async {
        let resolve = async |until: Option<&str>| {
            let as_of = until.and_then(|until| until.split_once('T')).map(|(day, _)| format!(", as of {day}"));
            aside(format!("Resolving {shown} for {}{}", runtime.name(), as_of.unwrap_or_default()));
            match runtime {
                Runtime::Node => npm::resolve(lock, &wanted, until, &folder).await,
                Runtime::Python => uv::resolve(lock, &wanted, until, &folder).await,
            }
        };
        // Some package of the lock may not have been there yet.
        match era(runtime, lock, &wanted, &folder).await {
            Some(until) if resolve(Some(&until)).await.is_ok() => Ok(()),
            _ => resolve(None).await,
        }
    })
    .await
    .with_context(|| format!("cannot resolve {shown} for {}", runtime.name()))?;
    lock::read(runtime, &Place::Disk(folder))
}

/// How new the other packages may be. A release that is older than the lock's was never tried with those of the lock.
async fn era(runtime: Runtime, lock: &Lock, wanted: &BTreeMap<String, String>, folder: &Path) -> Option<String> {
    let goes_back = |(name, version): (&String, &String)| {
        let locked = match runtime {
            Runtime::Node => npm::locked(lock, name),
            Runtime::Python => uv::locked(lock, name),
        };
        locked.is_some_and(|locked| pin::is_older(version, &locked))
    };
    wanted.iter().any(goes_back).then_some(())?;
    let mut until = None;
    for (name, version) in wanted {
        let published = match runtime {
            Runtime::Node => npm::published(name, version).await,
            Runtime::Python => uv::published(name, version, folder).await,
        };
        until = until.max(Some(pin::contemporary_until(&published.ok()?)?));
    }
    until
}

/// Removes the locks that `--with` made, and the installed packages, that no run has used for this long.
/// Gives the number of folders and their bytes.
pub fn prune(unused_for: Duration) -> Result<(usize, u64)> {
    let root = cache::root()?;
    let sizes =
        Vec::from_iter(["resolved", "packages"].iter().flat_map(|kind| cache::prune(&root.join(kind), unused_for)));
    Ok((sizes.len(), sizes.iter().sum()))
}

/// `latest` is looked up once, so that all the trials of a run agree on it.
async fn exact(runtime: Runtime, pin: &Pin) -> Result<String> {
    static NEWEST: Once<String> = Once::new();
    if pin.version != pin::LATEST {
        return Ok(pin.version.clone());
    }
    let work = async {
        match runtime {
            Runtime::Node => npm::latest(&pin.package).await,
            Runtime::Python => uv::releases(&pin.package).await?.pop().context("it has no stable release"),
        }
    };
    NEWEST.get(&format!("{} {}", runtime.name(), pin.package), work).await
}

/// A package's stable releases, oldest first.
pub async fn releases(runtime: Runtime, package: &str) -> Result<Vec<String>> {
    pin::check_name(package)?;
    let found = match runtime {
        Runtime::Node => npm::releases(package).await,
        Runtime::Python => uv::releases(package).await,
    };
    found.with_context(|| format!("cannot list the releases of {package}"))
}

/// The names of the lock's direct dependencies.
pub fn direct(runtime: Runtime, lock: &Lock) -> Result<Vec<String>> {
    match runtime {
        Runtime::Node => Ok(npm::direct(&lock::json(lock, "package.json")?)),
        Runtime::Python => uv::direct(lock),
    }
}

/// The versions of those packages that are installed, read from their own files.
pub fn versions(runtime: Runtime, root: &Path, names: &[String]) -> BTreeMap<String, String> {
    let python = if runtime == Runtime::Python { uv::installed(root) } else { BTreeMap::new() };
    let version = |name: &str| match runtime {
        Runtime::Node => npm::installed(root, name),
        Runtime::Python => python.get(&runtime.normal_name(name)).cloned(),
    };
    names.iter().filter_map(|name| Some((name.clone(), version(name)?))).collect()
}
