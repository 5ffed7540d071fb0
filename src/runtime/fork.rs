//! `--fork`: a Python parent that has only imported, and the client that stands in for each of its children.
//! workers/forkserver/parent.py is the other half, and describes the exchange.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};

use anyhow::{Context, Result, bail};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use rustix::process::{Signal, getpgrp, getpid, kill_process};
use tokio::process::Command;

use crate::sandbox::process::Group;
use crate::sandbox::process::Scratch;
use crate::sandbox::{Cell, Layout, Means, Sandbox};
use crate::support::place::Place;

const SOCKET: &str = "fork";

/// The path of a socket must fit in about a hundred bytes.
const LONGEST_TEMP: usize = 70;

pub struct Parent {
    _group: Group,
    scratch: Scratch,
}

impl Parent {
    /// The socket listens from the start, so a client need not wait for the parent to be ready.
    pub(super) fn start(
        python: &Path,
        preload: &[String],
        folder: &Path,
        env: &BTreeMap<String, String>,
        means: Means,
    ) -> Result<Self> {
        let temp = Some(std::env::temp_dir()).filter(|temp| temp.as_os_str().len() <= LONGEST_TEMP);
        let scratch = Scratch::apart(&temp.unwrap_or_else(|| "/tmp".into()), "")?;
        // Whoever can connect can run code as this user.
        rustix::fs::chmod(scratch.path(), rustix::fs::Mode::RWXU)?;
        let listener = UnixListener::bind(scratch.path().join(SOCKET)).context("cannot listen for --fork")?;
        let script = scratch.path().join("parent.py");
        std::fs::write(&script, Place::embedded("workers/forkserver/parent.py").read()?)?;
        let mut command = Command::new(python);
        command.arg(script).args(preload).current_dir(folder).env_clear().envs(env);
        // It lies dormant in the parent, and each child attaches it to that child's trial.
        command.envs(super::library().ok().map(|library| ("LD_PRELOAD", library)));
        let mut command = Cell::forking(&Sandbox::new(means, Layout::default())?).confine(command);
        command.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(Stdio::null());
        let group = Group::spawn(command).with_context(|| format!("cannot start {}", python.display()))?;
        Ok(Self { _group: group, scratch })
    }

    pub fn socket(&self) -> PathBuf {
        self.scratch.path().join(SOCKET)
    }

    /// The command that does what `python ARGS` would.
    pub(super) fn client_command(&self, args: &[String]) -> Result<Vec<String>> {
        let is_plain = match args {
            [flag, _module, ..] if flag == "-m" => true,
            [script, ..] => !script.starts_with('-'),
            [] => false,
        };
        if !is_plain {
            bail!("--fork needs a command of the form `python SCRIPT` or `python -m MODULE`");
        }
        let own = std::env::current_exe().context("cannot find killpoint's own executable")?;
        let head = [own, "fork-client".into(), self.socket()];
        Ok(head.iter().map(|word| word.to_string_lossy().into_owned()).chain(args.iter().cloned()).collect())
    }
}

/// `killpoint fork-client SOCKET ARGS`: has the parent fork a worker into this process's group, with
/// this process's variables, folder, streams and namespaces, and then ends as that worker does.
pub fn fork_client(args: Vec<String>) -> Result<ExitCode> {
    let (socket, args) = args.split_first().context("fork-client needs a socket")?;
    let status = exchange(socket, args).context("the forking parent is gone: run without --fork")?;
    if let Some(signal) = Signal::from_named_raw(status.saturating_neg()) {
        kill_process(getpid(), signal)?;
    }
    // Reached for a signal only if this process ignores or handles it.
    Ok(ExitCode::from(if status < 0 { 128 | status.unsigned_abs() as u8 } else { status as u8 }))
}

fn exchange(socket: &str, args: &[String]) -> io::Result<i32> {
    let mut fields = vec![getpgrp().as_raw_pid().to_string().into(), std::env::current_dir()?.into_os_string()];
    fields.push(args.len().to_string().into());
    fields.extend(args.iter().map(Into::into));
    fields.extend(std::env::vars_os().flat_map(|(name, value)| [name, value]));
    let request = fields.iter().map(|field| field.as_bytes()).collect::<Vec<_>>().join(&0);

    let mut stream = UnixStream::connect(socket)?;
    let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
    let spaces =
        Vec::from_iter(["mnt", "net", "ipc"].iter().flat_map(|kind| File::open(format!("/proc/self/ns/{kind}"))));
    let streams = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()].into_iter().chain(spaces.iter().map(File::as_fd));
    let streams = Vec::from_iter(streams);
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(6))];
    let mut rights = SendAncillaryBuffer::new(&mut space);
    rights.push(SendAncillaryMessage::ScmRights(&streams));
    sendmsg(&stream, &[IoSlice::new(&(request.len() as u32).to_be_bytes())], &mut rights, SendFlags::empty())?;
    stream.write_all(&request)?;
    loop {
        let mut word = [0; 4];
        stream.read_exact(&mut word)?;
        match &word {
            b"join" => stream.write_all(b"go")?,
            _ => return Ok(i32::from_be_bytes(word)),
        }
    }
}
