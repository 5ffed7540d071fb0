//! A database server that one trial has to itself. It runs outside the sandbox, and listens only on a Unix socket
//! in a private folder. Its wall clock follows the trial's.
//!
//! PostgreSQL starts quickly, so each trial gets a new one. The others are emptied and used again.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::time::timeout;

use super::folder::copy;
use super::kind::{StoreKind, USER};
use super::mongodb::Mongodb;
use super::mysql::Mysql;
use super::postgres::{self, Postgres};
use crate::runtime::preload;
use crate::sandbox::process::{self, Group, Scratch};
use crate::support::place::Place;

const PATIENCE: Duration = Duration::from_secs(120);
/// The path of a socket may have about 100 bytes.
const LONGEST_FOLDER: usize = 50;
const MOST_USED: usize = 16;

/// In the supply's folder: the preloaded library, and the file from which it takes each process's time.
const LIBRARY: &str = "preload.so";
const OFFSETS: &str = "offsets";
/// Eight bytes for each process id that Linux can give out. The file has holes, so it takes little room.
const OFFSETS_SIZE: u64 = 8 << 22;

enum Recipe {
    Postgres(Postgres),
    Mysql(Mysql),
    Mongodb(Mongodb),
}

/// Where the trials of a run get servers of one kind.
pub struct Supply {
    kind: StoreKind,
    recipe: Recipe,
    idle: Mutex<Vec<Server>>,
    /// The folders of ended servers, each after the one that it is a copy of.
    used: Mutex<Vec<(PathBuf, PathBuf)>>,
    folders: AtomicU64,
    /// By process id, what each of the servers' processes adds to the machine's time.
    offsets: Arc<File>,
    scratch: Scratch,
}

struct Server {
    folder: PathBuf,
    original: Option<PathBuf>,
    group: tokio::sync::Mutex<Option<Group>>,
    process: Arc<AtomicI32>,
}

pub struct Database {
    supply: Arc<Supply>,
    server: Server,
}

/// The folder of a server that was shut down.
pub struct SavedDatabase(PathBuf);

impl Supply {
    pub(super) async fn new(kind: StoreKind, apps: &[&Place]) -> Result<Self> {
        // Another user must be able to reach it too.
        let is_open =
            |temp: &PathBuf| temp.as_os_str().len() <= LONGEST_FOLDER && !rustix::process::geteuid().is_root();
        let scratch = Scratch::apart(&Some(std::env::temp_dir()).filter(is_open).unwrap_or("/tmp".into()), "")?;
        let folder = scratch.path();
        rustix::fs::chmod(folder, rustix::fs::Mode::RWXU)?;
        let recipe = match kind {
            StoreKind::Postgres => Recipe::Postgres(Postgres::new(folder, apps).await?),
            StoreKind::Mysql => Recipe::Mysql(Mysql::new().await?),
            _ => Recipe::Mongodb(Mongodb::new().await?),
        };
        let offsets = Arc::new(lay_out_clock(folder).context("cannot write to its folder")?);
        let (idle, used, folders) = Default::default();
        Ok(Self { kind, recipe, idle, used, folders, offsets, scratch })
    }

    /// An empty one, or one that holds what another held.
    pub async fn database(self: &Arc<Self>, saved: Option<&SavedDatabase>) -> Result<Database> {
        let idle = self.idle.lock().unwrap().pop();
        if let Some(server) = idle {
            return Ok(Database { supply: self.clone(), server });
        }
        let template = match &self.recipe {
            Recipe::Postgres(postgres) => Some(saved.map_or(&postgres.template, |saved| &saved.0)),
            Recipe::Mysql(mysql) => Some(&mysql.template),
            Recipe::Mongodb(_) => None,
        };
        let failed = || format!("cannot start {}", self.kind.title());
        let folder = self.new_folder(template.cloned()).await.with_context(failed)?;
        let server = Server { folder, original: template.cloned(), group: Default::default(), process: Arc::default() };
        let database = Database { supply: self.clone(), server };
        database.start().await.with_context(failed)?;
        Ok(database)
    }

    async fn new_folder(&self, original: Option<PathBuf>) -> Result<PathBuf> {
        let is_its = |(own, _): &mut (PathBuf, PathBuf)| Some(&*own) == original.as_ref();
        let used = self.used.lock().unwrap().extract_if(.., is_its).next().map(|(_, folder)| folder);
        let folder = used.unwrap_or_else(|| self.scratch.path().join(self.folders.fetch_add(1, SeqCst).to_string()));
        let make = move || {
            original.map_or_else(|| fs::create_dir(&folder), |original| copy(&original, &folder)).map(|()| folder)
        };
        tokio::task::spawn_blocking(make).await?.context("cannot make its folder")
    }

    /// Gives the oldest folder, if there are now too many.
    fn keep(&self, original: PathBuf, folder: PathBuf) -> Option<PathBuf> {
        let mut used = self.used.lock().unwrap();
        used.push((original, folder));
        (used.len() > MOST_USED).then(|| used.remove(0).1)
    }

    pub(super) async fn stop(&self) {
        let idle = std::mem::take(&mut *self.idle.lock().unwrap());
        for server in idle {
            server.kill().await;
        }
    }
}

impl Server {
    async fn kill(&self) {
        if let Some(group) = self.group.lock().await.take() {
            let _ = group.end().await;
        }
    }
}

