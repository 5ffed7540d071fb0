//! Installs a program and its libraries from conda-forge. A pinned build of micromamba fetches and links them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bzip2::read::BzDecoder;
use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use sha2::{Digest, Sha256};
use tokio::process::Command;

use super::{cache, installer};
use crate::support::place::Place;

const MICROMAMBA: &str = "micromamba-2.5.0-1";
/// Its archive's SHA-256 on each platform.
const BUILDS: [(Subdir, &str); 4] = [
    (Subdir::Linux64, "4ae6e5cdff233616c94d4bb69cf77a572d67b0b227073de12c3aa0ff23795ded"),
    (Subdir::LinuxAarch64, "cbe498d65b4173d68875634985cad1b7f2561d4bee58126d084899d3ba3d9cd8"),
    (Subdir::Osx64, "a3b4390290481d5ea22fe8014cb99c857117013beea05ad95fd9268239e04a26"),
    (Subdir::OsxArm64, "1fb6b0c237ac6fa07b3d33baa56c08f51316564cd5cfa536d5ff5ecf114efadb"),
];

pub async fn install(package: &str, version: &str, prefix: &Path) -> Result<()> {
    let root = cache::root()?;
    let mirror = std::env::var("KILLPOINT_CONDA_CHANNEL").ok().filter(|channel| !channel.is_empty());
    let config = ChannelConfig::default_with_root_dir(root.clone());
    let channel = Channel::from_str(mirror.as_deref().unwrap_or("conda-forge"), &config)?.base_url.to_string();
    let Some(&(platform, hash)) = BUILDS.iter().find(|(platform, _)| Some(*platform) == Subdir::current()) else {
        bail!("Killpoint installs programs only on Linux and macOS, for x86-64 and 64-bit Arm");
    };
    let mut command = Command::new(micromamba(&channel, platform, hash).await?);
    // Files are linked from here, so a shared package cache would keep any damage for the repair to link again.
    let downloads = tempfile::tempdir_in(root.join("tools"))?;
    command.args(["create", "--yes", "--quiet", "--no-rc", "--prefix"]).arg(prefix);
    command.envs(["HOME", "MAMBA_ROOT_PREFIX", "CONDA_PKGS_DIRS"].map(|name| (name, downloads.path())));
    command.envs(std::env::var_os("SSL_CERT_FILE").map(|file| ("MAMBA_SSL_VERIFY", file)));
    match lockfile(platform, package, version) {
        Some(lock) => {
            let (file, lock) = (downloads.path().join("packages.txt"), String::from_utf8(lock.read()?)?);
            let addresses = String::from_iter(lock.lines().map(|line| format!("{channel}{line}\n")));
            fs::write(&file, format!("@EXPLICIT\n{addresses}"))?;
            command.arg("--file").arg(file)
        }
        None => command
            .env("MAMBA_ADD_PIP_AS_PYTHON_DEPENDENCY", "false")
            .args(["--channel", &channel, &format!("{package}=={version}")])
            .args((package == "postgresql").then_some("pgvector")),
    };
    installer::run(command).await?;
    // Python writes these again when it first imports their modules, which the seal would take for damage.
    for (file, _) in cache::files(prefix)? {
        if file.extension().is_some_and(|extension| extension == "pyc") {
            fs::remove_file(prefix.join(file))?;
        }
    }
    Ok(())
}

/// Each package that the program needs, with its hash. scripts/lock-programs.py writes these.
pub fn lockfile(platform: Subdir, package: &str, version: &str) -> Option<Place> {
    Some(Place::embedded(format!("lockfiles/programs/{platform}/{package}-{version}.txt"))).filter(Place::is_file)
}

async fn micromamba(channel: &str, platform: Subdir, hash: &str) -> Result<PathBuf> {
    let folder = cache::root()?.join("tools").join(format!("{MICROMAMBA}-{platform}"));
    let download = async {
        let client = crate::support::client::internet().timeout(installer::TIMEOUT).build()?;
        let address = format!("{channel}{platform}/{MICROMAMBA}.tar.bz2");
        let archive = client.get(address).send().await?.error_for_status()?.bytes().await?;
        let found = crate::support::text::hex(&Sha256::digest(&archive));
        ensure!(found == hash, "its SHA-256 is {found}, and must be {hash}");
        Ok(tar::Archive::new(BzDecoder::new(&archive[..])).unpack(&folder)?)
    };
    cache::ensure(&folder, download).await.map_err(installer::explain).context("cannot download micromamba")?;
    Ok(folder.join("bin/micromamba"))
}
