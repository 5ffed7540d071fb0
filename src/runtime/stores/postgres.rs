//! PostgreSQL. A run makes one data folder, and each trial's server starts on a copy of it.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::geteuid;
use tokio::process::Command;

use super::kind::DATABASE;
use crate::runtime::tools::{self, POSTGRES};
use crate::runtime::{cache, installer};
use crate::sandbox::process;
use crate::support::limits;
use crate::support::place::Place;

/// The role of hooks. postgres.sql makes it.
pub const ADMIN: &str = "killpoint_hook";
pub const SOCKET: &str = ".s.PGSQL.5432";
/// Marks the folder of `template0`, which takes no connection and so never changes.
pub const FIXED: &str = "fixed";
const PATIENCE: Duration = Duration::from_secs(120);
const LOCALES: [&str; 3] = ["C.UTF-8", "en_US.UTF-8", "C"];

/// A kill of the server loses nothing that the kernel has, so nothing needs to reach the disk.
const SETTINGS: [&str; 11] = [
    "listen_addresses=",
    "fsync=off",
    "full_page_writes=off",
    "autovacuum=off",
    "max_connections=200",
    "shared_buffers=16MB",
    // In the data folder, which is removed, and not in /dev/shm, which is not.
    "dynamic_shared_memory_type=mmap",
    "log_min_messages=fatal",
    // The clock reads in a session's title that it waits for a lock, and must not jump past a deadlock.
    "update_process_title=on",
    "deadlock_timeout=1ms",
    "max_parallel_workers=0",
];

pub struct Postgres {
    bin: PathBuf,
    /// Its clients stay where they are installed.
    pub clients: PathBuf,
    folder: PathBuf,
    /// PostgreSQL refuses to run as root.
    user: Option<(u32, u32)>,
    /// There is no other user, as under `unshare --map-root-user`, so root goes by no id at all.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    is_nameless: bool,
    pub template: PathBuf,
    pub password: String,
}

impl Postgres {
    pub async fn new(folder: &Path, apps: &[&Place]) -> Result<Self> {
        let mut bin = tools::tool("postgres").await?;
        if !POSTGRES.is_named() && apps.iter().any(|app| mentions_vectors(app)) && !has_vectors(&bin) {
            bin = POSTGRES.pinned_build().await?.folder().to_owned();
        }
        let only_root = fs::read_to_string("/proc/self/uid_map")
            .is_ok_and(|map| map.trim_end().ends_with(" 1") && map.lines().count() == 1);
        let is_nameless = geteuid().is_root() && only_root;
        let user =
            if geteuid().is_root() && !is_nameless { Some((nobody("-u").await?, nobody("-g").await?)) } else { None };
        let (template, password) = (folder.join("template"), cache::key([rand::random::<[u8; 32]>()]));
        let mut postgres =
            Self { clients: bin.clone(), bin, folder: folder.into(), user, is_nameless, template, password };
        if user.is_some() && !is_open_to_all(&postgres.bin) {
            postgres.copy_programs().await?;
        }
        postgres.initialise().await?;
        Ok(postgres)
    }

    pub fn server(&self, folder: &Path) -> Command {
        let mut command = self.command("postgres");
        command.arg("-D").arg(folder).arg("-k").arg(folder).args(["-p", "5432"]);
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        command
    }

    pub fn is_ready(folder: &Path, process: u32) -> bool {
        let state = fs::read_to_string(folder.join("postmaster.pid")).unwrap_or_default();
        let lines = Vec::from_iter(state.lines().map(str::trim));
        let is_ready = lines.first() == Some(&&*process.to_string()) && lines.get(7) == Some(&"ready");
        // A killed server would leave its System V segment. This way, that goes with its last process.
        if is_ready && let Some(segment) = lines[6].split_whitespace().nth(1).and_then(|id| id.parse().ok()) {
            // SAFETY: this request takes no structure.
            unsafe { libc::shmctl(segment, libc::IPC_RMID, std::ptr::null_mut()) };
        }
        is_ready
    }

    pub async fn dump(&self, folder: &Path) -> Result<String> {
        let mut command = Command::new(self.clients.join("pg_dump"));
        command.env_clear().env("PGPASSWORD", &self.password);
        command.arg("-h").arg(folder).args(["-p", "5432", "-U", ADMIN, "--create", "-d", DATABASE]);
        let dump = process::run(command, b"", PATIENCE).await?.success()?;
        ensure!(dump.len() < limits::LOG, "its database is too large");
        Ok(String::from_utf8_lossy(&dump).into_owned())
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.bin.join(program));
        command.current_dir(&self.folder).env_clear().env("LC_ALL", "C").env("TZ", "GMT");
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

    async fn initialise(&self) -> Result<()> {
        self.user.iter().try_for_each(|(uid, gid)| chown(&self.folder, Some(*uid), Some(*gid)))?;
        let file = self.folder.join("password");
        fs::write(&file, &self.password)?;
        self.user.iter().try_for_each(|(uid, gid)| chown(&file, Some(*uid), Some(*gid)))?;
        let mut made = Ok(String::new());
        for locale in LOCALES {
            let mut initdb = self.command("initdb");
            initdb.args(["-D", "template", "-U", "postgres", "--pwfile=password", "--auth=scram-sha-256"]);
            initdb.args(["--encoding=UTF8", "--locale", locale, "--wal-segsize=1", "--no-sync"]);
            made = installer::run(initdb).await;
            if made.is_ok() {
                break;
            }
        }
        made.context("initdb failed")?;
        let mut single = self.command("postgres");
        single.args(["--single", "-j", "-F", "-c", "exit_on_error=on", "-D", "template", "template1"]);
        let script = include_str!("postgres.sql").replace("{password}", &self.password);
        process::run(single, script.as_bytes(), PATIENCE).await?.success().context("cannot make its roles")?;
        // Before PostgreSQL 15 it has another number, and is copied like the others.
        let template0 = self.template.join("base/4");
        if template0.is_dir() {
            fs::write(template0.join(FIXED), "")?;
        }
        Ok(())
    }
}

/// Whether a migration or a list of packages has pgvector in it.
fn mentions_vectors(app: &Place) -> bool {
    let mentions = |file: &PathBuf| {
        let text = app.join(file).read_up_to(limits::TOML_FILE).unwrap_or_default().to_ascii_lowercase();
        let names_it = |line: &str| line.contains("pgvector") || line.contains("extension") && line.contains("vector");
        String::from_utf8_lossy(&text).lines().any(names_it)
    };
    app.sources().unwrap_or_default().iter().any(mentions)
}

fn has_vectors(bin: &Path) -> bool {
    let (prefix, version) = (bin.parent().unwrap_or(bin), bin.parent().and_then(Path::file_name).unwrap_or_default());
    let shared =
        [prefix.join("share"), prefix.join("share/postgresql"), Path::new("/usr/share/postgresql").join(version)];
    shared.iter().any(|folder| folder.join("extension/vector.control").exists())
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
