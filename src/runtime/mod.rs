//! Turns an adapter's command and locked environment into something that can be started.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::place::Place;

/// The packages that an adapter runs on: the `[environment]` table of `adapter.toml`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Environment {
    pub runtime: Runtime,
    /// A built-in lockfile's name, or a folder beside the manifest. Without it only the runtime is provided.
    pub lockfile: Option<String>,
    /// The folder that holds all the worker's code. Default: the adapter's folder.
    pub sources: Option<String>,
    /// The packages whose versions a report records. Default: the lockfile's direct dependencies.
    #[serde(default)]
    pub packages: Vec<String>,
    /// Node: bundle the command's script at install.
    #[serde(default)]
    pub bundle: bool,
    /// A command that is run once after the install, in the adapter's folder.
    #[serde(default)]
    pub build: Vec<String>,
    /// Python: the modules that a forking parent imports.
    #[serde(default)]
    pub preload: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    Node,
    Python,
}

/// Ways to make a worker start sooner. None may change a history.
#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub struct Startup {
    /// Run Node workers from their sources, not from a bundle
    #[arg(long)]
    pub no_bundle: bool,
    /// Keep no compiled code between workers
    #[arg(long)]
    pub no_compile_cache: bool,
    /// Fork Python workers from a parent that has only imported their packages
    #[arg(long)]
    pub fork: bool,
}

/// A package version asked for with `--with`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pin {
    pub runtime: Option<Runtime>,
    pub package: String,
    pub version: String,
}

/// The files of a lockfile folder, by name.
pub type Lock = BTreeMap<String, String>;

pub struct Request<'a> {
    /// The adapter's folder.
    pub folder: &'a Place,
    pub command: &'a [String],
    pub environment: Option<&'a Environment>,
    /// The pins that apply to this environment.
    pub pins: &'a [Pin],
    /// A recorded lock to install in place of the environment's own.
    pub lock: Option<&'a Lock>,
    pub startup: Startup,
}

/// How to start a worker.
pub struct Launch {
    pub command: Vec<String>,
    pub folder: PathBuf,
    /// Variables for workers and hooks, on top of the allow-list.
    pub env: BTreeMap<String, String>,
    pub facts: Facts,
    /// The lock, if it is not one of the binary's own.
    pub lock: Option<Lock>,
}

/// What a report records about an environment.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Facts {
    /// Such as `node 24.16.0`.
    pub runtime: Option<String>,
    pub versions: BTreeMap<String, String>,
    pub lockfile_hash: Option<String>,
    pub source_hash: Option<String>,
}

pub async fn prepare(request: Request<'_>) -> Result<Launch> {
    if request.environment.is_some() {
        bail!("this build cannot install environments");
    }
    let folder = match request.folder {
        Place::Disk(path) => path.canonicalize()?,
        Place::Embedded(_) => "/".into(),
    };
    Ok(Launch { command: request.command.to_vec(), folder, env: BTreeMap::new(), facts: Facts::default(), lock: None })
}
