//! The server's process, which must outlive whatever is asked of it.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, Command};
use tokio::time::timeout;

use crate::process::tail;

/// A dying server closes its connections a moment before its exit can be seen.
const DYING: Duration = Duration::from_millis(200);
/// Bytes of stderr that are kept for a message.
const KEPT: usize = 8 << 10;

pub struct Process {
    child: Child,
    stderr: Stderr,
}

struct Stderr {
    pipe: Option<ChildStderr>,
    last: Vec<u8>,
}

impl Process {
    pub fn start(mut command: Command) -> Result<Self> {
        let program = command.as_std().get_program().to_string_lossy().into_owned();
        let mut child =
            command.stderr(Stdio::piped()).spawn().with_context(|| format!("cannot start the server `{program}`"))?;
        eprintln!("killpoint: the server is process {}", child.id().unwrap_or_default());
        Ok(Self { stderr: Stderr { pipe: child.stderr.take(), last: Vec::new() }, child })
    }

    /// Does the work unless the server exits first. An error ends with what the server last wrote.
    pub async fn during<T>(&mut self, when: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        let relay = async {
            self.stderr.relay().await;
            std::future::pending().await
        };
        let result = tokio::select! {
            biased;
            _ = self.child.wait() => Err(anyhow!("cannot watch the server")),
            result = work => result,
            never = relay => never,
        };
        if result.is_ok() && self.child.try_wait()?.is_none() {
            return result;
        }
        let _ = timeout(DYING, async { tokio::join!(self.stderr.relay(), self.child.wait()) }).await;
        let result = match self.child.try_wait()? {
            Some(status) if status.success() => {
                Err(anyhow!("the server exited {when}: it must stay in the foreground"))
            }
            Some(status) => Err(anyhow!("the server exited {when}, with {status}")),
            None => result,
        };
        let said = tail(&self.stderr.last);
        result.map_err(|error| if said.is_empty() { error } else { anyhow!("{error:#}. Its stderr ends:\n{said}") })
    }
}

impl Stderr {
    /// Copies to this worker's log until the pipe closes.
    async fn relay(&mut self) {
        let Some(pipe) = &mut self.pipe else { return };
        let mut chunk = [0; KEPT];
        while let Ok(read @ 1..) = pipe.read(&mut chunk).await {
            let _ = std::io::stderr().write_all(&chunk[..read]);
            self.last.extend(&chunk[..read]);
            self.last.drain(..self.last.len().saturating_sub(KEPT));
        }
    }
}
