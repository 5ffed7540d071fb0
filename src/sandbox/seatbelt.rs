//! macOS's sandbox. It can only refuse, so a connection reaches the world only through the layers of interception.

use std::fmt::Write;
use std::path::Path;

use tokio::process::Command;

use super::Sandbox;
use super::opening::{Opening, THIS_MACHINE};

/// Where macOS looks up names.
const RESOLVER: &str = "/private/var/run/mDNSResponder";

pub fn wrap(command: &Command, sandbox: &Sandbox) -> Command {
    let (given, mut wrapped) = (command.as_std(), Command::new("/usr/bin/sandbox-exec"));
    let ports = Vec::from_iter(sandbox.network.own().ports.iter().copied());
    wrapped.arg("-p").arg(profile(&sandbox.writable, &ports, &sandbox.leave_alone));
    wrapped.arg(given.get_program()).args(given.get_args());
    wrapped.env_clear().envs(given.get_envs().filter_map(|(name, value)| Some((name, value?))));
    wrapped.current_dir(given.get_current_dir().unwrap_or(Path::new("/")));
    wrapped
}

/// A later rule overrides an earlier one. A rule can name no host but this machine, so another host is opened only
/// if it has a port, and then that port is open on every host.
fn profile(writable: &[impl AsRef<Path>], ports: &[u16], leave_alone: &[Opening]) -> String {
    let quoted = |path: &Path| serde_json::Value::from(path.to_string_lossy());
    let mut profile = "(version 1) (allow default) (deny file-write* network-outbound)".to_owned();
    let mut allow = |rule: String| _ = write!(profile, "\n(allow {rule})");
    allow("file-write* (subpath \"/dev\")".to_owned());
    for folder in writable {
        allow(format!("file-write* network-outbound (subpath {})", quoted(folder.as_ref())));
    }
    ports.iter().for_each(|port| allow(format!("network-outbound (remote ip \"localhost:{port}\")")));
    for opening in leave_alone {
        allow(match opening {
            Opening::Socket(path) => {
                format!("network-outbound (subpath {})", quoted(&path.canonicalize().unwrap_or(path.clone())))
            }
            Opening::Host { host, port } if host == THIS_MACHINE => {
                let port = port.map_or("*".to_owned(), |port| port.to_string());
                format!("network-outbound (remote ip \"localhost:{port}\")")
            }
            Opening::Host { port: Some(port), .. } => {
                format!("network-outbound (remote ip \"*:{port}\") (literal \"{RESOLVER}\")")
            }
            Opening::Host { port: None, .. } => continue,
        });
    }
    profile
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_opens_only_what_is_named_and_a_path_stays_text() {
        let openings = ["db.test:5432", "wide.test"].map(|text| Opening::try_from(text.to_owned()).unwrap());
        let profile = profile(&["/a \") (allow default"], &[4000], &openings);
        let rules = Vec::from_iter(profile.lines().skip(2));
        assert_eq!(rules[0], r#"(allow file-write* network-outbound (subpath "/a \") (allow default"))"#);
        assert_eq!(rules[1], r#"(allow network-outbound (remote ip "localhost:4000"))"#);
        assert!(rules[2].contains("\"*:5432\"") && rules.len() == 3);
    }
}
