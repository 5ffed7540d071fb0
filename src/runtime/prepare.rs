//! Installs what an adapter needs and says how to start its workers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::environment::Environment;
use super::language::Runtime;
use super::lock::{self, Lock, lock_hash};
use super::pin::Pin;
use super::sources::{self, Sources};
use super::tools::{Program, Tool};
use super::{bundle, cache, installer, packages, snapshot};
use crate::sandbox::process::Scratch;
use crate::support::console::{LAB_HEADING, aside};
use crate::support::place::Place;

const COMPILE_CACHE: &str = "NODE_COMPILE_CACHE";

/// How workers start.
#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub struct Startup {
    /// Run Node workers from their sources, not from a bundle
    #[arg(long, hide_short_help = true)]
    pub no_bundle: bool,
    /// Keep no compiled code between workers
    #[arg(long, hide_short_help = true)]
    pub no_compile_cache: bool,
    /// Take no shortcut: play every trial from its first step, with fresh processes
    #[arg(long, conflicts_with = "fork")]
    pub fresh: bool,
    /// Take shortcuts in `approval` too, and fork Killpoint's own Python workers
    #[arg(long, help_heading = LAB_HEADING, hide_short_help = true)]
    pub fork: bool,
    /// Let the app reach your real files, ports and vendors
    #[arg(long)]
    pub no_sandbox: bool,
}

pub struct Needs<'a> {
    /// The adapter's folder.
    pub folder: &'a Place,
    pub command: &'a [String],
    pub environment: Option<&'a Environment>,
    /// The pins that apply to this environment.
    pub pins: &'a [Pin],
    /// A recorded lock to install in place of the environment's own. It already holds its pins.
    pub lock: Option<&'a Lock>,
    pub startup: Startup,
}

/// How to start a worker. Keep it for as long as workers are started from it.
#[derive(Clone, Default)]
pub struct Launch {
    pub command: Vec<String>,
    pub folder: PathBuf,
    /// Variables for workers and hooks, on top of the allow-list.
    pub env: BTreeMap<String, String>,
    pub facts: Facts,
    /// The lock, if it is not one of the binary's own.
    pub lock: Option<Lock>,
    /// A folder of Killpoint's cache that workers fill.
    pub compile_cache: Option<PathBuf>,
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

pub async fn prepare(request: Needs<'_>) -> Result<Launch> {
    let mut launch = Launch { command: request.command.to_vec(), ..Launch::default() };
    let Some(environment) = request.environment else {
        stay_in_place(&mut launch, request.folder, request.folder)?;
        keep_compiled_for_the_run(&mut launch, &request)?;
        return Ok(launch);
    };
    let runtime = environment.runtime;
    let own_lock = environment.lock(request.folder)?;
    if environment.bundle && runtime != Runtime::Node {
        bail!("`bundle` is only for the node runtime");
    }
    if own_lock.is_none() && (environment.bundle || !environment.build.is_empty()) {
        bail!("`bundle` and `build` need a `lockfile`: without one, the worker runs in its own folder as it is");
    }
    let program = Tool::of(runtime).provide().await?;
    launch.facts.runtime = Some(format!("{} {}", runtime.name(), program.version));
    let lock = match (request.lock, own_lock) {
        (Some(recorded), _) => Some(lock::checked(runtime, recorded.clone()).context("the recorded lock is wrong")?),
        (None, Some(own)) if !request.pins.is_empty() => Some(packages::resolve(runtime, &own, request.pins).await?),
        (None, own) => own,
    };
    let sources = sources_folder(request.folder, environment)?;
    let interpreter = match lock {
        Some(lock) => install(&mut launch, &request, environment, &sources, &program, lock).await?,
        None => {
            stay_in_place(&mut launch, request.folder, &sources)?;
            launch.env = variables(runtime, &[program.folder()], sources.path());
            keep_compiled_for_the_run(&mut launch, &request)?;
            program.path.clone()
        }
    };
    let is_interpreted = use_interpreter(&mut launch.command, runtime, &interpreter);
    if environment.bundle && is_interpreted && !request.startup.no_bundle && !request.startup.no_compile_cache {
        let options = snapshot::options(&program).await;
        launch.command.splice(1..1, options);
        launch.env.insert(snapshot::FEWER_FAULTS.0.into(), snapshot::FEWER_FAULTS.1.into());
    }
    Ok(launch)
}

fn stay_in_place(launch: &mut Launch, folder: &Place, sources: &Place) -> Result<()> {
    launch.folder = match folder {
        Place::Disk(path) => real(path)?,
        Place::Embedded(_) => "/".into(),
    };
    launch.facts.source_hash = Some(sources::survey(sources));
    Ok(())
}

/// For an app with packages of its own, any of whose processes may be Node.
fn keep_compiled_for_the_run(launch: &mut Launch, request: &Needs<'_>) -> Result<()> {
    if !request.startup.no_compile_cache {
        launch.env.insert(COMPILE_CACHE.into(), text(&Scratch::root()?.join("compiled")));
    }
    Ok(())
}

fn sources_folder(folder: &Place, environment: &Environment) -> Result<Place> {
    match folder.join(environment.sources.as_deref().unwrap_or(".")) {
        Place::Disk(path) => Ok(Place::Disk(real(&path)?)),
        embedded => Ok(embedded),
    }
}

fn real(path: &Path) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("cannot find {}", path.display()))
}

