//! Node packages, through npm.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use semver::Version;
use serde_json::{Map, Value, json};
use tokio::process::Command;

use super::installer;
use super::lock::{self, Lock};
use super::tools::NODE;

const MANIFEST: &str = "package.json";
const TREE: &str = "package-lock.json";
const SECTIONS: [&str; 3] = ["dependencies", "devDependencies", "optionalDependencies"];

/// Companions that demand each other's change could otherwise go round for ever.
const MOVES: usize = 64;

async fn npm(folder: &Path, args: &[&str]) -> Result<Command> {
    let node = NODE.provide().await?;
    let path = installer::path_with(&[node.folder()]);
    let npm = installer::find("npm", &path);
    let mut command =
        Command::new(npm.with_context(|| format!("there is no npm beside {} or on the PATH", node.path.display()))?);
    command.args(args).current_dir(folder).env("PATH", path);
    command.args(["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]);
    // npm's own pauses add up to more than a minute before it says that there is no network.
    command.args(["--fetch-retry-mintimeout=500", "--fetch-retry-maxtimeout=3000"]);
    Ok(command)
}

pub async fn install(lock: &Lock, root: &Path) -> Result<()> {
    let mut command = npm(root, &["ci", "--include=dev", "--include=optional", "--include=peer"]).await?;
    command.arg("--loglevel=warn");
    let finished = installer::finish(command).await?;
    // npm can exit 0 after a failed write or download, and a sealed folder is never installed again.
    if let Some(line) = String::from_utf8_lossy(&finished.stderr).lines().find(|line| line.contains("TAR_ENTRY_ERROR"))
    {
        return Err(installer::explain(anyhow!("{line}")));
    }
    finished.success().map_err(installer::explain)?;
    for (path, package) in entries(&lock::json(lock, TREE)?, "packages") {
        let may_lack = ["optional", "devOptional", "extraneous"].iter().any(|flag| package[flag] == true);
        if !may_lack && !root.join(path).join(MANIFEST).is_file() {
            bail!("npm did not install {path}: check the network and the free space");
        }
    }
    Ok(())
}

pub fn entries<'a>(value: &'a Value, key: &str) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    value[key].as_object().into_iter().flatten()
}

pub fn direct(manifest: &Value) -> Vec<String> {
    SECTIONS.iter().flat_map(|section| entries(manifest, section)).map(|(name, _)| name.clone()).collect()
}

/// The version that the adapter's own imports get.
pub fn installed(root: &Path, name: &str) -> Option<String> {
    #[derive(serde::Deserialize)]
    struct Manifest {
        version: String,
    }
    let text = std::fs::read(root.join("node_modules").join(name).join(MANIFEST)).ok()?;
    serde_json::from_slice(&text).ok().map(|manifest: Manifest| manifest.version)
}

/// Writes the changed lock into `folder`.
pub async fn resolve(lock: &Lock, pins: &BTreeMap<String, String>, until: Option<&str>, folder: &Path) -> Result<()> {
    let (mut manifest, mut tree) = (lock::json(lock, MANIFEST)?, lock::json(lock, TREE)?);
    let moved = with_companions(pins, &direct(&manifest), &tree, until).await?;
    for (name, version) in &moved {
        let section = SECTIONS.into_iter().find(|section| manifest[section].get(name).is_some());
        table(&mut manifest, section.unwrap_or(SECTIONS[0]))?.insert(name.clone(), json!(version));
        // The override leaves one copy, whatever range other packages ask for.
        table(&mut manifest, "overrides")?.insert(name.clone(), json!(version));
    }
    lock::write(&[(MANIFEST.into(), format!("{manifest:#}\n"))].into(), folder)?;
    // npm applies no new override to what is already locked, so the moved packages are forgotten first.
    // It then puts their new dependencies below them, where the adapter cannot import them, because the
    // old ones still fill the top. The second round finds those gone.
    for below in ["", "node_modules/"] {
        let forgotten: Vec<_> = moved.keys().map(|name| format!("/node_modules/{name}/{below}")).collect();
        table(&mut tree, "packages")?
            .retain(|path, _| !forgotten.iter().any(|part| format!("/{path}/").contains(part)));
        lock::write(&[(TREE.into(), format!("{tree:#}\n"))].into(), folder)?;
        let args = ["install", "--package-lock-only", "--package-lock", "--omit-lockfile-registry-resolved"];
        let mut command = npm(folder, &args).await?;
        command.args(until.map(|until| format!("--before={until}")));
        installer::run(command).await?;
        tree = serde_json::from_slice(&std::fs::read(folder.join(TREE))?)?;
    }
    for (name, version) in pins {
        let end = format!("node_modules/{name}");
        let copies = entries(&tree, "packages").filter(|(path, _)| path.ends_with(&end));
        let copies: Vec<_> = copies.map(|(_, package)| package["version"].as_str().unwrap_or("?")).collect();
        if copies != [version] {
            bail!("npm would install {name} as [{}], not as one copy of {version}", copies.join(", "));
        }
    }
    Ok(())
}

