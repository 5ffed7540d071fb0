//! The app as it runs while it is recorded: with a trial's variables, in a copy of its folder, so that what the
//! user does leaves nothing behind for the trials to find.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe::Receiver;
use tokio::task::JoinHandle;

use super::learn;
use super::recording::Launch;
use crate::adapter::{Adapter, Ready};
use crate::driver::Port;
use crate::intercept::Door;
use crate::process::{Group, Scratch};
use crate::runtime::Database;
use crate::scenario::Case;
use crate::support::console::{FAINT, aside, paint};
use crate::support::place::Place;
use crate::support::source::Source;
use crate::support::{text, value};
use crate::trial::PrivateCopy;

/// The key that the app is given for every vendor.
pub const TOKEN: &str = "sk_test_killpoint_record";

pub struct App {
    pub group: Group,
    pub port: Port,
    log: JoinHandle<()>,
    database: Option<Database>,
    _files: (Scratch, Option<PrivateCopy>),
}

/// The manifest as far as it is known before anything is recorded.
pub fn adapter(launch: &Launch) -> Result<Adapter> {
    let folder = Place::Disk(".".into());
    let manifest = Source::new(folder.join("adapter.toml"), &learn::opening(launch)).parse()?;
    Ok(Adapter { folder, manifest, options: BTreeMap::new(), without: Vec::new(), suffix: String::new() })
}

impl App {
    pub async fn start(ready: &Arc<Ready>, case: &Case, url: &str, door: &Door) -> Result<Self> {
        let (state, port) = (Scratch::new(&std::env::temp_dir(), "")?, Port::take(None)?);
        let copy = PrivateCopy::make(&ready.adapter.manifest, &ready.launch).await?;
        let moved = copy.as_ref().map(|copy| copy.of(&ready.launch));
        let mut scope = value::object([
            ("url", url.into()),
            ("token", TOKEN.into()),
            ("state", state.path().to_string_lossy().into()),
            ("seed", 0.into()),
            ("port", port.number.into()),
        ]);
        let mut database = None;
        if let Some(postgres) = &ready.postgres {
            let own = database.insert(postgres.database().await?);
            scope.insert("database".to_owned(), own.url(own.port()).into());
        }
        let words = Vec::from_iter(ready.launch.command.iter().map(|word| value::fill(word, &scope)));
        let mut command = ready.command(moved.as_ref().unwrap_or(&ready.launch), &words, case, &scope);
        command.env("PORT", port.number.to_string());
        door.lead(&mut command);
        let (group, pipe) = Group::spawn_logged(command).with_context(|| format!("cannot start `{}`", words[0]))?;
        Ok(Self { group, port, log: tokio::spawn(show(pipe)), database, _files: (state, copy) })
    }

    pub async fn stop(self) -> Result<()> {
        self.group.end().await.context("cannot end the app")?;
        // Only a process that escaped can keep the pipe open.
        let _ = tokio::time::timeout(std::time::Duration::from_secs(2), self.log).await;
        if let Some(database) = self.database {
            database.remove().await;
        }
        Ok(())
    }
}

async fn show(pipe: Receiver) {
    let mut lines = BufReader::new(pipe).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = anstream::adapter::strip_str(String::from_utf8_lossy(&line).trim_end()).to_string();
        aside(paint(FAINT, format!("  log:   {}", text::line(&text::clip(&line, 300)))));
    }
}
