//! A process in a group of its own, led by a guard that kills the group if the controller dies.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{self as sys, Pid, Signal, WaitOptions};
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep};

/// The guard's stdin is a pipe from the controller, so it reads end of file however the controller
/// ends. As the leader it also keeps the group's id from being reused while we may still signal it.
const GUARD: &str = "trap '' HUP INT TERM; read _; kill -s KILL 0";

/// SIGKILL is asynchronous, and a process in uninterruptible sleep can outlast any wait.
const VANISH: Duration = Duration::from_secs(10);

pub struct Group {
    guard: Child,
    child: Child,
    id: Pid,
    pid: u32,
}

impl Group {
    pub fn spawn(command: Command) -> io::Result<Self> {
        let _alone = super::alone();
        Self::spawn_alone(command)
    }

    /// Spawns with no input, and with stdout and stderr on one pipe so that their order is kept.
    pub fn spawn_logged(mut command: Command) -> io::Result<(Self, Receiver)> {
        let _alone = super::alone();
        let (reader, writer) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let reader = Receiver::from_owned_fd(reader.into())?;
        Ok((Self::spawn_alone(command)?, reader))
    }

    fn spawn_alone(mut command: Command) -> io::Result<Self> {
        let guard = Command::new("/bin/sh")
            .args(["-c", GUARD])
            .env_clear()
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let id = guard.id().and_then(|id| Pid::from_raw(id as i32));
        let id = id.ok_or_else(|| io::Error::other("the guard process has no id"))?;
        let child = command.process_group(id.as_raw_pid()).spawn()?;
        let pid = child.id().unwrap_or_default();
        Ok(Self { guard, child, id, pid })
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Waits for the process itself. What it started may still run.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Kills the whole group, waits until it is gone, and returns the process's status.
    pub async fn end(mut self) -> io::Result<ExitStatus> {
        self.kill();
        let status = self.child.wait().await;
        self.guard.wait().await?;
        let deadline = Instant::now() + VANISH;
        loop {
            while let Ok(Some(_)) = sys::waitpgid(self.id, WaitOptions::NOHANG) {}
            // Any error counts as gone: macOS answers EPERM for a group of zombies.
            if sys::test_kill_process_group(self.id).is_err() {
                return status;
            }
            if Instant::now() > deadline {
                return Err(io::Error::other("its process group survived SIGKILL"));
            }
            sleep(Duration::from_millis(1)).await;
        }
    }

    fn kill(&mut self) {
        // Once the guard is reaped, the id may belong to a stranger.
        if self.guard.id().is_some() {
            let _ = sys::kill_process_group(self.id, Signal::KILL);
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
