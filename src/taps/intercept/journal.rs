//! Where a worker's connections were meant to go, in a file to which the sandbox or a hook appends lines.
//! It names hosts in messages and certificates. No request's meaning depends on it.
//!
//! | Line | Means |
//! |---|---|
//! | `name ADDRESS HOST` | A hook answered a look-up with this stand-in address |
//! | `dial HOST PORT` | A connection to this name or address was redirected |

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::Result;
use tempfile::NamedTempFile;

use crate::sandbox::process::Scratch;
use crate::support::limits;

pub struct Journal(tempfile::TempPath);

impl Journal {
    pub fn new() -> Result<Self> {
        Scratch::named_file("journal-", b"").map(NamedTempFile::into_temp_path).map(Self)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn dial(&self, host: &str, port: u16) {
        // A failure only loses some words of a message.
        let line = format!("dial {host} {port}\n");
        let _ = File::options().append(true).open(&self.0).and_then(|mut file| file.write_all(line.as_bytes()));
    }

    /// The host and port of the last connection to a port that `fits`.
    pub fn last_dial(&self, fits: impl Fn(u16) -> bool) -> Option<(String, u16)> {
        let mut bytes = Vec::new();
        File::open(&self.0).and_then(|file| file.take(limits::LOG as u64).read_to_end(&mut bytes)).ok()?;
        let text = String::from_utf8_lossy(&bytes).to_ascii_lowercase();
        let entries = |kind| text.lines().filter_map(move |line| line.strip_prefix::<&str>(kind)?.split_once(' '));
        let (place, port) = entries("dial ")
            .filter_map(|(place, port)| Some((place, port.parse().ok()?)))
            .rfind(|dial| fits(dial.1))?;
        let named = entries("name ").rfind(|(address, _)| *address == place);
        Some((named.map_or(place, |(_, host)| host).to_owned(), port))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_address_is_named() {
        let journal = Journal::new().unwrap();
        std::fs::write(journal.path(), "name 192.0.2.7 db.test\ndial 192.0.2.7 5432\n").unwrap();
        journal.dial("a.test", 443);
        assert_eq!(journal.last_dial(|port| port != 443), Some(("db.test".to_owned(), 5432)));
        assert_eq!(journal.last_dial(|_| true), Some(("a.test".to_owned(), 443)));
    }
}