fn table<'a>(object: &'a mut Value, key: &str) -> Result<&'a mut Map<String, Value>> {
    let value = object.as_object_mut().map(|object| object.entry(key).or_insert_with(|| json!({})));
    value.and_then(Value::as_object_mut).with_context(|| format!("`{key}` is not an object"))
}

/// The pins, and each direct dependency that a pinned release rules out, moved to the nearest
/// version that it accepts and that was there by `until`. Left to npm, that would be a second copy or the newest release.
async fn with_companions(
    pins: &BTreeMap<String, String>,
    direct: &[String],
    tree: &Value,
    until: Option<&str>,
) -> Result<BTreeMap<String, String>> {
    let mut moved = pins.clone();
    if let Some(until) = until {
        moved.extend(plugins_as_of(pins, direct, tree, until).await?);
    }
    let mut unchecked: VecDeque<_> = moved.clone().into_iter().collect();
    for _ in 0..moved.len() + MOVES {
        let Some((name, version)) = unchecked.pop_front() else { return Ok(moved) };
        Version::parse(&version).with_context(|| format!("{version} is not a full version, such as 1.2.3"))?;
        let (spec, fields) = (format!("{name}@{version}"), ["name", "version", "dependencies", "peerDependencies"]);
        let release = view(&spec, &fields).await?.pop().with_context(|| format!("{name} has no release {version}"))?;
        let needs = entries(&release, "dependencies").chain(entries(&release, "peerDependencies"));
        let needs: Vec<_> = needs.filter(|(name, _)| direct.contains(name) && !pins.contains_key(*name)).collect();
        for (companion, range) in needs {
            let locked = tree["packages"][format!("node_modules/{companion}")]["version"].as_str();
            let current = moved.get(companion).map(String::as_str).or(locked).map(Version::parse);
            let (Some(Ok(current)), Some(range)) = (current, range.as_str()) else { continue };
            let mut accepted = versions(&format!("{companion}@{range}"), "version").await?;
            if let Some(until) = until {
                let times = times(companion).await?;
                accepted.retain(|version| times[version.to_string()].as_str().is_none_or(|time| time <= until));
            }
            let nearest = accepted.iter().find(|version| **version >= current).or(accepted.last());
            if let Some(nearest) = nearest.filter(|nearest| **nearest != current) {
                moved.insert(companion.clone(), nearest.to_string());
                unchecked.push_back((companion.clone(), nearest.to_string()));
            }
        }
    }
    bail!("the packages that it needs do not agree on their versions")
}

/// The direct dependencies that refuse a pinned release as their peer, each at its newest by `until`.
async fn plugins_as_of(
    pins: &BTreeMap<String, String>,
    direct: &[String],
    tree: &Value,
    until: &str,
) -> Result<BTreeMap<String, String>> {
    let mut moved = BTreeMap::new();
    for (plugin, host, range) in plugins(pins, direct, tree) {
        let accepted = versions(&format!("{host}@{range}"), "version").await?;
        if accepted.iter().all(|version| version.to_string() != pins[host]) {
            let newest = newest_by(releases(plugin).await?, &times(plugin).await?, until);
            moved.extend(newest.map(|version| (plugin.to_owned(), version)));
        }
    }
    Ok(moved)
}

