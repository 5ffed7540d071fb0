//! `adapter.toml`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Server;
use super::in_place::InPlace;
use crate::runtime::{self, Environment};
use crate::sandbox::Opening;
use crate::spec::scenario::Host;
use crate::support::period::Period;
use crate::support::place::Place;
use crate::support::source::{Checked, Problem, Source, Within};

pub const FILE: &str = "adapter.toml";

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    #[serde(default, rename = "format")]
    _format: Option<u32>,
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// The worker or the server, run in the adapter's folder. `{killpoint}` is this program.
    pub command: Vec<String>,
    /// Runs the built-in product service beside the worker, which finds it at `KILLPOINT_SERVICE`.
    #[serde(default)]
    pub service: bool,
    /// Bounds one worker or hook. Time spent parked does not count.
    #[serde(default = "seconds::<30>")]
    pub timeout: Period,
    /// How long a worker may take while another is parked, before it counts as waiting for that one's lock.
    /// Default: until it has been idle for four seconds, or five seconds where time is real.
    pub patience: Option<Period>,
    /// The app keeps the machine's time, which never jumps.
    #[serde(default)]
    pub real_time: bool,
    /// The guards that `without` can switch off.
    #[serde(default)]
    pub guards: Vec<String>,
    /// Features that scenarios may require.
    #[serde(default)]
    pub supports: Vec<String>,
    /// Features that it does not have, each with the reason.
    #[serde(default)]
    pub lacks: BTreeMap<String, String>,
    /// Each trial gets a database on a real PostgreSQL server, in `DATABASE_URL`.
    #[serde(default)]
    pub postgres: bool,
    /// Has no effect: interception is always on.
    #[serde(default, rename = "intercept")]
    _intercept: bool,
    /// More hosts whose requests get an empty success, as those of telemetry do.
    #[serde(default)]
    pub ignore_hosts: Vec<Host>,
    /// The hosts, ports and Unix sockets outside the sandbox that the app really reaches.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub leave_alone: Vec<Opening>,
    /// The app's writes really reach its own folder, or these folders.
    #[serde(default)]
    pub in_place: InPlace,
    /// The user's variables that workers may see.
    #[serde(default)]
    pub pass_env: Vec<String>,
    /// Variables for workers. `{url}`, `{token}` and `{state}` are filled in.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    pub environment: Option<Environment>,
    #[serde(default)]
    pub options: IndexMap<String, Setting>,
    /// Other lockfiles that a scenario can deploy.
    #[serde(default)]
    pub releases: BTreeMap<String, Release>,
    /// Whether the app keeps its data in the world's records. Default: true, unless it is a server or
    /// has a `change` hook.
    pub world_records: Option<bool>,
    /// Whether it writes its receipts to the world's records. Default: as `world_records`.
    pub world_receipts: Option<bool>,
    #[serde(default)]
    pub hooks: Hooks,
    /// Makes `command` a server, which Killpoint drives from outside.
    pub server: Option<Server>,
}

fn seconds<const N: u64>() -> Period {
    Period::from_secs(N)
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    pub default: String,
    pub values: IndexMap<String, Variant>,
}

/// What one value of an option adds to the manifest.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Variant {
    pub supports: Vec<String>,
    pub lacks: BTreeMap<String, String>,
    pub postgres: bool,
    pub env: BTreeMap<String, String>,
    /// Takes the place of the environment's, for a value that needs more packages.
    pub lockfile: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Release {
    pub lockfile: String,
}

/// Commands for an app with its own database. They run in the adapter's folder.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hooks {
    /// Gets `{"records": {...}}` on stdin. What it leaves running lives until the trial ends.
    pub setup: Option<Vec<String>>,
    /// Gets `{"record", "set", "value"}` on stdin.
    pub change: Option<Vec<String>>,
    /// Prints a JSON array of receipts.
    pub receipts: Option<Vec<String>>,
    /// Prints a JSON array of the rows that are effects: `{"id", "tool", "args"}`.
    pub effects: Option<Vec<String>>,
    pub teardown: Option<Vec<String>>,
}

impl Hooks {
    fn all(&self) -> [(&str, &Option<Vec<String>>); 5] {
        let Self { setup, change, receipts, effects, teardown } = self;
        [("setup", setup), ("change", change), ("receipts", receipts), ("effects", effects), ("teardown", teardown)]
    }
}

impl Manifest {
    pub fn read(folder: &Place) -> Result<Self> {
        let source = Source::read(&folder.join(FILE))?;
        let mut manifest: Self = source.parse()?;
        let completed = manifest.server.iter_mut().try_for_each(Server::complete).under("server");
        completed.and_then(|()| manifest.validate()).map_err(|problem| source.explain(problem))?;
        Ok(manifest)
    }

