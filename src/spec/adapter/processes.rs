//! `[server.processes]`: the processes that an app has beside its `command`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::source::{Checked, Problem, Within};

/// The name of the manifest's own `command`.
pub const MAIN: &str = "main";

/// It has the variables of `command`, with its own port in `PORT` and `{port}`. All ports are in `{ports.NAME}`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Companion {
    pub command: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Default: a free one.
    pub port: Option<u16>,
    /// The app is not ready until this port takes a connection.
    #[serde(default)]
    pub listens: bool,
    /// It starts before the `setup` hook, and no kill takes it: a broker or a database server.
    #[serde(default)]
    pub lasts: bool,
}

impl Companion {
    pub(super) fn validate(&self, name: &str) -> Checked {
        let is_word = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        Problem::unless(is_word, name, "a process's name has only letters, digits, `_` and `-`")?;
        Problem::unless(name != MAIN, name, "`main` is the manifest's own `command`: choose another name")?;
        let has_program = self.command.first().is_some_and(|program| !program.is_empty());
        Problem::unless(has_program, "command", "a command needs a program").under(name)?;
        Problem::unless(self.port != Some(0), "port", "leave `port` out to get a free one").under(name)
    }
}