/// Installs the packages and stages the sources below them. Returns the interpreter that sees both.
async fn install(
    launch: &mut Launch,
    request: &Needs<'_>,
    environment: &Environment,
    sources: &Place,
    program: &Program,
    lock: Lock,
) -> Result<PathBuf> {
    let runtime = environment.runtime;
    let adapter = match request.folder {
        Place::Disk(path) => real(path)?,
        Place::Embedded(path) => path.clone(),
    };
    let inner = adapter.strip_prefix(sources.path());
    let inner = inner.with_context(|| format!("`sources` ({sources}) must hold the adapter's folder"))?;
    let files = Sources::read(sources)?;
    let script = (environment.bundle && !request.startup.no_bundle).then(|| bundle::script(request.command));
    let script = script.transpose()?;
    let label = environment.lockfile.as_deref().unwrap_or_default();
    let installed = packages::install(runtime, program, &lock, label).await?;

    let recipe = format!("{:?}", (&installed.root, inner, &environment.build, script.map(|at| &request.command[at])));
    let key = cache::key([files.hash.as_str(), &recipe, &bundle::recipe()]);
    let entry = installed.root.join("stages").join(key);
    let staged = entry.join("sources");
    launch.folder = staged.join(inner);
    launch.env = variables(runtime, &[&installed.bin, program.folder()], &staged);
    let (folder, env) = (&launch.folder, &launch.env);
    cache::ensure(&entry, async {
        cache::prune_beside(&entry);
        files.write(&staged)?;
        std::fs::create_dir_all(folder)?;
        build(environment, &installed.interpreter, folder, env).await?;
        match script {
            Some(at) => bundle::build(&installed.root, folder, &request.command[at]).await,
            None => Ok(()),
        }
    })
    .await?;
    if let Some(at) = script {
        launch.command[at] = bundle::output(&request.command[at]);
    }
    if runtime == Runtime::Node && !request.startup.no_compile_cache {
        let compiled = entry.join("compiled");
        // The cache may be read-only.
        if std::fs::create_dir_all(&compiled).is_ok() {
            launch.env.insert(COMPILE_CACHE.into(), text(&compiled));
            launch.compile_cache = Some(compiled);
        }
    }

    let mut names = environment.packages.clone();
    if names.is_empty() {
        names = packages::direct(runtime, &lock)?;
    }
    names.extend(request.pins.iter().map(|pin| runtime.normal_name(&pin.package)));
    launch.facts.versions = packages::versions(runtime, &installed.root, &names);
    launch.facts.source_hash = Some(files.hash);
    launch.facts.lockfile_hash = Some(lock_hash(&lock));
    launch.lock = (!lock::is_built_in(runtime, &lock)).then_some(lock);
    Ok(installed.interpreter)
}

async fn build(
    environment: &Environment,
    interpreter: &Path,
    folder: &Path,
    env: &BTreeMap<String, String>,
) -> Result<()> {
    let mut words = environment.build.clone();
    use_interpreter(&mut words, environment.runtime, interpreter);
    let Some((program, args)) = words.split_first() else { return Ok(()) };
    let shown = environment.build.join(" ");
    aside(format!("Running `{}`", shown.escape_debug()));
    let mut command = Command::new(program);
    command.args(args).current_dir(folder).envs(env);
    installer::run(command).await.with_context(|| format!("the adapter's build, `{shown}`, failed")).map(drop)
}

fn variables(runtime: Runtime, bins: &[&Path], sources: &Path) -> BTreeMap<String, String> {
    let mut env = BTreeMap::from([("PATH".to_owned(), installer::path_with(bins))]);
    if runtime == Runtime::Python {
        env.insert("PYTHONPATH".into(), text(sources));
        // A killed worker has no chance to flush its log.
        env.insert("PYTHONUNBUFFERED".into(), "1".into());
    }
    env
}

/// Makes a leading `node` or `python` mean the environment's own, and says whether there was one.
fn use_interpreter(command: &mut [String], runtime: Runtime, interpreter: &Path) -> bool {
    let names = Tool::of(runtime).programs;
    let first = command.first_mut().filter(|first| names.contains(&first.as_str()));
    first.map(|first| *first = text(interpreter)).is_some()
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
