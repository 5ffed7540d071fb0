//! A real PostgreSQL server that lives as long as a run, with one database for each trial.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use serde_json::json;
use tokio::process::Command;
use tokio::time::timeout;

use super::{cache, installer, preload, tools};
use crate::sandbox::process::{self, Group, Scratch};
use crate::support::limits;
use crate::support::value::{self, Object};

const USER: &str = "killpoint";
const PATIENCE: Duration = Duration::from_secs(120);

/// Only workers are killed, never the server, so nothing needs to reach the disk.
const SETTINGS: [&str; 12] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "fsync=off",
    "full_page_writes=off",
    "autovacuum=off",
    "max_connections=400",
    "shared_buffers=32MB",
    // In the data folder, which is removed, and not in /dev/shm, which is not.
    "dynamic_shared_memory_type=mmap",
    "log_min_messages=fatal",
    // The clock reads in a session's title that it waits for a lock, and must not jump past a deadlock.
    "update_process_title=on",
    "deadlock_timeout=1ms",
    "max_parallel_workers=0",
];

/// In the server's folder: the preloaded library, and the file from which it takes each session's time.
const LIBRARY: &str = "./preload.so";
const OFFSETS: &str = "offsets";
/// Eight bytes for each process id that Linux can give out. The file has holes, so it takes little room.
const OFFSETS_SIZE: u64 = 8 << 22;

/// A killed server leaves a System V segment, whose id is on the seventh line of its pid file.
const FREE_MEMORY: &str = r#"sed -n 7p "$0/data/postmaster.pid" | { read _ id && ipcrm -m "$id"; }"#;

pub struct Postgres {
    server: Group,
    client: Client,
    databases: AtomicU64,
    offsets: Arc<File>,
    _scratch: Scratch,
}

pub struct Database {
    /// By process id, what each session adds to the machine's time.
    pub offsets: Arc<File>,
    name: String,
    client: Client,
}

#[derive(Clone)]
struct Client {
    bin: PathBuf,
    port: u16,
    password: String,
}

/// Where the server's programs are, and who runs them.
struct Site {
    bin: PathBuf,
    folder: PathBuf,
    /// PostgreSQL refuses to run as root.
    user: Option<(u32, u32)>,
    /// There is no other user, as under `unshare --map-root-user`, so root goes by no id at all.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    is_nameless: bool,
}

impl Postgres {
    pub async fn start() -> Result<Self> {
        Self::boot().await.context("cannot start PostgreSQL")
    }

    async fn boot() -> Result<Self> {
        let bin = tools::tool("postgres").await?;
        let only_root = fs::read_to_string("/proc/self/uid_map")
            .is_ok_and(|map| map.trim_end().ends_with(" 1") && map.lines().count() == 1);
        let is_nameless = geteuid().is_root() && only_root;
        let user =
            if geteuid().is_root() && !is_nameless { Some((nobody("-u").await?, nobody("-g").await?)) } else { None };
        // As root, the folder must be open to the other user, and its path short enough for `relocate`.
        let temp = if user.is_some() { "/tmp".into() } else { std::env::temp_dir() };
        let scratch = Scratch::apart(&temp, FREE_MEMORY)?;
        let mut site = Site { bin: bin.clone(), folder: scratch.path().canonicalize()?, user, is_nameless };
        rustix::fs::chmod(&site.folder, rustix::fs::Mode::RWXU)?;
        if user.is_some() && !is_open_to_all(&bin) {
            site.copy_programs().await?;
        }
        let password = cache::key([rand::random::<[u8; 32]>()]);
        site.initialise(&password).await?;
        let offsets = Arc::new(site.lay_out_clock().context("cannot write to its folder")?);
        // The port is free when it is chosen, and another process may take it before the server does.
        let mut attempts = 0;
        loop {
            let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
            attempts += 1;
            match site.serve(port).await {
                Ok(server) => {
                    let client = Client { bin, port, password };
                    return Ok(Self { server, client, databases: AtomicU64::new(0), offsets, _scratch: scratch });
                }
                Err(error) if attempts == 3 => return Err(error),
                Err(_) => {}
            }
        }
    }