impl Database {
    pub fn kind(&self) -> StoreKind {
        self.supply.kind
    }

    pub fn socket(&self) -> PathBuf {
        self.server.folder.join(if self.kind() == StoreKind::Postgres { postgres::SOCKET } else { "s.sock" })
    }

    /// A restart changes it.
    pub fn process(&self) -> &Arc<AtomicI32> {
        &self.server.process
    }

    pub fn offsets(&self) -> &File {
        &self.supply.offsets
    }

    pub fn password(&self) -> Option<&str> {
        if let Recipe::Postgres(postgres) = &self.supply.recipe { Some(&postgres.password) } else { None }
    }

    /// Its placeholders, through a relay at this port.
    pub fn address(&self, port: u16, is_for_hooks: bool) -> Value {
        let user = if is_for_hooks && self.kind() == StoreKind::Postgres { postgres::ADMIN } else { USER };
        let mut address = self.kind().address(port, user, self.password().unwrap_or_default());
        if let Recipe::Postgres(postgres) = &self.supply.recipe {
            address["psql"] = postgres.clients.join("psql").to_string_lossy().into();
        }
        address
    }

    async fn start(&self) -> Result<()> {
        let (folder, socket, home) = (&self.server.folder, self.socket(), self.supply.scratch.path());
        let mut command = match &self.supply.recipe {
            Recipe::Postgres(postgres) => postgres.server(folder),
            Recipe::Mysql(mysql) => mysql.server(folder, &socket),
            Recipe::Mongodb(mongodb) => mongodb.server(folder, &socket),
        };
        if preload::library().is_ok() {
            command.env("LD_PRELOAD", format!("./{LIBRARY}")).env("KILLPOINT_SESSIONS", OFFSETS);
        }
        let mut log = tempfile::tempfile_in(home)?;
        command.current_dir(home).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        let (mut group, began) = (Group::spawn(command)?, Instant::now());
        let glance = || (began.elapsed() / 16).max(Duration::from_millis(2));
        while began.elapsed() < PATIENCE && timeout(glance(), group.wait()).await.is_err() {
            let is_ready = async {
                match &self.supply.recipe {
                    Recipe::Postgres(_) => Postgres::is_ready(folder, group.pid()),
                    Recipe::Mysql(_) => Mysql::is_ready(&socket).await,
                    Recipe::Mongodb(_) => Mongodb::is_ready(&socket).await,
                }
            };
            if timeout(PATIENCE, is_ready).await.unwrap_or(false) {
                self.server.process.store(group.pid() as i32, SeqCst);
                *self.server.group.lock().await = Some(group);
                return Ok(());
            }
        }
        std::io::Seek::rewind(&mut log)?;
        bail!("the server did not come up. Its log ends:\n{}", process::tail(std::io::read_to_string(log)?.as_bytes()))
    }

    /// As after a crash: what was committed stays.
    pub async fn restart(&self) -> Result<()> {
        self.server.kill().await;
        self.start().await.with_context(|| format!("cannot start {} again", self.kind().title()))
    }

    /// All that it holds, as text. An error if it cannot be saved.
    pub async fn dump(&self) -> Result<String> {
        let Recipe::Postgres(postgres) = &self.supply.recipe else { bail!("{} is not saved", self.kind().title()) };
        postgres.dump(&self.server.folder).await
    }

    /// Nobody may be connected to it.
    pub async fn save(&self) -> Result<SavedDatabase> {
        if let Some(group) = self.server.group.lock().await.as_mut() {
            kill_process(Pid::from_raw(group.pid() as i32).context("it has no process")?, Signal::INT)?;
            ensure!(timeout(PATIENCE, group.wait()).await??.success(), "its database did not shut down");
        }
        let saved = self.supply.new_folder(Some(self.server.folder.clone())).await;
        self.restart().await?;
        saved.map(SavedDatabase)
    }

    /// The trial is over, and its connections are closed.
    pub async fn give_back(self) {
        let socket = self.socket();
        let emptied = async {
            match &self.supply.recipe {
                Recipe::Postgres(_) => bail!("it is not used again"),
                Recipe::Mysql(_) => Mysql::empty(&socket).await,
                Recipe::Mongodb(_) => Mongodb::empty(&socket).await,
            }
        };
        if timeout(PATIENCE / 10, emptied).await.is_ok_and(|emptied| emptied.is_ok()) {
            return self.supply.idle.lock().unwrap().push(self.server);
        }
        self.server.kill().await;
        let Server { folder, original, .. } = self.server;
        let spare = match original {
            Some(original) => self.supply.keep(original, folder),
            None => Some(folder),
        };
        if let Some(spare) = spare {
            let _ = tokio::fs::remove_dir_all(spare).await;
        }
    }
}

/// The server may run as another user, who cannot open the controller's files.
fn lay_out_clock(folder: &Path) -> Result<File> {
    let offsets = File::create_new(folder.join(OFFSETS))?;
    offsets.set_len(OFFSETS_SIZE)?;
    if let Ok(library) = preload::library() {
        fs::copy(library, folder.join(LIBRARY))?;
    }
    chown(folder.join(OFFSETS), Some(folder.metadata()?.uid()), None)?;
    Ok(offsets)
}
