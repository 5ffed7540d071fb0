//! `[server.processes]`: the processes that an app has beside its `command`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::runtime::StoreKind;
use crate::support::source::{Checked, Problem, Within};

/// The name of the manifest's own `command`.
pub const MAIN: &str = "main";

const STORES: [(&str, StoreKind); 3] = [
    ("redis-server", StoreKind::Redis),
    ("valkey-server", StoreKind::Redis),
    ("server start-dev", StoreKind::Temporal),
];

/// It has the variables of `command`, with its own port in `PORT` and `{port}`. `{ports.NAME}` gives any process's
/// port.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Companion {
    /// The command that starts the process.
    pub command: Vec<String>,
    /// More variables for this process.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// For a port that is fixed in its code. Default: a free port.
    pub port: Option<u16>,
    /// The app is not ready until this process takes a connection. Nothing shows when any other process is ready, so a
    /// `status` that fails on a new server is then asked again, for at most `ready_within`.
    #[serde(default)]
    pub listens: bool,
    /// The process starts before the `setup` hook and no kill takes it, as befits a broker or a database server.
    #[serde(default)]
    pub lasts: bool,
}

impl Companion {
    /// The store that its command starts, if Killpoint can watch that.
    pub fn store(&self) -> Option<StoreKind> {
        let line = self.command.join(" ");
        STORES.into_iter().find(|(words, _)| line.contains(words)).map(|(_, kind)| kind)
    }

    pub(super) fn validate(&self, name: &str) -> Checked {
        let is_word = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        Problem::unless(is_word, name, "a process's name has only letters, digits, `_` and `-`")?;
        Problem::unless(name != MAIN, name, "`main` is the manifest's own `command`: choose another name")?;
        let has_program = self.command.first().is_some_and(|program| !program.is_empty());
        Problem::unless(has_program, "command", "a command needs a program").under(name)?;
        Problem::unless(self.port != Some(0), "port", "leave `port` out to get a free one").under(name)
    }
}