    /// A new database: an empty one, or a copy of one that nobody is connected to.
    pub async fn database(&self, original: Option<&Database>) -> Result<Database> {
        let name = format!("trial_{}", self.databases.fetch_add(1, Ordering::Relaxed));
        let template = original.map(|original| format!(" TEMPLATE {}", original.name)).unwrap_or_default();
        self.client.execute(&format!("CREATE DATABASE {name}{template}")).await.context("cannot create a database")?;
        Ok(Database { offsets: self.offsets.clone(), name, client: self.client.clone() })
    }

    pub async fn stop(mut self) {
        // The server's children leave its group, so only the server can end them and wait for them.
        if let Some(pid) = Pid::from_raw(self.server.pid() as i32) {
            let _ = kill_process(pid, Signal::QUIT);
        }
        let _ = timeout(Duration::from_secs(10), self.server.wait()).await;
        let _ = self.server.end().await;
    }
}

impl Database {
    pub fn port(&self) -> u16 {
        self.client.port
    }

    /// The placeholders for its address, through a proxy at this port.
    pub fn scope(&self, port: u16) -> Object {
        let (host, password, name) = ("127.0.0.1", &self.client.password, &self.name);
        let parts = json!({"user": USER, "password": password, "host": host, "port": port, "name": name});
        let url = format!("postgresql://{USER}:{password}@{host}:{port}/{name}");
        value::object([("database", url.into()), ("postgres", parts)])
    }

    pub fn password(&self) -> &str {
        &self.client.password
    }

    /// All that it holds, as text. An error if a copy would lack some of that.
    pub async fn dump(&self) -> Result<String> {
        let dump = self.client.run("pg_dump", &["--create", "-d", &self.name]).await?;
        ensure!(dump.len() < limits::LOG, "its database is too large");
        let dump = String::from_utf8_lossy(&dump).into_owned();
        ensure!(!dump.contains(&format!("DATABASE {} SET ", self.name)), "its database has settings of its own");
        Ok(dump)
    }

    /// Frees the space. A database that stays does no harm, and goes with the server.
    pub async fn remove(self) {
        let _ = self.client.execute(&format!("DROP DATABASE {} WITH (FORCE)", self.name)).await;
    }
}

impl Client {
    async fn execute(&self, sql: &str) -> Result<()> {
        self.run("psql", &["-X", "-d", "postgres", "-c", sql]).await.map(drop)
    }

    async fn run(&self, program: &str, args: &[&str]) -> Result<Vec<u8>> {
        let mut command = Command::new(self.bin.join(program));
        command.env_clear().env("PGPASSWORD", &self.password);
        command.args(["-h", "127.0.0.1", "-p", &self.port.to_string(), "-U", USER]).args(args);
        process::run(command, b"", PATIENCE).await?.success()
    }
}

