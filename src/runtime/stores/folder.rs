//! Copies of a server's data folder. A trial changes few of its files, so a used copy is mended and not made anew.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;
use std::time::UNIX_EPOCH;

use super::postgres::FIXED;

/// With its owners. `to` is absent, or an earlier copy of the same folder that no server uses any more.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let (is_fixed, is_used) = (from.join(FIXED).exists(), to.exists());
    if is_used && is_fixed {
        return Ok(());
    }
    if is_used {
        remove_changed(from, to)?;
    } else {
        fs::create_dir(to).and_then(|()| fs::set_permissions(to, from.metadata()?.permissions()))?;
        take_owner(from, to)?;
    }
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() {
            copy(&from, &to)?;
        } else if is_fixed {
            fs::hard_link(from, to)?;
        } else if !is_used || !to.exists() {
            fs::copy(&from, &to)?;
            // Any write gives it another time.
            File::open(&to)?.set_modified(UNIX_EPOCH)?;
            take_owner(&from, &to)?;
        }
    }
    Ok(())
}

fn remove_changed(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(to)? {
        let entry = entry?;
        let (about, is_new) = (entry.metadata()?, !from.join(entry.file_name()).exists());
        match about.is_dir() {
            true if is_new => fs::remove_dir_all(entry.path())?,
            false if is_new || about.modified()? != UNIX_EPOCH => fs::remove_file(entry.path())?,
            _ => {}
        }
    }
    Ok(())
}

fn take_owner(from: &Path, to: &Path) -> io::Result<()> {
    let about = from.metadata()?;
    if about.uid() == rustix::process::geteuid().as_raw() {
        return Ok(());
    }
    chown(to, Some(about.uid()), Some(about.gid()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_used_copy_keeps_nothing_of_its_trial() {
        let home = tempfile::tempdir().unwrap();
        let at = |path: &str| home.path().join(path);
        fs::create_dir_all(at("from/base")).unwrap();
        let names = ["kept", "base/written", "base/moved"];
        names.iter().for_each(|name| fs::write(at("from").join(name), name).unwrap());
        copy(&at("from"), &at("to")).unwrap();
        fs::write(at("to/base/written"), "BASE/WRITTEN").unwrap();
        fs::rename(at("to/base/moved"), at("to/base/elsewhere")).unwrap();
        fs::create_dir_all(at("to/new/deep")).unwrap();
        copy(&at("from"), &at("to")).unwrap();
        assert_eq!(names.map(|name| fs::read_to_string(at("to").join(name)).unwrap()), names);
        assert!(!at("to/new").exists() && !at("to/base/elsewhere").exists());
    }
}
