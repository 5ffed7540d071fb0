//! A lock: the files that fix every package of an environment.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::cache;
use super::language::Runtime;
use crate::support::place::Place;

/// The files of a lockfile folder, by name.
pub type Lock = BTreeMap<String, String>;

pub fn lock_hash(lock: &Lock) -> String {
    cache::hash(lock.iter().flat_map(|(name, text)| [name, text]))
}

pub fn read(runtime: Runtime, folder: &Place) -> Result<Lock> {
    let mut lock = Lock::new();
    for name in runtime.lock_files() {
        let file = folder.join(name);
        if file.is_file() {
            let text = String::from_utf8(file.read()?).with_context(|| format!("{file} is not UTF-8"))?;
            lock.insert(name.into(), text);
        }
    }
    if folder.is_embedded() { Ok(lock) } else { checked(runtime, lock).with_context(|| format!("in {folder}")) }
}

/// A lock from outside the binary, made fit to be written to disk and into a report.
pub fn checked(runtime: Runtime, mut lock: Lock) -> Result<Lock> {
    let names = runtime.lock_files();
    if let Some(name) = lock.keys().find(|name| !names.contains(&name.as_str())) {
        bail!("{name:?} is not a file of a {} lock", runtime.name());
    }
    file(&lock, names[0])?;
    if runtime == Runtime::Python {
        lock.iter().try_for_each(|(name, text)| refuse_options(name, text))?;
    } else {
        json(&lock, names[1])?;
        let mut tree = json(&lock, names[0])?;
        if remove_addresses(&mut tree)? {
            lock.insert(names[0].into(), format!("{tree:#}\n"));
        }
    }
    Ok(lock)
}

/// An option may name a file that the lock lacks, or an index whose address must stay out of reports.
fn refuse_options(name: &str, text: &str) -> Result<()> {
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    match lines.position(|line| line.starts_with('-') && !line.starts_with("--hash")) {
        Some(at) => bail!("{name}:{}: list only packages here, and name a private index in UV_DEFAULT_INDEX", at + 1),
        None => Ok(()),
    }
}

/// A registry's address may be private or hold a password, and npm finds the package without it.
fn remove_addresses(tree: &mut Value) -> Result<bool> {
    let packages = tree.get_mut("packages").and_then(Value::as_object_mut);
    let packages = packages.context("package-lock.json has no `packages`: write it with npm 7 or later")?;
    let mut is_changed = false;
    for (path, package) in packages {
        let Some(package) = package.as_object_mut() else { continue };
        let address = package.get("resolved").and_then(Value::as_str).unwrap_or_default();
        if package.contains_key("link") || address.starts_with("file:") {
            bail!(
                "{path} is a local package, which cannot be installed elsewhere: leave `lockfile` out to run in place"
            );
        }
        if address.starts_with("http") && address.contains("/-/") {
            is_changed |= package.shift_remove("resolved").is_some();
        }
    }
    Ok(is_changed)
}

pub fn file<'a>(lock: &'a Lock, name: &str) -> Result<&'a str> {
    lock.get(name).map(String::as_str).with_context(|| format!("{name} is missing"))
}

pub fn json(lock: &Lock, name: &str) -> Result<Value> {
    let text = file(lock, name)?.trim_start_matches('\u{feff}');
    serde_json::from_str(text).map(Value::Object).with_context(|| format!("{name} is not a JSON object"))
}

pub fn write(lock: &Lock, folder: &Path) -> Result<()> {
    lock.iter().try_for_each(|(name, text)| {
        std::fs::write(folder.join(name), text).map_err(|error| cache::unwritable(folder, error))
    })
}

/// The lockfile folders in the binary.
pub fn built_in(runtime: Runtime) -> Vec<Place> {
    let folders = Place::embedded("lockfiles").children().unwrap_or_default();
    folders.into_iter().filter(|folder| folder.join(runtime.lock_files()[0]).is_file()).collect()
}

pub fn is_built_in(runtime: Runtime, lock: &Lock) -> bool {
    built_in(runtime).iter().any(|folder| read(runtime, folder).is_ok_and(|own| &own == lock))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node_lock(package: &str) -> Lock {
        let tree = format!(r#"{{"packages": {{"node_modules/a": {package}}}}}"#);
        Lock::from([("package.json".into(), "{}".into()), ("package-lock.json".into(), tree)])
    }

    #[test]
    fn a_registry_address_is_removed_and_the_hash_of_the_package_stays() {
        let lock =
            node_lock(r#"{"resolved": "https://me:secret@npm.example/a/-/a-1.0.0.tgz", "integrity": "sha512-x"}"#);
        let clean = checked(Runtime::Node, lock).unwrap();
        assert!(!clean["package-lock.json"].contains("secret") && clean["package-lock.json"].contains("sha512-x"));
        assert_eq!(checked(Runtime::Node, clean.clone()).unwrap(), clean);
    }

    #[test]
    fn a_recorded_lock_cannot_name_other_files() {
        let mut lock = node_lock("{}");
        lock.insert("../.npmrc".into(), String::new());
        assert!(checked(Runtime::Node, lock).unwrap_err().to_string().contains("../.npmrc"));
    }

    #[test]
    fn an_index_in_a_python_lock_is_refused_without_repeating_it() {
        let lock = |text: &str| checked(Runtime::Python, Lock::from([("requirements.txt".into(), text.into())]));
        assert!(lock("a==1 \\\n    --hash=sha256:00\n").is_ok());
        let error = lock("a==1\n--index-url https://me:secret@pypi.example\n").unwrap_err().to_string();
        assert!(error.contains("requirements.txt:2") && !error.contains("secret"));
    }

    #[test]
    fn a_local_package_is_refused() {
        let error = checked(Runtime::Node, node_lock(r#"{"resolved": "../a", "link": true}"#)).unwrap_err();
        assert!(error.to_string().contains("local package"));
    }
}
