//! MySQL. Making a data folder takes seconds, so the cache keeps one to copy.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio::net::UnixStream;
use tokio::process::Command;

use super::mysql_link::MysqlLink;
use crate::runtime::tools::MYSQL;
use crate::runtime::{cache, installer};

/// Run once, in a new data folder.
const FIRST: &str = include_str!("mysql.sql");

/// A kill of the server loses nothing that the kernel has, so nothing needs to reach the disk.
const SETTINGS: [&str; 14] = [
    "--no-defaults",
    "--skip-networking",
    "--mysqlx=OFF",
    "--skip-log-bin",
    "--performance-schema=OFF",
    "--secure-file-priv=NULL",
    "--innodb-flush-log-at-trx-commit=2",
    "--innodb-flush-method=nosync",
    "--innodb-doublewrite=OFF",
    "--innodb-use-native-aio=OFF",
    "--innodb-redo-log-capacity=32M",
    "--innodb-buffer-pool-size=32M",
    // The relay must be able to read what passes.
    "--tls-version=",
    "--protocol-compression-algorithms=uncompressed",
];

pub struct Mysql {
    program: PathBuf,
    pub template: PathBuf,
}

impl Mysql {
    pub async fn new() -> Result<Self> {
        let program = MYSQL.provide().await?;
        let key = cache::key([&*program.path.to_string_lossy(), &program.version, FIRST, &SETTINGS.concat()]);
        let home = cache::root()?.join("tools").join(format!("mysql-data-{}", &key[..8]));
        let mysql = Self { program: program.path, template: home.join("data") };
        let initialise = async {
            std::fs::write(home.join("first.sql"), FIRST)?;
            let mut command = mysql.command(&mysql.template);
            command.arg("--initialize-insecure").arg("--init-file").arg(home.join("first.sql"));
            installer::run(command).await.context("cannot make its data folder").map(drop)
        };
        cache::ensure(&home, initialise).await?;
        Ok(mysql)
    }

    fn command(&self, folder: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear().env("TZ", "UTC").args(SETTINGS).arg("--datadir").arg(folder);
        command.args(rustix::process::geteuid().is_root().then_some("--user=root"));
        command
    }

    pub fn server(&self, folder: &Path, socket: &Path) -> Command {
        let mut command = self.command(folder);
        command.arg("--socket").arg(socket).arg("--tmpdir").arg(folder.parent().unwrap_or(folder));
        command
    }

    pub async fn is_ready(socket: &Path) -> bool {
        log_in(socket).await.is_ok()
    }

    pub async fn empty(socket: &Path) -> Result<()> {
        log_in(socket).await?.query("CALL sys.killpoint_empty()").await.map(drop)
    }
}

async fn log_in(socket: &Path) -> Result<MysqlLink<UnixStream>> {
    MysqlLink::log_in(UnixStream::connect(socket).await?).await
}
