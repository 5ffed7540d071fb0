//! One entry of `leave_alone`: something outside the sandbox that the app really reaches.

use std::net::IpAddr;
use std::path::PathBuf;

use serde::Deserialize;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Opening {
    /// A name in lower case, `*.` and the end of names, or an address. This machine is always `localhost`.
    Host { host: String, port: Option<u16> },
    /// A Unix socket, or a folder of them. An abstract one begins with `@`.
    Socket(PathBuf),
}

pub const THIS_MACHINE: &str = "localhost";

impl TryFrom<String> for Opening {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.starts_with(['/', '@']) {
            return Ok(Self::Socket(text.into()));
        }
        let wrong = || {
            format!(
                "`{text}` is not a host or a socket: write `db.example.test`, `*.example.test`, `localhost:5432` or \
                 a socket's whole path, with no scheme. A `*` can only be the first label"
            )
        };
        let (host, port) = match text.rsplit_once(':').filter(|_| text.parse::<IpAddr>().is_err()) {
            Some((host, port)) => (host, Some(port.parse().map_err(|_| wrong())?)),
            None => (&*text, None),
        };
        let name = host.strip_prefix("*.").unwrap_or(host);
        let host = match host.trim_matches(['[', ']']).parse() {
            Ok(address) => host_of(address),
            Err(_) if !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) => {
                host.to_ascii_lowercase()
            }
            Err(_) => return Err(wrong()),
        };
        Ok(Self::Host { host, port })
    }
}

/// An address as an opening names it.
pub fn host_of(address: IpAddr) -> String {
    let address = address.to_canonical();
    if address.is_loopback() || address.is_unspecified() { THIS_MACHINE.to_owned() } else { address.to_string() }
}

impl Opening {
    /// Without a port, whether it opens any port of that host.
    pub fn opens(&self, name: &str, asked: Option<u16>) -> bool {
        let Self::Host { host, port } = self else { return false };
        let fits = host.strip_prefix('*').map_or(host == name, |tail| name.ends_with(tail));
        fits && port.zip(asked).is_none_or(|(port, asked)| port == asked)
    }

    pub fn host(&self) -> Option<&str> {
        if let Self::Host { host, .. } = self { Some(host) } else { None }
    }

    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub(super) fn socket(&self) -> Option<&PathBuf> {
        if let Self::Socket(path) = self { Some(path) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_opening_is_as_narrow_as_it_was_written() {
        let opens = |text: &str, name, port| Opening::try_from(text.to_owned()).unwrap().opens(name, Some(port));
        assert!(opens("DB.example.test", "db.example.test", 1) && opens("*.example.test", "a.b.example.test", 1));
        assert!(!opens("*.example.test", "example.test", 1) && !opens("*.example.test", "badexample.test", 1));
        assert!(opens("127.0.0.1:5432", "localhost", 5432) && opens("[::1]:5432", "localhost", 5432));
        assert!(opens("::1", "localhost", 1) && !opens("localhost:5432", "localhost", 6379));
        for bad in ["", "*", "db.*.test", "https://db.test", "db.test:port", "run/db.sock"] {
            assert!(Opening::try_from(bad.to_owned()).is_err(), "{bad}");
        }
    }
}
