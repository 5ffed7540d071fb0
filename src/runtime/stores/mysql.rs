//! MySQL. Making a data folder takes seconds, so the cache keeps one to copy.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::process::Command;

use super::kind::USER;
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
        ask(&mut log_in(socket).await?, 0, b"\x03CALL sys.killpoint_empty()").await
    }
}

async fn log_in(socket: &Path) -> Result<UnixStream> {
    // Protocol 4.1, secure connection, several results, and a named way to log in.
    const ABILITIES: u32 = 0x200 | 0x8000 | 0x2_0000 | 0x8_0000;
    const UTF8: u8 = 45;
    let mut link = UnixStream::connect(socket).await?;
    receive(&mut link).await?;
    let head = [&ABILITIES.to_le_bytes()[..], &[0, 0, 0, 1, UTF8], &[0; 23]].concat();
    ask(&mut link, 1, &[&head, USER.as_bytes(), b"\0\0caching_sha2_password\0"].concat()).await?;
    Ok(link)
}

async fn ask(link: &mut UnixStream, number: u8, body: &[u8]) -> Result<()> {
    link.write_all(&[&(body.len() as u32 | u32::from(number) << 24).to_le_bytes(), body].concat()).await?;
    let reply = receive(link).await?;
    ensure!(reply.first() == Some(&0), "{}", String::from_utf8_lossy(&reply));
    Ok(())
}

async fn receive(link: &mut UnixStream) -> Result<Vec<u8>> {
    let mut body = vec![0; link.read_u32_le().await? as usize & 0xff_ffff];
    link.read_exact(&mut body).await?;
    Ok(body)
}
