//! Finds a program: the one the user names, else the machine's if it is new enough, else a pinned
//! build from conda-forge.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use semver::{Version, VersionReq};
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::language::Runtime;
use super::once::Once;
use super::{cache, installer};
use crate::sandbox::process;

pub struct Tool {
    pub name: &'static str,
    /// The executable's names. conda-forge's build has the first.
    pub programs: &'static [&'static str],
    /// The arguments that make it print its version and, if it can, its own path on a second line.
    probe: &'static [&'static str],
    /// The versions that serve, as alternatives.
    accepts: &'static [&'static str],
    /// Folders off the PATH that hold one installation in each subfolder.
    homes: &'static [&'static str],
    package: &'static str,
    pub pinned: &'static str,
}

pub const NODE: Tool = Tool {
    name: "node",
    programs: &["node"],
    probe: &["-p", "process.version + '\\n' + process.execPath"],
    // The releases that run TypeScript with no flag.
    accepts: &["^22.18", ">=23.6"],
    homes: &[],
    package: "nodejs",
    pinned: "24.16.0",
};
pub const PYTHON: Tool = Tool {
    name: "python",
    programs: &["python3", "python"],
    probe: &["-S", "-c", "import sys; print('%d.%d.%d' % sys.version_info[:3]); print(sys.executable)"],
    accepts: &[">=3.11"],
    homes: &[],
    package: "python",
    pinned: "3.13.16",
};
pub const UV: Tool = Tool { accepts: &[">=0.8"], ..Tool::exactly("uv", &["uv"], "0.12.21") };
pub const POSTGRES: Tool = Tool {
    accepts: &[">=13"],
    homes: &["/usr/lib/postgresql"],
    package: "postgresql",
    ..Tool::exactly("postgres", &["postgres"], "18.6")
};
pub const REDIS: Tool =
    Tool { accepts: &[">=7"], package: "redis-server", ..Tool::exactly("redis", &["redis-server"], "8.8.0") };
pub const MYSQL: Tool = Tool { package: "mysql-server", ..Tool::exactly("mysql", &["mysqld"], "9.6.0") };
pub const MONGODB: Tool = Tool { accepts: &[">=8"], ..Tool::exactly("mongodb", &["mongod"], "8.3.7") };
/// Go's clock is tested with these.
const GO: Tool = Tool { probe: &["version"], package: "go-nocgo", ..Tool::exactly("go", &["go"], "1.26.3") };
const TEMPORAL: Tool = Tool { package: "temporalio-cli", ..Tool::exactly("temporal", &["temporal"], "1.7.0") };
/// Apps run on it, so the hook of interception is tested there.
const NODE_20: Tool = Tool { package: "nodejs", ..Tool::exactly("node20", &["node"], "20.20.2") };
const ACTIONLINT: Tool = Tool::exactly("actionlint", &["actionlint"], "1.7.12");
const SHELLCHECK: Tool = Tool::exactly("shellcheck", &["shellcheck"], "0.11.0");

const ALL: [&Tool; 12] =
    [&NODE, &PYTHON, &UV, &POSTGRES, &REDIS, &MYSQL, &MONGODB, &GO, &TEMPORAL, &NODE_20, &ACTIONLINT, &SHELLCHECK];

#[derive(Clone, Serialize, Deserialize)]
pub struct Program {
    pub path: PathBuf,
    pub version: String,
}

impl Program {
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

/// The folder that holds a program, which is installed if the machine lacks it.
pub async fn tool(name: &str) -> Result<PathBuf> {
    let Some(tool) = ALL.iter().find(|tool| tool.name == name) else {
        bail!("there is no tool `{name}`: choose from {}", ALL.map(|tool| tool.name).join(", "));
    };
    let program = tool.provide().await?;
    let folder = if tool.name == POSTGRES.name { program.path.canonicalize()? } else { program.path };
    Ok(folder.parent().unwrap_or(&folder).to_owned())
}

impl Tool {
    /// A tool of which only the pinned build serves, unless the user names another.
    const fn exactly(name: &'static str, programs: &'static [&'static str], pinned: &'static str) -> Self {
        Self { name, programs, probe: &["--version"], accepts: &[], homes: &[], package: name, pinned }
    }

    pub fn of(runtime: Runtime) -> &'static Self {
        match runtime {
            Runtime::Node => &NODE,
            Runtime::Python => &PYTHON,
        }
    }

    pub async fn provide(&self) -> Result<Program> {
        static PROVIDED: Once<Program> = Once::new();
        let work = async {
            if let Some(program) = self.on_machine().await? {
                return Ok(program);
            }
            self.pinned_build().await
        };
        PROVIDED.get(self.name, work).await
    }

    pub async fn pinned_build(&self) -> Result<Program> {
        let prefix = self.prefix()?;
        cache::ensure(&prefix, self.install(&prefix)).await?;
        Ok(Program { path: prefix.join("bin").join(self.programs[0]), version: self.pinned.into() })
    }

    /// Whether the user has chosen a build.
    pub fn is_named(&self) -> bool {
        std::env::var_os(self.variable()).is_some_and(|value| !value.is_empty())
    }

    /// The program that the user named, or else one of the machine's that serves.
    pub async fn on_machine(&self) -> Result<Option<Program>> {
        let variable = self.variable();
        if let Some(value) = std::env::var(&variable).ok().filter(|value| !value.is_empty()) {
            return self.named(&value).await.with_context(|| format!("{variable} is `{value}`")).map(Some);
        }
        if self.accepts.is_empty() {
            return Ok(None);
        }
        let path = installer::path_with(&[]);
        let mut candidates: Vec<_> = self.programs.iter().filter_map(|name| installer::find(name, &path)).collect();
        let homes = self.homes.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let mut homes: Vec<_> = homes.map(|home| home.path().join("bin").join(self.programs[0])).collect();
        homes.sort();
        candidates.extend(homes.into_iter().rev());
        for candidate in candidates {
            if let Some(program) = self.inspect(&candidate).await.ok().filter(|program| self.serves(program)) {
                return Ok(Some(program));
            }
        }
        Ok(None)
    }

