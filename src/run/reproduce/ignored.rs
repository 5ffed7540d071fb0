//! Asks git which files it ignores.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io::{ErrorKind, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::support::exit::Fatal;

/// `files` lie below `folder`, and all paths are canonical. Each file is put to the repository nearest to it.
pub fn among<'a>(folder: &Path, files: impl Iterator<Item = &'a Path>) -> Result<BTreeSet<PathBuf>> {
    let repository = |path: &'a Path| path.ancestors().skip(1).find(|above| above.join(".git").exists());
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    files.for_each(|file| groups.entry(repository(file)).or_default().push(file));
    let mut ignored = BTreeSet::new();
    for (top, files) in groups {
        // A repository that ignores the whole folder knows nothing of what is in it.
        if let Some(above) = top.filter(|top| *top != folder && folder.starts_with(top))
            && !ask(above, None, &[folder])?.is_empty()
        {
            ignored.extend(without_repository(folder, &files)?);
            continue;
        }
        ignored.extend(match top {
            Some(top) => ask(top, None, &files)?,
            None => without_repository(&project(folder)?, &files)?,
        });
    }
    Ok(ignored)
}

/// The current folder, if it is above this one and does not ignore it whole.
fn project(folder: &Path) -> Result<PathBuf> {
    let here = std::env::current_dir().ok().filter(|here| here != folder && folder.starts_with(here));
    Ok(match here {
        Some(here) if without_repository(&here, &[folder])?.is_empty() => here,
        _ => folder.to_owned(),
    })
}

/// What the `.gitignore` files from `top` down would do in a repository.
fn without_repository(top: &Path, paths: &[&Path]) -> Result<Vec<PathBuf>> {
    let folders = paths.iter().flat_map(|path| path.ancestors().take_while(|above| above.starts_with(top)));
    if !BTreeSet::from_iter(folders).iter().any(|folder| folder.join(".gitignore").is_file()) {
        return Ok(Vec::new());
    }
    let empty = tempfile::tempdir().context(Fatal::machine("cannot make a temporary folder"))?;
    run(git(empty.path()).args(["init", "--quiet", "--bare"]))?;
    ask(top, Some(empty.path()), paths)
}

fn ask(top: &Path, repository: Option<&Path>, paths: &[&Path]) -> Result<Vec<PathBuf>> {
    let mut list = tempfile::tempfile().context(Fatal::machine("cannot make a temporary file"))?;
    for path in paths {
        // Without the dot, a name that begins with a colon would be an instruction.
        list.write_all(&[b"./", path.strip_prefix(top)?.as_os_str().as_bytes(), b"\0"].concat())?;
    }
    list.rewind()?;
    let mut command = git(top);
    if let Some(repository) = repository {
        command.env("GIT_DIR", repository).env("GIT_WORK_TREE", top);
    }
    let names = run(command.args(["check-ignore", "-z", "--stdin"]).stdin(list))?;
    let names = names.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    Ok(names.map(|name| top.join(OsStr::from_bytes(name)).components().collect()).collect())
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    // One of git's hooks has these set for its own repository.
    command.current_dir(folder).env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    command
}

fn run(command: &mut Command) -> Result<Vec<u8>> {
    const WHY: &str = "cannot ask git which files to leave out";
    let output = command.output();
    ensure!(!output.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound), "{WHY}: install git");
    let output = output.context(WHY)?;
    // 1 says that none is ignored.
    ensure!(matches!(output.status.code(), Some(0 | 1)), "{WHY}: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}