    /// `patience`, kept well within `timeout`.
    pub fn longest_stall(&self) -> std::time::Duration {
        self.patience.unwrap_or(seconds::<5>()).0.min(self.timeout.0 / 2)
    }

    /// Why no process of the app is on the world's clock, if that is known before one has started.
    pub fn why_real_time(&self) -> Option<&'static str> {
        self.real_time.then_some("the manifest sets `real_time`").or(runtime::library().err())
    }

    /// The processes of one worker that get a port, each with its fixed one.
    pub fn with_ports(&self) -> impl Iterator<Item = (&str, Option<u16>)> {
        self.server.iter().flat_map(|server| server.mortal())
    }

    /// Whether each chance to recover brings the app a request, and not only time.
    pub fn is_asked_to_recover(&self) -> bool {
        self.server.as_ref().is_some_and(|server| server.recover.is_some())
    }

    /// How many folders above its own the app reaches: by its commands, its variables or its `sources`.
    pub fn levels_up(&self) -> usize {
        let companions = self.server.iter().flat_map(|server| server.processes.values());
        let words = (self.command.iter().chain(self.env.values()))
            .chain(self.hooks.all().into_iter().flat_map(|(_, hook)| hook.iter().flatten()))
            .chain(companions.flat_map(|companion| companion.command.iter().chain(companion.env.values())))
            .chain(self.environment.iter().flat_map(|environment| &environment.sources));
        let paths = words.flat_map(|word| word.split([' ', '=', ':', ';']));
        paths.map(|path| path.split('/').take_while(|part| *part == "..").count()).max().unwrap_or_default()
    }

    /// The key may stand at the top, or under `[server]`.
    pub(super) fn in_place(&self) -> impl Iterator<Item = &InPlace> {
        [&self.in_place].into_iter().chain(self.server.iter().map(|server| &server.in_place))
    }

    pub fn uses_world_records(&self) -> bool {
        self.world_records.unwrap_or(self.hooks.change.is_none() && self.server.is_none())
    }

    pub fn shows_receipts(&self) -> bool {
        self.hooks.receipts.is_some() || self.world_receipts.unwrap_or(self.uses_world_records())
    }

    pub(super) fn add(&mut self, variant: Variant) {
        self.lacks.retain(|feature, _| !variant.supports.contains(feature));
        self.supports.extend(variant.supports);
        self.lacks.extend(variant.lacks);
        self.postgres |= variant.postgres;
        self.env.extend(variant.env);
        if let (Some(environment), Some(lockfile)) = (&mut self.environment, variant.lockfile) {
            environment.lockfile = Some(lockfile);
        }
    }

    fn validate(&self) -> Checked {
        word("name", &self.name)?;
        command("command", &self.command)?;
        Problem::unless(!self.timeout.0.is_zero(), "timeout", "a timeout must be longer than zero")?;
        self.guards.iter().try_for_each(|guard| word("guards", guard))?;
        for name in self.env.keys() {
            Problem::unless(!name.is_empty() && !name.contains(['=', '\0']), name, "not a variable's name")
                .under("env")?;
        }
        for (name, setting) in &self.options {
            word(name, name).under("options")?;
            Problem::unless(name != "without", name, "`without` is for `guards`").under("options")?;
            setting.values.keys().try_for_each(|value| word("values", value)).within("options", name)?;
            Problem::known("default", "value", &setting.default, setting.values.keys()).within("options", name)?;
        }
        let values = self.options.values().flat_map(|setting| setting.values.values());
        let lockfiles = BTreeSet::from_iter(values.filter_map(|variant| variant.lockfile.as_ref()));
        let message = "the values can name only one `lockfile` between them, and it needs an `[environment]`";
        Problem::unless(lockfiles.len() <= usize::from(self.environment.is_some()), "options", message)?;
        let can_release = self.releases.is_empty() || self.environment.is_some();
        Problem::unless(can_release, "releases", "a release needs an `[environment]`")?;
        for (key, hook) in self.hooks.all() {
            hook.iter().try_for_each(|hook| command(key, hook)).under("hooks")?;
        }
        self.server.iter().try_for_each(|server| server.validate(self.timeout)).under("server")
    }
}

/// Names stand in a SPEC, where these signs have a meaning.
fn word(key: &str, word: &str) -> Checked {
    let fits = !word.is_empty() && !word.contains([',', '=', '+', '/']);
    Problem::unless(fits, key, "a name cannot be empty or hold any of , = + /")
}

pub(super) fn command(key: &str, command: &[String]) -> Checked {
    Problem::unless(command.first().is_some_and(|program| !program.is_empty()), key, "a command needs a program")
}
