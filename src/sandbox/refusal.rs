//! What a sandbox kept an app from doing, and the line of the manifest that would allow it.

use std::fmt;
use std::path::PathBuf;

/// Only Linux tells what it has refused.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Refusal {
    /// A port of this machine. `is_open` if something outside the trial listens there.
    Port {
        port: u16,
        is_open: bool,
    },
    Socket(PathBuf),
    Datagram {
        host: String,
        port: u16,
    },
    /// The folder in which the file lies, or would.
    Write {
        file: PathBuf,
        folder: PathBuf,
    },
    /// The name of the process that it was for.
    Signal(String),
    /// The supervisor may not read what a process asks for.
    Unreadable,
}

impl Refusal {
    /// Whether something would have received what the app had to say, which may have been a send.
    pub fn had_listener(&self) -> bool {
        matches!(self, Self::Port { is_open: true, .. } | Self::Socket(_))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const OWN: &str = "Have the trial start its own, with `postgres = true` or under [server.processes]";
        let line =
            |key: &str, item: &str| format!("`{key} = [{}]` at the top of adapter.toml", toml::Value::from(item));
        match self {
            Self::Port { port, .. } => {
                let place = format!("localhost:{port}");
                let line = line("leave_alone", &place);
                write!(f, "a connection to {place}, which the trial did not start. {OWN}. To reach yours, put {line}")
            }
            Self::Socket(path) => {
                let (path, line) = (path.display(), line("leave_alone", &path.to_string_lossy()));
                write!(f, "a connection to {path}, which the trial did not start. {OWN}. To reach yours, put {line}")
            }
            Self::Datagram { host, port } => {
                let place = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
                write!(f, "a UDP datagram to {place}. To let it out, put {}", line("leave_alone", &place))
            }
            Self::Write { file, folder } => write!(
                f,
                "a write to {}. Have the app write below its working folder, or to {{state}}. To let trials change your \
                 files there, put {}",
                file.display(),
                line("in_place", &folder.to_string_lossy())
            ),
            Self::Unreadable => f.write_str(
                "the sockets of a process that has changed its user, since Killpoint may not look into it. \
                 Keep the app's user, or give the container `--cap-add SYS_PTRACE`",
            ),
            Self::Signal(name) => write!(f, "a signal to {name}, which the trial did not start"),
        }
    }
}