/// Each direct dependency that has a pinned package as its peer, with that package and the range that it asks for.
fn plugins<'a>(
    pins: &BTreeMap<String, String>,
    direct: &'a [String],
    tree: &'a Value,
) -> Vec<(&'a str, &'a str, &'a str)> {
    let peers = |plugin: &'a String| {
        let peers = entries(&tree["packages"][format!("node_modules/{plugin}")], "peerDependencies");
        peers.filter_map(move |(host, range)| Some((plugin.as_str(), host.as_str(), range.as_str()?)))
    };
    let all = direct.iter().flat_map(peers);
    all.filter(|(plugin, host, _)| pins.contains_key(*host) && !pins.contains_key(*plugin)).collect()
}

fn newest_by(oldest_first: Vec<String>, times: &Value, until: &str) -> Option<String> {
    oldest_first.into_iter().rfind(|version| times[version].as_str().is_some_and(|time| time <= until))
}

/// What the registry says about each release that matches `spec`.
async fn view(spec: &str, fields: &[&str]) -> Result<Vec<Value>> {
    let said = installer::run(npm(Path::new("/"), &[&["view", "--json", spec], fields].concat()).await?).await?;
    if said.trim().is_empty() {
        return Ok(Vec::new());
    }
    Ok(match serde_json::from_str(&said).context("`npm view` did not answer in JSON")? {
        Value::Array(many) => many,
        one => vec![one],
    })
}

async fn versions(spec: &str, field: &str) -> Result<Vec<Version>> {
    let found = view(spec, &[field]).await?;
    let flat = found.iter().flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    let mut versions: Vec<Version> = flat.filter_map(|version| version.as_str()?.parse().ok()).collect();
    versions.sort();
    Ok(versions)
}

/// When each release was published, by its version.
async fn times(package: &str) -> Result<Value> {
    Ok(view(package, &["time"]).await?.pop().unwrap_or_default())
}

pub async fn published(package: &str, version: &str) -> Result<String> {
    Ok(times(package).await?[version].as_str().context("the registry gives no dates")?.to_owned())
}

pub fn locked(lock: &Lock, package: &str) -> Option<String> {
    let tree = lock::json(lock, TREE).ok()?;
    Some(tree["packages"][format!("node_modules/{package}")]["version"].as_str()?.to_owned())
}

pub async fn latest(package: &str) -> Result<String> {
    let newest = versions(&format!("{package}@latest"), "version").await?.pop();
    Ok(newest.context("it has no release tagged `latest`")?.to_string())
}

pub async fn releases(package: &str) -> Result<Vec<String>> {
    let all = versions(package, "versions").await?;
    Ok(all.iter().filter(|version| version.pre.is_empty()).map(Version::to_string).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plugin_is_a_direct_dependency_whose_peer_is_pinned() {
        let tree = json!({"packages": {
            "node_modules/store": {"peerDependencies": {"core": ">=2", "zod": "^4"}},
            "node_modules/pinned": {"peerDependencies": {"core": ">=2"}},
            "node_modules/indirect": {"peerDependencies": {"core": ">=2"}},
            "node_modules/user": {"dependencies": {"core": "^2"}},
        }});
        let pins = ["core", "pinned"].map(|name| (name.to_owned(), "1.0.0".to_owned())).into();
        let direct = ["core", "pinned", "store", "user", "zod"].map(String::from);
        assert_eq!(plugins(&pins, &direct, &tree), [("store", "core", ">=2")]);
    }

    #[test]
    fn a_plugin_goes_back_to_its_highest_release_of_that_day() {
        // 1.0.1 is a later patch to an older line, and 1.2.0 has no date.
        let times =
            json!({"1.0.1": "2026-03-02T00:00:00Z", "1.1.0": "2026-03-01T00:00:00Z", "2.0.0": "2026-04-01T00:00:00Z"});
        let by = |until| newest_by(["1.0.1", "1.1.0", "1.2.0", "2.0.0"].map(String::from).into(), &times, until);
        assert_eq!(by("2026-03-15T00:00:00Z").as_deref(), Some("1.1.0"));
        assert_eq!(by("2026-01-01T00:00:00Z"), None);
    }
}
