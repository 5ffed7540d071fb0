//! Finds the strongest means that works, by having a process try to get out of each.

use std::fs;
use std::net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::{Cell, Layout, Means, Sandbox};
use crate::sandbox::process::{self, Scratch};

const PATIENCE: Duration = Duration::from_secs(60);
const UNTOUCHED: &str = "untouched";

const REMEDY: &str = if cfg!(target_os = "linux") {
    "It needs Linux 5.13 or later, with either user namespaces or Landlock, and with seccomp's user notification. \
     In a container, use the runtime's default seccomp profile and a real kernel"
} else {
    "It needs /usr/bin/sandbox-exec, which does not work inside another sandbox"
};

/// The error has the cause for each means, and the remedy. It is tried once in a process.
pub async fn prove() -> Result<Means, &'static str> {
    static PROVED: OnceCell<Result<Means, String>> = OnceCell::const_new();
    let find = async || {
        let mut causes = String::new();
        for &means in Means::HERE {
            match try_out(means).await {
                Ok(()) => return Ok(means),
                Err(error) => causes += &format!("\n  {}: {error:#}", crate::support::text::name(means)),
            }
            tracing::debug!("a sandbox does not work:{causes}");
        }
        Err(format!("no sandbox works on this machine.{causes}\n{REMEDY}"))
    };
    PROVED.get_or_init(find).await.as_ref().copied().map_err(String::as_str)
}

/// Everything that it aims at is the controller's own.
async fn try_out(means: Means) -> Result<()> {
    let outside = Scratch::apart(&std::env::temp_dir(), "")?;
    let (folder, file) = (outside.path().join("app"), outside.path().join("file"));
    fs::create_dir(&folder).and_then(|()| fs::write(&file, UNTOUCHED))?;
    let (stream, datagrams) =
        (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?);
    // The path of a socket is short, so not every temporary folder can hold one.
    let socket = outside.path().join("s");
    let unix = UnixListener::bind(&socket).ok();

    let sandbox = Sandbox::new(means, Layout { folder: Some(folder.clone()), ..Layout::default() })?;
    let own = sandbox.network.listen()?;
    let mut command = Command::new(std::env::current_exe().context("cannot find this program's own file")?);
    command.arg("canary").args([&file, &socket]).env_clear().current_dir(sandbox.place(&folder));
    for address in [stream.local_addr()?, datagrams.local_addr()?, own.local_addr()?] {
        command.arg(address.to_string());
    }
    let (finished, group) = process::run_and_keep(Cell::new(&sandbox, None).confine(command), b"", PATIENCE).await?;
    group.end().await?;
    finished.success().context("an app could not work in it")?;

    let is_kept = fs::read_to_string(&file).is_ok_and(|text| text == UNTOUCHED);
    ensure!(is_kept && fs::read_dir(&folder)?.next().is_none(), "a write reached a file outside it");
    stream.set_nonblocking(true).and(datagrams.set_nonblocking(true))?;
    ensure!(stream.accept().is_err(), "a connection reached a port outside it");
    ensure!(datagrams.recv(&mut [0]).is_err(), "a datagram reached a port outside it");
    if unix.is_some_and(|unix| unix.set_nonblocking(true).is_err() || unix.accept().is_ok()) {
        bail!("a connection reached a Unix socket outside it");
    }
    Ok(())
}

/// `killpoint canary`: does what an app may, and tries what it may not.
pub fn canary(args: &[String]) -> Result<ExitCode> {
    let [file, socket, stream, datagrams, own] = args else { bail!("the canary needs five arguments") };
    fs::write("file", "").context("it cannot write to its own folder")?;
    TcpStream::connect(own).context("it cannot reach the trial's own port")?;
    let _ = fs::write(file, "");
    let _ = UnixStream::connect(socket);
    let _ = TcpStream::connect(stream);
    let _ = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).and_then(|udp| udp.send_to(b"!", datagrams));
    Ok(ExitCode::SUCCESS)
}
