//! `adapter.toml`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::hooks::Hooks;
use super::in_place::InPlace;
use super::rows::Rows;
use super::terminal::Terminal;
use super::{Companion, Server};
use crate::runtime::{self, Environment, StoreKind};
use crate::sandbox::Opening;
use crate::spec::scenario::{Host, MOST_SHAPES};
use crate::support::period::Period;
use crate::support::place::Place;
use crate::support::source::{Checked, Problem, Source, Within};

pub const FILE: &str = "adapter.toml";

/// How to start an app, and how to talk to it.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// The version of this file's format, which is 1.
    #[serde(default, rename = "format")]
    _format: Option<u32>,
    /// The app's name in reports and baselines. It cannot hold any of `, = + /`.
    pub name: String,
    /// A line about the app, for `killpoint list`.
    #[serde(default)]
    pub description: String,
    /// The command that starts the app. It runs in the adapter's folder with no shell, and must stay in the foreground.
    /// `{killpoint}` stands for this program.
    pub command: Vec<String>,
    /// Only for comparing SDKs: runs the built-in product service beside the worker, which finds it at
    /// `KILLPOINT_SERVICE`.
    #[serde(default)]
    pub service: bool,
    /// The longest that one worker or hook may take. Time during which a scenario parks the worker does not count.
    #[serde(default = "seconds::<30>")]
    pub timeout: Period,
    /// How long a worker may take while another is parked, before it counts as waiting for that one's lock.
    /// Default: until it has been idle for four seconds, or five seconds where time is real.
    pub patience: Option<Period>,
    /// The app keeps the machine's time, which never jumps.
    #[serde(default)]
    pub real_time: bool,
    /// Only for comparing SDKs: the checks that `--adapter NAME,without=GUARD` can switch off. The worker's job says
    /// which are off.
    #[serde(default)]
    pub guards: Vec<String>,
    /// Only for comparing SDKs: the most trials of the suite `shapes`, for an SDK that is slow to start.
    pub most_shapes: Option<usize>,
    /// The features that the app has. A scenario that needs another is `unsupported`.
    #[serde(default)]
    pub supports: Vec<String>,
    /// The features that the app does not have, each with the reason.
    #[serde(default)]
    pub lacks: BTreeMap<String, String>,
    /// Each trial gets a database on a real PostgreSQL server, in `DATABASE_URL`.
    #[serde(default)]
    pub postgres: bool,
    /// Each trial gets an empty MySQL server, in `MYSQL_URL` and `DATABASE_URL`.
    #[serde(default)]
    pub mysql: bool,
    /// Each trial gets an empty MongoDB server, in `MONGODB_URI` and `DATABASE_URL`.
    #[serde(default)]
    pub mongodb: bool,
    /// Each trial gets an empty Redis server, in `REDIS_URL`.
    #[serde(default)]
    pub redis: bool,
    /// Has no effect: interception is always on.
    #[serde(default, rename = "intercept")]
    _intercept: bool,
    /// More hosts whose requests get an empty success, as those of telemetry do.
    #[serde(default)]
    pub ignore_hosts: Vec<Host>,
    /// What the app really reaches outside the sandbox. Each is a host with or without a port, or the path of a Unix
    /// socket or of its folder. `localhost` alone opens every port of this machine.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub leave_alone: Vec<Opening>,
    /// The folders that the app's writes really reach, which must exist. `true` stands for the app's own folder.
    #[serde(default)]
    pub in_place: InPlace,
    /// The names of your own variables that the app gets too.
    #[serde(default)]
    pub pass_env: Vec<String>,
    /// Variables for the app. A value can hold placeholders, such as `{url}`, `{token}` and `{state}`.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The runtime and the packages that Killpoint installs for the app. Without it, the app runs on what you have
    /// installed.
    pub environment: Option<Environment>,
    /// Variants of the app, which `--adapter FOLDER,NAME=VALUE` chooses.
    #[serde(default)]
    pub options: IndexMap<String, Setting>,
    /// Only for comparing SDKs: other lockfiles, to which a scenario's `deploy` step can switch.
    #[serde(default)]
    pub releases: BTreeMap<String, Release>,
    /// Whether the app keeps its data in the records that Killpoint stores. Default: true, unless it is a server or has
    /// a `change` hook.
    pub world_records: Option<bool>,
    /// Whether the app writes its receipts to those records. Default: the same as `world_records`.
    pub world_receipts: Option<bool>,
    /// Commands that reach the app's own database.
    #[serde(default)]
    pub hooks: Hooks,
    /// Makes `command` a server, which Killpoint drives from outside.
    pub server: Option<Server>,
    /// Makes `command` a program that asks on stdin, at which Killpoint types.
    pub terminal: Option<Terminal>,
    /// Finds effects and changes records in the app's own store, with no hook.
    pub rows: Option<Rows>,
}

