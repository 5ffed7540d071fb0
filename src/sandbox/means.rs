//! The ways in which a machine can enforce a sandbox.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Means {
    #[default]
    None,
    /// macOS's own.
    Seatbelt,
    /// Landlock for files, and seccomp for connections.
    Landlock,
    /// A network and a view of the files for each trial, and seccomp for connections.
    Namespaces,
}

impl Means {
    /// Those that this system may have, the strongest first.
    pub(super) const HERE: &[Self] =
        if cfg!(target_os = "linux") { &[Self::Namespaces, Self::Landlock] } else { &[Self::Seatbelt] };

    pub fn describe(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces: each trial has its own network and a throwaway view of the files",
            Self::Landlock => "landlock with seccomp: each trial has a copy of the app's folder, and shares the ports",
            Self::Seatbelt => "seatbelt: each trial has a copy of the app's folder, and shares the ports",
            Self::None => "none: nothing keeps the app from your files, your ports or its vendors",
        }
    }
}
