//! A process in a group of its own, led by a guard that kills the group if the controller dies.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{self as sys, Pid, Signal, WaitOptions};
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep};

use super::start::Start;
use super::tree::{MARK, Tree};

/// The guard's stdin is a pipe from the controller, so it reads end of file however the controller
/// ends. As the leader it also keeps the group's id from being reused while we may still signal it.
/// `$0` is [`MARK`], by which it finds what left the group.
const GUARD: &str = r#"trap '' HUP INT TERM; read _
for file in $(grep -ls "^Max file locks  *$(($0 + $$)) " /proc/[0-9]*/limits); do
    pid=${file%/*}; kill -s KILL "${pid##*/}"
done
kill -s KILL 0"#;

/// SIGKILL is asynchronous, and a process in uninterruptible sleep can outlast any wait.
const VANISH: Duration = Duration::from_secs(10);

pub struct Group {
    guard: Child,
    child: Child,
    id: Pid,
    pid: u32,
}

impl Group {
    pub fn spawn(command: impl Into<Start>) -> io::Result<Self> {
        let _alone = super::alone();
        Self::spawn_alone(command.into())
    }

    /// Spawns with no input, and with stdout and stderr on one pipe so that their order is kept.
    pub fn spawn_logged(command: impl Into<Start>) -> io::Result<(Self, Receiver)> {
        let (_alone, mut command) = (super::alone(), command.into());
        let (reader, writer) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let reader = Receiver::from_owned_fd(reader.into())?;
        Ok((Self::spawn_alone(command)?, reader))
    }

    fn spawn_alone(mut command: Start) -> io::Result<Self> {
        let guard = Command::new("/bin/sh")
            .args(["-c", GUARD, &MARK.to_string()])
            .env_clear()
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let id = guard.id().and_then(|id| Pid::from_raw(id as i32));
        let id = id.ok_or_else(|| io::Error::other("the guard process has no id"))?;
        let child = command.spawn_in(Tree(id))?;
        let pid = child.id().unwrap_or_default();
        tracing::debug!(pid, "started {:?}", command.as_std().get_program());
        Ok(Self { guard, child, id, pid })
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn tree(&self) -> Tree {
        Tree(self.id)
    }

    /// Gives the processes that left the group some time to end, and says whether one still runs.
    pub async fn keeps_daemon_for(&self, time: Duration) -> bool {
        let deadline = Instant::now() + time;
        while self.tree().has_daemon() {
            if Instant::now() > deadline {
                return true;
            }
            sleep(Duration::from_millis(10)).await;
        }
        false
    }

    /// Sends SIGTERM to the process itself, as a container's runtime does.
    pub fn terminate(&self) {
        let pid = self.child.id().and_then(|id| Pid::from_raw(id as i32));
        pid.into_iter().for_each(|pid| _ = sys::kill_process(pid, Signal::TERM));
    }

    /// Waits for the process itself. What it started may still run.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Kills the whole tree, waits until it is gone, and returns the process's status.
    pub async fn end(mut self) -> io::Result<ExitStatus> {
        self.kill();
        let status = self.child.wait().await;
        self.guard.wait().await?;
        let deadline = Instant::now() + VANISH;
        loop {
            while let Ok(Some(_)) = sys::waitpgid(self.id, WaitOptions::NOHANG) {}
            let left = self.tree().kill();
            left.iter().for_each(|&pid| _ = sys::waitpid(Some(pid), WaitOptions::NOHANG));
            // Any error counts as gone: macOS answers EPERM for a group of zombies.
            if left.is_empty() && sys::test_kill_process_group(self.id).is_err() {
                return status;
            }
            if Instant::now() > deadline {
                return Err(io::Error::other("one of its processes survived SIGKILL"));
            }
            sleep(Duration::from_millis(1)).await;
        }
    }

    fn kill(&mut self) {
        // Once the guard is reaped, the id may belong to a stranger.
        if self.guard.id().is_some() {
            // Listed first, so that no process has the time of a search in which to notice another's death.
            let processes = self.tree().processes();
            let _ = sys::kill_process_group(self.id, Signal::KILL);
            processes.into_iter().for_each(|pid| _ = sys::kill_process(pid, Signal::KILL));
        }
        // The process may have moved itself to another group.
        let _ = self.child.start_kill();
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}
