//! The real servers that a manifest asks for with one line. A trial has each to itself.

pub mod bson;
mod folder;
mod kind;
mod mongodb;
mod mysql;
mod mysql_link;
mod postgres;
mod server;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

pub use self::kind::StoreKind;
pub use self::mysql_link::MysqlLink;
use self::server::Supply;
pub use self::server::{Database, SavedDatabase};
use super::tools::REDIS;
use crate::support::place::Place;

/// What the apps of a run have asked for, installed.
#[derive(Clone, Default)]
pub struct Stores {
    /// Its program. It keeps timers of its own, so it runs in the trial, on the world's clock.
    pub redis: Option<PathBuf>,
    pub supplies: BTreeMap<StoreKind, Arc<Supply>>,
}

impl Stores {
    /// `apps` are the folders of those that ask for it.
    pub async fn add(&mut self, kind: StoreKind, apps: &[&Place]) -> Result<()> {
        match kind {
            StoreKind::Redis => self.redis = Some(REDIS.provide().await?.path),
            _ => drop(self.supplies.insert(kind, Arc::new(Supply::new(kind, apps).await?))),
        }
        Ok(())
    }

    pub async fn stop(self) {
        for supply in self.supplies.into_values() {
            supply.stop().await;
        }
    }
}