fn seconds<const N: u64>() -> Period {
    Period::from_secs(N)
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    /// The value that applies if `--adapter` names none.
    pub default: String,
    /// Each value that the option can have, as in `values.fixed = {}`.
    pub values: IndexMap<String, Variant>,
}

/// What one value of an option adds to the manifest.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Variant {
    /// More features that the app has with this value.
    pub supports: Vec<String>,
    /// The features that it loses, each with the reason.
    pub lacks: BTreeMap<String, String>,
    /// With this value, each trial gets a PostgreSQL database.
    pub postgres: bool,
    /// Each trial gets a MySQL server.
    pub mysql: bool,
    /// Each trial gets a MongoDB server.
    pub mongodb: bool,
    /// Each trial gets a Redis server.
    pub redis: bool,
    /// More variables for the app.
    pub env: BTreeMap<String, String>,
    /// A lockfile in place of the environment's, for a value that needs more packages.
    pub lockfile: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Release {
    /// The packages of this release, named as in `environment.lockfile`.
    pub lockfile: String,
}

impl Manifest {
    pub fn read(folder: &Place) -> Result<Self> {
        let source = Source::read(&folder.join(FILE))?;
        let mut manifest: Self = source.parse()?;
        manifest.rows.iter().try_for_each(|rows| rows.fit(&mut manifest.hooks)).map_err(|it| source.explain(it))?;
        let fitted = manifest.terminal.iter().try_for_each(|it| it.fit(&mut manifest.command, &mut manifest.server));
        let completed = fitted.and_then(|()| manifest.server.iter_mut().try_for_each(Server::complete).under("server"));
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

    /// The servers that Killpoint is to start for each trial.
    pub fn stores(&self) -> Vec<StoreKind> {
        let asked = StoreKind::GIVEN.into_iter().zip([self.postgres, self.mysql, self.mongodb, self.redis]);
        asked.filter_map(|(kind, is_asked)| is_asked.then_some(kind)).collect()
    }

    /// Whether a fault can restart a store or a lasting process of this name.
    pub fn has_lasting(&self, name: &str) -> bool {
        self.stores().iter().any(|kind| kind.name() == name)
            || self.companions().any(|(own, companion)| own == name && companion.lasts)
    }

    /// The processes of one worker that get a port, each with its fixed one.
    pub fn with_ports(&self) -> impl Iterator<Item = (&str, Option<u16>)> {
        self.server.iter().flat_map(|server| server.mortal())
    }

    /// The app's processes beside `command`, by name.
    pub fn companions(&self) -> impl Iterator<Item = (&String, &Companion)> {
        self.server.iter().flat_map(|server| &server.processes)
    }

    pub fn companion(&self, name: &str) -> Option<&Companion> {
        self.server.as_ref()?.processes.get(name)
    }

    /// How long a process may take until it listens.
    pub fn ready_within(&self) -> Period {
        self.server.as_ref().and_then(|server| server.ready_within).unwrap_or(Period(self.timeout.0 / 2))
    }

    /// Whether a decision is made with something from a notice, such as a link.
    pub fn is_decided_by_notice(&self) -> bool {
        let decide = self.server.as_ref().map(|server| &server.decide);
        decide.is_some_and(|it| it.link.is_some() || it.button.is_some() || it.names("notice"))
    }

    /// Where the app takes webhooks, by vendor.
    pub fn webhooks(&self) -> IndexMap<String, super::Endpoint> {
        self.server.as_ref().map(|server| server.webhooks.clone()).unwrap_or_default()
    }

    /// Whether each chance to recover brings the app a request, and not only time.
    pub fn is_asked_to_recover(&self) -> bool {
        self.server.as_ref().is_some_and(|server| server.recover.is_some())
    }

    /// How many folders above its own the app reaches: by its commands, its variables or its `sources`.
    pub fn levels_up(&self) -> usize {
        let companions = self.companions().map(|(_, companion)| companion);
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
        self.mysql |= variant.mysql;
        self.mongodb |= variant.mongodb;
        self.redis |= variant.redis;
        self.env.extend(variant.env);
        if let (Some(environment), Some(lockfile)) = (&mut self.environment, variant.lockfile) {
            environment.lockfile = Some(lockfile);
        }
    }

    fn validate(&self) -> Checked {
        word("name", &self.name)?;
        command("command", &self.command)?;
        Problem::unless(!self.timeout.0.is_zero(), "timeout", "a timeout must be longer than zero")?;
        let is_budget = self.most_shapes.is_none_or(|most| (1..=MOST_SHAPES).contains(&most));
        Problem::unless(is_budget, "most_shapes", format!("it must be from 1 to {MOST_SHAPES}"))?;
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
