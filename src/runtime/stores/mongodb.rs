//! MongoDB, as a replica set of one, which transactions need.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;
use tokio::net::UnixStream;
use tokio::process::Command;

use super::bson::{ask, databases};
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
        let Ok(mut link) = UnixStream::connect(socket).await else { return false };
        let Ok(hello) = ask(&mut link, &json!({"hello": 1, "$db": "admin"})).await else { return false };
        if hello["setName"].is_null() {
            let set = json!({"_id": SET, "members": [{"_id": 0, "host": socket}]});
            let _ = ask(&mut link, &json!({"replSetInitiate": set, "$db": "admin"})).await;
        }
        hello["isWritablePrimary"] == true
    }

    pub async fn empty(socket: &Path) -> Result<()> {
        let mut link = UnixStream::connect(socket).await?;
        // A killed app's transaction outlives its connection.
        ask(&mut link, &json!({"killAllSessions": [], "$db": "admin"})).await?;
        for name in databases(&mut link).await? {
            ask(&mut link, &json!({"dropDatabase": 1, "$db": name})).await?;
        }
        Ok(())
    }
}
