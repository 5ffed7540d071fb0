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

    /// Why writes to SQLite and to state files cannot be seen, if they cannot.
    pub fn why_no_files(self) -> Option<&'static str> {
        #[cfg(target_os = "linux")]
        if matches!(self, Self::Namespaces | Self::Landlock) {
            return (!super::linux::can_hold()).then_some("that needs Linux 5.19");
        }
        Some("only the sandbox on Linux sees writes to files")
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces: each trial has its own network and a throwaway view of the files",
            Self::Landlock => "landlock with seccomp: each trial has a copy of the app's folder, and shares the ports",
            Self::Seatbelt => "seatbelt: each trial has a copy of the app's folder, and shares the ports",
            Self::None => "none: nothing keeps the app from your files, your ports or its vendors",
        }
    }
}
