//! The three layers that lead a process's connections to its door, all given through its environment:
//! proxy and certificate variables, a hook for Node and one for Python, and the preloaded library.
//!
//! | Variable of the hooks and the library | Holds |
//! |---|---|
//! | `KILLPOINT_REDIRECT` | `PORT=DOOR` for connections to other machines, with commas between. `*` is any port |
//! | `KILLPOINT_REDIRECT_LOOPBACK` | The same for connections to this machine |
//! | `KILLPOINT_REDIRECT_EXCEPT` | The hosts to leave alone |
//! | `KILLPOINT_REDIRECT_CA` | The file with the authority's certificate |
//! | `KILLPOINT_REDIRECT_JOURNAL` | The file to which a layer reports |

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use tokio::process::Command;

use super::authority::Authority;
use super::rules::{Expected, Rules};
use crate::runtime;
use crate::support::place::Place;

const AUTHORITY: &str = "authority.pem";
/// The authority, and the machine's own if some host is left alone.
const TRUSTED: &str = "trusted.pem";
const NODE_HOOK: &str = "hook.cjs";
const PYTHON_HOOK: &str = "sitecustomize.py";

/// Each of these replaces some client's list of certificates.
const TRUST_LISTS: [&str; 7] = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "HTTPLIB2_CA_CERTS",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "DENO_CERT",
];

pub fn write_files(folder: &Path, rules: &Rules) -> Result<()> {
    for hook in [NODE_HOOK, PYTHON_HOOK, "timers.cjs", "killpoint_timers.py"] {
        std::fs::write(folder.join(hook), Place::embedded("workers/intercept").join(hook).read()?)?;
    }
    let mut pem = Authority::of_this_run()?.pem();
    std::fs::write(folder.join(AUTHORITY), &pem)?;
    if !rules.leave_alone.is_empty() {
        for root in rustls_native_certs::load_native_certs().certs {
            pem += &pem::encode(&pem::Pem::new("CERTIFICATE", root.to_vec()));
        }
    }
    Ok(std::fs::write(folder.join(TRUSTED), pem)?)
}

/// Where the connections of one process, and of those that it starts, come in.
pub struct Door {
    pub(super) folder: PathBuf,
    pub(super) journal: PathBuf,
    pub(super) rules: Arc<Rules>,
    /// The port of the world's own address.
    pub(super) world: u16,
    pub(super) ports: [u16; Expected::ALL.len()],
}

impl Door {
    /// Call it once the command has its other variables: those that hold lists are added to.
    pub fn lead(&self, command: &mut Command) {
        let file = |name: &str| self.folder.join(name).to_string_lossy().into_owned();
        let ports = &self.rules.ports;
        let rule = |port: u16, expected| format!("{port}={}", self.ports[expected as usize]);
        let mut remote = Vec::from_iter(ports.known().map(|(port, expected)| rule(port, expected)));
        remote.push(format!("*={}", self.ports[Expected::Unknown as usize]));
        let mut loopback = Vec::from_iter(ports.loopback.iter().map(|&port| rule(port, ports.expected(port))));
        // So that a client with the world's address and a key of its own is known too.
        loopback.push(rule(self.world, Expected::Web));
        let mut alone = Vec::from_iter(self.rules.leave_alone.iter().map(ToString::to_string));
        // A server may look up the machine's name to listen there.
        let machine = rustix::system::uname().nodename().to_string_lossy().to_ascii_lowercase();
        alone.extend(Some(machine).filter(|name| !name.is_empty() && name != "localhost"));
        if alone.iter().any(|host| ["localhost", "127.0.0.1"].contains(&host.as_str())) {
            loopback.drain(..ports.loopback.len());
            alone.retain(|host| !["localhost", "127.0.0.1"].contains(&host.as_str()));
        }
        command.envs([
            ("KILLPOINT_REDIRECT", remote.join(",")),
            ("KILLPOINT_REDIRECT_LOOPBACK", loopback.join(",")),
            ("KILLPOINT_REDIRECT_EXCEPT", alone.join(",")),
            ("KILLPOINT_REDIRECT_CA", file(AUTHORITY)),
            ("KILLPOINT_REDIRECT_JOURNAL", self.journal.to_string_lossy().into_owned()),
            ("NODE_EXTRA_CA_CERTS", file(AUTHORITY)),
        ]);
        command.envs(TRUST_LISTS.map(|name| (name, file(TRUSTED))));

        let proxy = format!("http://127.0.0.1:{}", self.ports[Expected::Web as usize]);
        command.envs(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].map(|name| (name, &proxy)));
        let direct = alone.iter().map(|host| host.trim_start_matches('*')).chain(["127.0.0.1", "localhost", "0.0.0.0"]);
        let direct = Vec::from_iter(direct).join(",");
        command.envs(["NO_PROXY", "no_proxy"].map(|name| (name, &direct)));

        // NODE_OPTIONS is quoted as a JSON string is.
        prepend(command, "NODE_OPTIONS", &format!("--require {}", serde_json::json!(file(NODE_HOOK))), ' ');
        prepend(command, "PYTHONPATH", &self.folder.to_string_lossy(), ':');
        if let Ok(library) = runtime::library() {
            prepend(command, "LD_PRELOAD", library, ':');
        }
    }
}

fn prepend(command: &mut Command, name: &str, item: &str, separator: char) {
    let given = command.as_std().get_envs().find(|(other, _)| *other == name).and_then(|(_, value)| value);
    let list = match given.map(|list| list.to_string_lossy()).filter(|list| !list.is_empty()) {
        Some(list) if list.contains(item) => return,
        Some(list) => format!("{item}{separator}{list}"),
        None => item.to_owned(),
    };
    command.env(name, list);
}
