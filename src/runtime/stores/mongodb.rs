//! MongoDB, as a replica set of one, which transactions need.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::process::Command;

use super::bson::{self, Bson};
use crate::runtime::tools::MONGODB;

const SET: &str = "killpoint";
const SETTINGS: [&str; 7] = [
    "--quiet",
    "--nounixsocket",
    "--wiredTigerCacheSizeGB=0.25",
    "--oplogSize=64",
    // The relay must be able to read what passes.
    "--networkMessageCompressors=disabled",
    "--setParameter=diagnosticDataCollectionEnabled=false",
    // Its clock goes back when the next trial takes it.
    "--setParameter=maxAcceptableLogicalClockDriftSecs=2000000000",
];

pub struct Mongodb {
    program: PathBuf,
}

impl Mongodb {
    pub async fn new() -> Result<Self> {
        Ok(Self { program: MONGODB.provide().await?.path })
    }

    pub fn server(&self, folder: &Path, socket: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear().args(SETTINGS).args(["--replSet", SET]);
        command.arg("--dbpath").arg(folder).arg("--bind_ip").arg(socket);
        command
    }

    pub async fn is_ready(socket: &Path) -> bool {
        let Ok(hello) = ask(socket, json!({"hello": 1, "$db": "admin"})).await else { return false };
        let has = |field| Bson::body(&hello).is_some_and(|hello| hello.has(field));
        if !has("setName") {
            let set = json!({"_id": SET, "members": [{"_id": 0, "host": socket}]});
            let _ = ask(socket, json!({"replSetInitiate": set, "$db": "admin"})).await;
        }
        has("isWritablePrimary")
    }

    pub async fn empty(socket: &Path) -> Result<()> {
        // A killed app's transaction outlives its connection.
        ask(socket, json!({"killAllSessions": [], "$db": "admin"})).await?;
        let listed = ask(socket, json!({"listDatabases": 1, "nameOnly": 1, "$db": "admin"})).await?;
        let all = Bson::body(&listed).and_then(|body| body.get("databases")).context("it lists no databases")?;
        for name in Vec::from_iter(all.fields().filter_map(|(_, database)| database.get("name")?.text())) {
            if !["admin", "config", "local"].contains(&name) {
                ask(socket, json!({"dropDatabase": 1, "$db": name})).await?;
            }
        }
        Ok(())
    }
}

async fn ask(socket: &Path, command: Value) -> Result<Vec<u8>> {
    let mut link = UnixStream::connect(socket).await?;
    link.write_all(&bson::message(&command)).await?;
    let mut reply = vec![0; link.read_u32_le().await?.max(4) as usize];
    link.read_exact(&mut reply[4..]).await?;
    ensure!(Bson::body(&reply).is_some_and(|body| body.has("ok")), "it refused {command}");
    Ok(reply)
}
