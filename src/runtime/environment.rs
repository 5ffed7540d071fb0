//! What an adapter says about the packages that it runs on.

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::language::Runtime;
use super::lock::{self, Lock};
use super::packages;
use super::pin::Pin;
use crate::support::place::Place;

/// The Node or Python that an app runs on, with its packages.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Environment {
    /// A command that starts with `node`, `python` or `python3` runs on this runtime, whose folder comes first on the
    /// app's `PATH`.
    pub runtime: Runtime,
    /// The folder that holds the lockfile, relative to `adapter.toml`, or the name of a built-in one. Without it, the
    /// app runs in its own folder, on the packages that you installed there.
    pub lockfile: Option<String>,
    /// The folder that holds all the app's code. Python apps have it on `PYTHONPATH`. Default: the adapter's folder.
    pub sources: Option<String>,
    /// The packages whose versions a report records. Default: the lockfile's direct dependencies.
    #[serde(default)]
    pub packages: Vec<String>,
    /// For Node: bundles the command's script into one minified file with esbuild, so that it starts sooner. Names are
    /// kept, and packages with native code stay outside. `--no-bundle` turns this off.
    #[serde(default)]
    pub bundle: bool,
    /// A command that runs once after the install, in the adapter's folder. The packages' commands are on its `PATH`.
    #[serde(default)]
    pub build: Vec<String>,
    /// It has no effect: Killpoint learns which modules to import ahead.
    #[serde(default)]
    pub preload: Vec<String>,
}

impl Environment {
    /// The lock that the adapter in `folder` names. A folder of its own comes before a built-in one.
    pub fn lock(&self, folder: &Place) -> Result<Option<Lock>> {
        let Some(name) = &self.lockfile else { return Ok(None) };
        let places = [folder.join(name), Place::embedded("lockfiles").join(name)];
        let main = self.runtime.lock_files()[0];
        match places.iter().find(|place| place.join(main).is_file()) {
            Some(place) => lock::read(self.runtime, place).map(Some),
            None => bail!(
                "lockfile `{name}`: {} does not exist, and no built-in lockfile for {} has that name (built in: {})",
                places[0].join(main),
                self.runtime.name(),
                lock::built_in(self.runtime).iter().map(Place::name).collect::<Vec<_>>().join(", ")
            ),
        }
    }

    /// Whether `--with` this pin changes the environment.
    pub fn takes(&self, folder: &Place, pin: &Pin) -> bool {
        if pin.runtime.is_some_and(|runtime| runtime != self.runtime) {
            return false;
        }
        // A lock that cannot be read is reported by `prepare`.
        let Ok(Some(lock)) = self.lock(folder) else { return false };
        let direct = packages::direct(self.runtime, &lock).unwrap_or_default();
        let wanted = self.runtime.normal_name(&pin.package);
        self.packages.iter().chain(&direct).any(|name| self.runtime.normal_name(name) == wanted)
    }
}