impl Site {
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.bin.join(program));
        command.args(["-D", "data"]).current_dir(&self.folder).env_clear().env("LC_ALL", "C").env("TZ", "GMT");
        if let Some((uid, gid)) = self.user {
            command.uid(uid).gid(gid);
        }
        #[cfg(target_os = "linux")]
        if self.is_nameless {
            use rustix::thread::{UnshareFlags, unshare_unsafe};
            // SAFETY: between fork and exec this makes one system call. A user with no mapping shows as `nobody`.
            unsafe { command.pre_exec(|| Ok(unshare_unsafe(UnshareFlags::NEWUSER)?)) };
        }
        command
    }

    /// For an installation that the unprivileged user cannot reach, such as one in root's home.
    async fn copy_programs(&mut self) -> Result<()> {
        let prefix = self.bin.parent().unwrap_or(&self.bin).to_owned();
        let parts = [self.bin.clone(), prefix.join("lib"), prefix.join("share")];
        let mut copy = Command::new("cp");
        copy.arg("-RP").args(parts.iter().filter(|part| part.exists())).arg(&self.folder);
        installer::run(copy).await.context("cannot copy it to where an unprivileged user can run it")?;
        let mut open = Command::new("chmod");
        open.args(["-R", "a+rX"]).arg(&self.folder);
        installer::run(open).await?;
        rustix::fs::chmod(&self.folder, rustix::fs::Mode::RWXU)?;
        self.bin = self.folder.join(self.bin.file_name().unwrap_or_default());
        ["initdb", "postgres"].iter().try_for_each(|program| relocate(&self.bin.join(program), &prefix, &self.folder))
    }

    async fn initialise(&self, password: &str) -> Result<()> {
        let file = self.folder.join("password");
        fs::write(&file, password)?;
        if let Some((uid, gid)) = self.user {
            [&file, &self.folder].into_iter().try_for_each(|path| chown(path, Some(uid), Some(gid)))?;
        }
        let mut initdb = self.command("initdb");
        initdb.args(["-U", USER, "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]);
        installer::run(initdb).await.context("initdb failed").map(drop)
    }

    /// The server may run as another user, who cannot open the controller's files.
    fn lay_out_clock(&self) -> Result<File> {
        let offsets = File::create_new(self.folder.join(OFFSETS))?;
        offsets.set_len(OFFSETS_SIZE)?;
        if let Ok(library) = preload::library() {
            fs::copy(library, self.folder.join(LIBRARY))?;
        }
        if let Some((uid, gid)) = self.user {
            chown(self.folder.join(OFFSETS), Some(uid), Some(gid))?;
        }
        Ok(offsets)
    }

    async fn serve(&self, port: u16) -> Result<Group> {
        let mut log = tempfile::tempfile()?;
        let mut command = self.command("postgres");
        command.args(["-p", &port.to_string()]).args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        if preload::library().is_ok() {
            command.env("LD_PRELOAD", LIBRARY).env("KILLPOINT_SESSIONS", OFFSETS);
        }
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.try_clone()?);
        let mut server = Group::spawn(command)?;
        let start = Instant::now();
        while start.elapsed() < PATIENCE && timeout(Duration::from_millis(20), server.wait()).await.is_err() {
            let state = fs::read_to_string(self.folder.join("data/postmaster.pid")).unwrap_or_default();
            if state.lines().nth(7).map(str::trim) == Some("ready") {
                return Ok(server);
            }
        }
        std::io::Seek::rewind(&mut log)?;
        bail!("the server did not come up\n{}", process::tail(std::io::read_to_string(log)?.as_bytes()))
    }
}

/// conda-forge's build holds its own folder's path. Slashes fill the new path to the same length.
fn relocate(program: &Path, from: &Path, to: &Path) -> Result<()> {
    let (from, mut to) = (from.as_os_str().as_bytes(), to.as_os_str().as_bytes().to_vec());
    if to.len() > from.len() {
        return Ok(());
    }
    to.resize(from.len(), b'/');
    let mut bytes = fs::read(program)?;
    for at in 0..bytes.len() {
        if bytes[at] == b'/' && bytes[at..].starts_with(from) {
            bytes[at..at + to.len()].copy_from_slice(&to);
        }
    }
    fs::write(program, bytes).with_context(|| format!("cannot write {}", program.display()))
}

async fn nobody(which: &str) -> Result<u32> {
    let mut command = Command::new("id");
    command.args([which, "nobody"]);
    let id = installer::run(command).await.context("it does not run as root, and there is no user `nobody`")?;
    // macOS prints -2.
    Ok(id.trim().parse::<i64>()? as u32)
}

fn is_open_to_all(folder: &Path) -> bool {
    let is_open = |folder: &Path| folder.metadata().is_ok_and(|folder| folder.mode() & 0o001 != 0);
    folder.canonicalize().is_ok_and(|folder| folder.ancestors().all(is_open))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relocated_program_keeps_its_length() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, b"\0/root/pg/share\0/usr/lib\0/root/pg/lib\0").unwrap();
        relocate(file.path(), Path::new("/root/pg"), Path::new("/tmp/k")).unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"\0/tmp/k///share\0/usr/lib\0/tmp/k///lib\0");
    }
}
