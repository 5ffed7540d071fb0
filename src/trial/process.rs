//! A worker's process group, which is watched until it is gone, and its log.

use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::sync::oneshot;

use crate::limits;
use crate::process::Group;

/// With the group gone, only a process that left it can still hold the pipe.
const DRAIN: Duration = Duration::from_secs(2);

pub struct Process {
    kill: Option<oneshot::Sender<()>>,
    /// What it wrote. It is here once the process is gone.
    pub log: Vec<u8>,
}

impl Process {
    /// The future must be polled until the group is gone.
    pub fn watch(group: Group, pipe: Receiver) -> (Self, impl Future<Output = Ended>) {
        let (kill, killed) = oneshot::channel();
        (Self { kill: Some(kill), log: Vec::new() }, supervise(group, pipe, killed))
    }

    pub fn kill(&mut self) {
        // If nobody listens, it has just ended by itself.
        let _ = self.kill.take().map(|kill| kill.send(()));
    }
}

pub struct Ended {
    pub success: bool,
    /// It was still running when the trial ended it.
    pub was_killed: bool,
    pub status: String,
    pub log: Vec<u8>,
    /// What went wrong, apart from the status.
    pub trouble: Option<String>,
}

async fn supervise(mut group: Group, pipe: Receiver, kill: oneshot::Receiver<()>) -> Ended {
    let mut pipe = pipe.take(limits::LOG as u64 + 1);
    let mut log = Vec::new();
    let flood = async {
        while pipe.read_buf(&mut log).await.is_ok_and(|read| read > 0) {}
        if log.len() <= limits::LOG {
            std::future::pending::<()>().await;
        }
    };
    let exited = tokio::select! {
        biased;
        _ = group.wait() => true,
        _ = kill => false,
        () = flood => false,
    };
    // No fault called for that process's end, and what it would have done stays unseen.
    let left_daemon = exited && group.keeps_daemon_for(DRAIN).await;
    // After a clean exit too: the worker's children must be gone before a replacement starts.
    let status = group.end().await;
    let drained = tokio::time::timeout(DRAIN, pipe.read_to_end(&mut log)).await;
    let trouble = match &status {
        Err(error) => Some(format!("could not be ended: {error}")),
        _ if log.len() > limits::LOG => Some(format!("wrote more than the limit of {} MiB of logs", limits::LOG >> 20)),
        _ if left_daemon || drained.is_err() => {
            Some("left a process running outside its process group, which could act unseen".to_owned())
        }
        _ => None,
    };
    let success = status.as_ref().is_ok_and(|status| status.success());
    Ended {
        success,
        was_killed: !exited,
        status: status.map_or_else(|_| "no status".to_owned(), |status| status.to_string()),
        log,
        trouble,
    }
}
