//! Runs a helper command, such as an installer or a hook, to its end.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use tokio::process::Command;

use super::{Group, Scratch, Start, tail};
use crate::support::limits;

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Finished {
    /// The command's output, or an error with the end of what it wrote.
    pub fn success(self) -> Result<Vec<u8>> {
        if !self.status.success() {
            let said = if self.stderr.trim_ascii().is_empty() { &self.stdout } else { &self.stderr };
            bail!("{}\n{}", self.status, tail(said));
        }
        Ok(self.stdout)
    }
}

/// Runs a command in a group of its own, and ends whatever it left running.
pub async fn run(command: Command, input: &[u8], timeout: Duration) -> Result<Finished> {
    let (finished, group) = run_and_keep(command, input, timeout).await?;
    group.end().await?;
    Ok(finished)
}

/// Like [`run`], but what the command left running lives as long as the returned group.
pub async fn run_and_keep(command: impl Into<Start>, input: &[u8], timeout: Duration) -> Result<(Finished, Group)> {
    let mut command = command.into();
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    // Files, not pipes: a background child would hold a pipe open after the command has ended.
    let (stdin, stdout, stderr) = (Scratch::file(input)?, Scratch::file(b"")?, Scratch::file(b"")?);
    command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let hint = if program.contains(' ') { " (each word of a command needs a string of its own)" } else { "" };
    let mut group = Group::spawn(command).with_context(|| format!("cannot start `{program}`{hint}"))?;
    let status = tokio::time::timeout(timeout, group.wait())
        .await
        .map_err(|_| anyhow!("`{program}` did not end within {}", humantime::format_duration(timeout)))??;
    Ok((Finished { status, stdout: contents(stdout)?, stderr: contents(stderr)? }, group))
}

fn contents(mut file: File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(limits::LOG as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