    /// Where the pinned build goes. It holds its own path, so a moved cache gets a new one.
    pub fn prefix(&self) -> Result<PathBuf> {
        let tools = cache::root()?.join("tools");
        let key = cache::key([&*tools.to_string_lossy(), std::env::consts::OS, std::env::consts::ARCH]);
        let with = if self.name == POSTGRES.name { "-pgvector" } else { "" };
        Ok(tools.join(format!("{}-{}{with}-{}", self.name, self.pinned, &key[..8])))
    }

    /// What to tell a user whose build cannot install programs.
    pub fn lacking(&self) -> String {
        format!(
            "found no {} ({}), and this build lacks the `provision` feature that installs one: \
             install it, or name it in {}",
            self.name,
            if self.accepts.is_empty() { self.pinned.into() } else { self.accepts.join(" or ") },
            self.variable()
        )
    }

    async fn install(&self, prefix: &Path) -> Result<()> {
        #[cfg(feature = "provision")]
        {
            crate::support::console::aside(format!("Installing {} {} from conda-forge", self.name, self.pinned));
            super::conda::install(self.package, self.pinned, prefix).await.with_context(|| {
                format!("cannot install {} {} (to use your own, set {})", self.name, self.pinned, self.variable())
            })
        }
        #[cfg(not(feature = "provision"))]
        bail!("cannot install {} {} in {}: {}", self.package, self.pinned, prefix.display(), self.lacking())
    }

    fn variable(&self) -> String {
        format!("KILLPOINT_{}", self.name.to_uppercase())
    }

    /// The user may give the executable, its folder, or a name on the PATH.
    async fn named(&self, value: &str) -> Result<Program> {
        let path = if Path::new(value).is_dir() {
            self.programs.iter().find_map(|name| installer::find(name, value))
        } else if value.contains('/') {
            std::path::absolute(value).ok().filter(|path| path.is_file())
        } else {
            installer::find(value, &installer::path_with(&[]))
        };
        let program = self.inspect(&path.with_context(|| format!("there is no {} there", self.name))?).await?;
        if !self.serves(&program) {
            bail!("that is {} {}, and Killpoint needs {}", self.name, program.version, self.accepts.join(" or "));
        }
        Ok(program)
    }

    fn serves(&self, program: &Program) -> bool {
        let mut numbers = program.version.split('.').map(|number| number.parse().unwrap_or(0));
        let mut next = || numbers.next().unwrap_or(0);
        let version = Version::new(next(), next(), next());
        self.accepts.is_empty()
            || self.accepts.iter().flat_map(|range| VersionReq::parse(range)).any(|range| range.matches(&version))
    }

    /// Asks a program for its version, once for each state of its file.
    async fn inspect(&self, path: &Path) -> Result<Program> {
        let real = path.canonicalize()?;
        let file = real.metadata()?;
        let state = format!("{:?}", (self.probe, path, &real, file.len(), file.mtime(), file.ctime()));
        let note = cache::root()?.join("programs").join(cache::key([state]));
        if let Some(program) = std::fs::read(&note).ok().and_then(|note| serde_json::from_slice(&note).ok()) {
            return Ok(program);
        }
        let mut command = Command::new(path);
        command.args(self.probe).env_remove("NODE_OPTIONS");
        let said = process::run(command, b"", Duration::from_secs(60)).await?.success();
        let said = said.with_context(|| format!("{} does not run as {}", path.display(), self.name))?;
        let said = String::from_utf8_lossy(&said);
        let version = regex_lite::Regex::new(r"\d+\.\d+(\.\d+)?")?.find(&said);
        let version = version.with_context(|| format!("{} does not say its version", path.display()))?;
        let itself = said.lines().nth(1).map(Path::new).filter(|itself| itself.is_absolute());
        // A version manager's shim chooses anew each time, and by variables that a worker does not get.
        let behind_shim = itself.filter(|itself| itself.canonicalize().is_ok_and(|itself| itself != real));
        let program = Program { path: behind_shim.unwrap_or(path).to_owned(), version: version.as_str().into() };
        if behind_shim.is_none() {
            let _ = cache::write(&note, &serde_json::to_string(&program)?);
        }
        Ok(program)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_nodes_that_strip_types_serve() {
        let serves = |version: &str| NODE.serves(&Program { path: "node".into(), version: version.into() });
        assert_eq!(["20.20.2", "22.17.1", "23.5.0"].map(serves), [false; 3]);
        assert_eq!(["22.18.0", "23.6.0", "26.0.0"].map(serves), [true; 3]);
    }

    #[cfg(feature = "provision")]
    #[test]
    fn every_pinned_build_is_locked_with_its_libraries() {
        for Tool { package, pinned, .. } in ALL {
            let lock = super::super::conda::lockfile(rattler_conda_types::Subdir::Linux64, package, pinned);
            let lock = String::from_utf8(lock.expect(package).read().unwrap()).unwrap();
            assert!(lock.contains(&format!("/{package}-{pinned}-")), "{lock}");
            assert!(lock.lines().all(|line| line.split_once('#').is_some_and(|(_, hash)| hash.len() == 64)));
        }
    }

    #[test]
    fn every_pinned_build_serves() {
        assert!(ALL.iter().all(|tool| tool.serves(&Program { path: tool.name.into(), version: tool.pinned.into() })));
    }
}
