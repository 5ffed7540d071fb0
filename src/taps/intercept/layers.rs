//! What a process is given through its environment: trust in the run's certificate authority, and, where the
//! sandbox cannot redirect a connection, a proxy and a hook for Node and for Python that do.
//!
//! | Variable of the hooks | Holds |
//! |---|---|
//! | `KILLPOINT_AUTHORITY` | The file with the authority's certificate |
//! | `KILLPOINT_REDIRECT` | `PORT=DOOR` for connections to other machines, with commas between. `*` is any port |
//! | `KILLPOINT_REDIRECT_LOOPBACK` | The same for connections to this machine |
//! | `KILLPOINT_REDIRECT_EXCEPT` | The hosts to leave alone |
//! | `KILLPOINT_REDIRECT_JOURNAL` | The file to which a hook reports |

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use tokio::process::Command;

use super::authority::Authority;
use super::door::Door;
use super::rules::Expected;
use crate::runtime;
use crate::sandbox::process::{Scratch, Start, variable};
use crate::sandbox::{Opening, THIS_MACHINE};
use crate::support::place::Place;

const AUTHORITY: &str = "authority.pem";
/// The authority, and the machine's own.
const WITH_ROOTS: &str = "with-roots.pem";
const NODE_HOOK: &str = "hook.cjs";
const HOOKS: [&str; 7] = [
    NODE_HOOK,
    "compiled.cjs",
    "redirect.cjs",
    "timers.cjs",
    "sitecustomize.py",
    "killpoint_redirect.py",
    "killpoint_timers.py",
];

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

/// The certificates that an app trusts. It lies beside the hooks, and all are written once in a run.
pub fn trusted(leave_alone: &[Opening]) -> Result<PathBuf> {
    static WRITTEN: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    let (mut written, folder) = (WRITTEN.lock().unwrap(), Scratch::root()?.join("hooks"));
    let file = folder.join(if leave_alone.is_empty() { AUTHORITY } else { WITH_ROOTS });
    if written.contains(&file) {
        return Ok(file);
    }
    let mut write = || {
        let mut pem = Authority::of_this_run()?.pem();
        if written.is_empty() {
            std::fs::create_dir_all(&folder)?;
            for hook in HOOKS {
                std::fs::write(folder.join(hook), Place::embedded("workers/intercept").join(hook).read()?)?;
            }
            std::fs::write(folder.join(AUTHORITY), &pem)?;
            written.push(folder.join(AUTHORITY));
        }
        if !written.contains(&file) {
            for root in rustls_native_certs::load_native_certs().certs {
                pem += &pem::encode(&pem::Pem::new("CERTIFICATE", root.to_vec()));
            }
            std::fs::write(&file, pem)?;
            written.push(file.clone());
        }
        anyhow::Ok(())
    };
    write().context("cannot write the files of interception").map(|()| file)
}

impl Door {
    /// Call it once the command has its other variables: those that hold lists are added to.
    pub fn confine(self: &Arc<Self>, mut command: Command) -> Result<Start> {
        if !self.rules.is_for_built_in {
            self.add_layers(&mut command)?;
        }
        Ok(self.cell().confine(command))
    }

    fn add_layers(&self, command: &mut Command) -> Result<()> {
        let trusted = trusted(&self.rules.leave_alone)?;
        let file = |name: &str| trusted.with_file_name(name).to_string_lossy().into_owned();
        let mut variables = Vec::from_iter(TRUST_LISTS.map(|name| (name, trusted.to_string_lossy().into_owned())));
        variables.extend(["KILLPOINT_AUTHORITY", "NODE_EXTRA_CA_CERTS"].map(|name| (name, file(AUTHORITY))));
        variables.extend((!self.sandbox.redirects()).then(|| self.redirection()).into_iter().flatten());
        for (name, value) in variables {
            runtime::hand_down(command.env(name, &value), name, &value);
        }
        // NODE_OPTIONS is quoted as a JSON string is.
        prepend(command, "NODE_OPTIONS", &format!("--require {}", serde_json::json!(file(NODE_HOOK))), ' ');
        prepend(command, "PYTHONPATH", file("").trim_end_matches('/'), ':');
        Ok(())
    }

    fn redirection(&self) -> Vec<(&'static str, String)> {
        let (ports, openings) = (&self.rules.ports, &self.rules.leave_alone);
        let rule = |port: u16, expected| format!("{port}={}", self.ports[expected as usize]);
        let mut remote = Vec::from_iter(ports.known().map(|(port, expected)| rule(port, expected)));
        remote.push(format!("*={}", self.ports[Expected::Unknown as usize]));
        let is_taken = |port: &&u16| !openings.iter().any(|opening| opening.opens(THIS_MACHINE, Some(**port)));
        let loopback = ports.loopback.iter().filter(is_taken).map(|&port| rule(port, ports.expected(port)));
        let loopback = Vec::from_iter(loopback.chain([rule(self.world, Expected::Web)]));
        // A server may look up the machine's name to listen there.
        let machine = rustix::system::uname().nodename().to_string_lossy().to_ascii_lowercase();
        let alone = openings.iter().filter_map(Opening::host).chain([&*machine]);
        let alone = Vec::from_iter(alone.filter(|host| !["", THIS_MACHINE].contains(host)));
        let direct = alone.iter().map(|host| host.trim_start_matches('*')).chain(["127.0.0.1", "localhost", "0.0.0.0"]);
        let (direct, proxy) =
            (Vec::from_iter(direct), format!("http://127.0.0.1:{}", self.ports[Expected::Web as usize]));
        let mut variables = vec![
            ("KILLPOINT_REDIRECT", remote.join(",")),
            ("KILLPOINT_REDIRECT_LOOPBACK", loopback.join(",")),
            ("KILLPOINT_REDIRECT_EXCEPT", alone.join(",")),
            ("KILLPOINT_REDIRECT_JOURNAL", self.journal.path().to_string_lossy().into_owned()),
        ];
        variables.extend(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].map(|name| (name, proxy.clone())));
        variables.extend(["NO_PROXY", "no_proxy"].map(|name| (name, direct.join(","))));
        variables
    }
}

fn prepend(command: &mut Command, name: &str, item: &str, separator: char) {
    runtime::hand_down(command, name, item);
    let list = match variable(command, name).map(|list| list.to_string_lossy()) {
        Some(list) if list.contains(item) => return,
        Some(list) => format!("{item}{separator}{list}"),
        None => item.to_owned(),
    };
    command.env(name, list);
}
