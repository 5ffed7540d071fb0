//! Installs a program and its libraries from conda-forge.

use std::path::Path;

use anyhow::{Context, Result};
use rattler::install::Installer;
use rattler::package_cache::PackageCache;
use rattler_conda_types::{Channel, ChannelConfig, MatchSpec, ParseStrictness, RepoDataRecord, Subdir};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo};
use rattler_virtual_packages::{VirtualPackage, VirtualPackageOverrides};

use super::{cache, installer};

pub async fn install(spec: &str, prefix: &Path) -> Result<()> {
    // Files are linked from here, so a shared package cache would keep any damage for the repair to link again.
    let downloads = prefix.join("downloads");
    let work = async {
        let records = solve(spec).await?;
        Installer::new().with_package_cache(PackageCache::new(&downloads)).install(prefix, records).await?;
        anyhow::Ok(())
    };
    tokio::time::timeout(installer::TIMEOUT, work).await.context("the download takes too long")??;
    std::fs::remove_dir_all(downloads)?;
    // Python writes these again when it first imports their modules, which the seal would take for damage.
    for (file, _) in cache::files(prefix)? {
        if file.extension().is_some_and(|extension| extension == "pyc") {
            std::fs::remove_file(prefix.join(file))?;
        }
    }
    Ok(())
}

async fn solve(spec: &str) -> Result<Vec<RepoDataRecord>> {
    let root = cache::root()?;
    let channel = std::env::var("KILLPOINT_CONDA_CHANNEL").ok().filter(|channel| !channel.is_empty());
    let config = ChannelConfig::default_with_root_dir(root.clone());
    let channel = Channel::from_str(channel.as_deref().unwrap_or("conda-forge"), &config)?;
    let platform = Subdir::current().context("conda-forge has no builds for this platform")?;
    let spec = MatchSpec::from_str(spec, ParseStrictness::Lenient)?;
    let index = root.join("conda-index");
    let gateway = Gateway::builder().with_cache_dir(&index).finish();
    let found = gateway.query([channel], [platform, Subdir::NoArch], [spec.clone()]).recursive(true).await?;
    let machine = VirtualPackage::detect(&VirtualPackageOverrides::from_env(), None)?;
    let task = SolverTask {
        specs: vec![spec],
        virtual_packages: machine.into_iter().map(Into::into).collect(),
        ..found.repodata.iter().map(|records| records.iter()).collect()
    };
    Ok(resolvo::Solver.solve(task)?.records)
}
