//! The runtimes that Killpoint can provide.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    Node,
    Python,
}

impl Runtime {
    pub fn name(self) -> &'static str {
        match self {
            Self::Node => "node",
            Self::Python => "python",
        }
    }

    /// The file that fixes every package, and the one that lists the direct dependencies.
    pub(super) fn lock_files(self) -> [&'static str; 2] {
        match self {
            Self::Node => ["package-lock.json", "package.json"],
            Self::Python => ["requirements.txt", "requirements.in"],
        }
    }

    /// The spelling under which two package names are the same package.
    pub(super) fn normal_name(self, package: &str) -> String {
        match self {
            Self::Node => package.to_owned(),
            Self::Python => package.to_lowercase().replace(['_', '.'], "-"),
        }
    }
}
