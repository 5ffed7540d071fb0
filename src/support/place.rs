//! Files that are either embedded in the binary or on disk, behind one type, so that built-in
//! scenarios and adapters load by the same code as a user's.

use std::collections::BTreeSet;
use std::fmt;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use rust_embed::Embed;

use crate::support::exit::Fatal;
use crate::support::limits;

macro_rules! embed {
    ($name:ident, $folder:literal) => {
        #[derive(Embed)]
        #[folder = $folder]
        #[exclude = "**/node_modules/**"]
        #[exclude = "**/__pycache__/**"]
        #[exclude = "**/.*_cache/**"]
        struct $name;
    };
}
embed!(Scenarios, "scenarios");
embed!(Workers, "workers");
embed!(Lockfiles, "lockfiles");
embed!(Starters, "starters");

/// Folders that hold installed or generated files, never sources.
const NOT_SOURCE: [&str; 4] = ["node_modules", "__pycache__", "target", "killpoint-out"];

/// A file or a folder.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// A path from the repository's root, such as `scenarios/approval`.
    Embedded(PathBuf),
    Disk(PathBuf),
}

impl Place {
    pub fn embedded(path: impl Into<PathBuf>) -> Self {
        Self::Embedded(path.into())
    }

    /// Every file in the binary.
    pub fn embedded_files() -> impl Iterator<Item = Self> {
        embedded_files().map(Self::Embedded)
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Embedded(path) | Self::Disk(path) => path,
        }
    }

    pub fn is_embedded(&self) -> bool {
        matches!(self, Self::Embedded(_))
    }

    pub fn join(&self, relative: impl AsRef<Path>) -> Self {
        match self {
            Self::Disk(path) => Self::Disk(path.join(relative).components().collect()),
            Self::Embedded(path) => {
                let mut joined = path.clone();
                for part in relative.as_ref().components() {
                    match part {
                        Component::ParentDir => drop(joined.pop()),
                        Component::CurDir => {}
                        other => joined.push(other),
                    }
                }
                Self::Embedded(joined)
            }
        }
    }

    /// The folder that holds this file.
    pub fn folder(&self) -> Self {
        let parent = self.path().parent().unwrap_or(Path::new("")).to_owned();
        match self {
            Self::Embedded(_) => Self::Embedded(parent),
            Self::Disk(_) if parent.as_os_str().is_empty() => Self::Disk(".".into()),
            Self::Disk(_) => Self::Disk(parent),
        }
    }

    /// The last part of the path, without `.toml`.
    pub fn name(&self) -> String {
        let path = match self {
            Self::Disk(path) if path.file_name().is_none() => &path.canonicalize().unwrap_or_default(),
            _ => self.path(),
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.strip_suffix(".toml").unwrap_or(&name).to_owned()
    }

    pub fn is_file(&self) -> bool {
        match self {
            Self::Embedded(path) => embedded_files().any(|file| &file == path),
            Self::Disk(path) => path.is_file(),
        }
    }

    pub fn is_folder(&self) -> bool {
        match self {
            Self::Embedded(path) => embedded_files().any(|file| file.starts_with(path) && &file != path),
            Self::Disk(path) => path.is_dir(),
        }
    }

    /// An embedded file has no mode, so there a script counts.
    pub fn is_executable(&self) -> bool {
        match self {
            Self::Embedded(path) => embedded_bytes(path).is_some_and(|bytes| bytes.starts_with(b"#!")),
            Self::Disk(path) => path.metadata().is_ok_and(|file| file.mode() & 0o100 != 0),
        }
    }

    /// The file's bytes, refused if there are more than [`limits::SOURCE_FILE`].
    pub fn read(&self) -> Result<Vec<u8>> {
        self.read_up_to(limits::SOURCE_FILE)
    }

    pub fn read_up_to(&self, limit: usize) -> Result<Vec<u8>> {
        let path = match self {
            Self::Embedded(path) => return embedded_bytes(path).ok_or_else(|| anyhow!("{self} is not built in")),
            Self::Disk(path) => path,
        };
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {self}"))?;
        if bytes.len() > limit {
            bail!(Fatal::input(format!("{self} is larger than the limit of {} MiB", limit >> 20)));
        }
        Ok(bytes)
    }

    /// The files and folders directly inside this folder, by name, without hidden ones.
    pub fn children(&self) -> Result<Vec<Self>> {
        let names: BTreeSet<PathBuf> = match self {
            Self::Embedded(path) => {
                embedded_files().filter_map(|file| Some(file.strip_prefix(path).ok()?.iter().next()?.into())).collect()
            }
            Self::Disk(path) => std::fs::read_dir(path)
                .and_then(|entries| entries.map(|entry| Ok(entry?.file_name().into())).collect())
                .with_context(|| format!("cannot list {self}"))?,
        };
        let visible = names.iter().filter(|name| !name.to_string_lossy().starts_with('.'));
        Ok(visible.map(|name| self.join(name)).collect())
    }

    /// Every source file below this folder, as sorted relative paths. Hidden entries, installed
    /// packages, reports and links to folders are left out.
    pub fn sources(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for child in self.children()? {
            let name = PathBuf::from(child.path().file_name().unwrap_or_default());
            if child.is_file() {
                files.push(name);
            } else if child.is_folder() && !child.is_generated() {
                files.extend(child.sources()?.into_iter().map(|file| name.join(file)));
            }
            if files.len() > limits::SOURCE_FILES {
                bail!(Fatal::input(format!(
                    "{self} holds more than the limit of {} source files",
                    limits::SOURCE_FILES
                )));
            }
        }
        Ok(files)
    }

    /// Whether this folder holds installed packages or a report, or is a link.
    pub fn is_generated(&self) -> bool {
        let Self::Disk(path) = self else { return false };
        NOT_SOURCE.iter().any(|name| path.ends_with(name))
            || path.is_symlink()
            || ["pyvenv.cfg", "CACHEDIR.TAG", "report.json", ".killpoint-unfinished"]
                .iter()
                .any(|sign| path.join(sign).exists())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().display().fmt(f)
    }
}

fn embedded_files() -> impl Iterator<Item = PathBuf> {
    let under = |root: &'static str| move |file: std::borrow::Cow<'static, str>| Path::new(root).join(&*file);
    (Scenarios::iter().map(under("scenarios")))
        .chain(Workers::iter().map(under("workers")))
        .chain(Lockfiles::iter().map(under("lockfiles")))
        .chain(Starters::iter().map(under("starters")))
}

fn embedded_bytes(path: &Path) -> Option<Vec<u8>> {
    let (root, file) = path.to_str()?.split_once('/')?;
    let found = match root {
        "scenarios" => Scenarios::get(file),
        "workers" => Workers::get(file),
        "lockfiles" => Lockfiles::get(file),
        "starters" => Starters::get(file),
        _ => None,
    };
    found.map(|file| file.data.into_owned())
}
