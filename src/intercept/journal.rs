//! What the layers inside an app's processes say of themselves, in a file to which they append lines.
//! It names hosts and missing layers in messages. No request's meaning depends on it.
//!
//! | Line | Means |
//! |---|---|
//! | `hook node`, `hook python` | That hook has loaded |
//! | `library PROGRAM` | The preloaded library has loaded into this program |
//! | `name ADDRESS HOST` | A look-up was answered with this stand-in address |
//! | `dial HOST PORT` | A connection to this name or address was redirected |

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::support::limits;

pub struct Journal(String);

impl Journal {
    pub fn read(path: &Path) -> Self {
        let mut bytes = Vec::new();
        // An app that removed the file has only lost some words of a message.
        let _ = File::open(path).and_then(|file| file.take(limits::LOG as u64).read_to_end(&mut bytes));
        Self(String::from_utf8_lossy(&bytes).to_ascii_lowercase())
    }

    fn entries<'a>(&'a self, kind: &'a str) -> impl DoubleEndedIterator<Item = &'a str> {
        self.0.lines().filter_map(move |line| line.strip_prefix(kind)?.strip_prefix(' '))
    }

    /// The host and port of the last connection to a port that `fits`.
    pub fn last_dial(&self, fits: impl Fn(u16) -> bool) -> Option<(String, u16)> {
        let dials = self.entries("dial").filter_map(|dial| dial.split_once(' '));
        let (place, port) =
            dials.filter_map(|(place, port)| Some((place, port.parse().ok()?))).rfind(|dial| fits(dial.1))?;
        let named =
            self.entries("name").filter_map(|name| name.split_once(' ')).rfind(|(address, _)| *address == place);
        Some((named.map_or(place, |(_, host)| host).to_owned(), port))
    }

    pub fn has_hook(&self, language: &str) -> bool {
        self.entries("hook").any(|hook| hook == language)
    }

    /// The programs into which the library loaded.
    pub fn programs(&self) -> impl Iterator<Item = &str> {
        self.entries("library")
    }
}

/// A sentence for each layer that no process loaded although it was needed.
pub fn missing_layers(journals: &[Journal]) -> Vec<String> {
    let programs = Vec::from_iter(journals.iter().flat_map(Journal::programs));
    let hooked = |language| journals.iter().any(|journal| journal.has_hook(language));
    let mut missing = Vec::new();
    for (language, name, variable) in [("node", "Node", "NODE_OPTIONS"), ("python", "Python", "PYTHONPATH")] {
        if programs.iter().any(|program| program.starts_with(language)) && !hooked(language) {
            missing.push(format!(
                "the {name} hook did not load, so a client with its own list of certificates cannot connect: \
                 the app must keep what {variable} holds, and the interpreter must read it"
            ));
        }
    }
    if programs.is_empty() {
        let seen = if hooked("node") || hooked("python") {
            "the preloaded library did not load, so a native client that ignores HTTPS_PROXY"
        } else {
            "neither the preloaded library nor a hook loaded, so a client that ignores HTTPS_PROXY"
        };
        missing.push(format!("{seen} reaches its real host unseen"));
    }
    missing
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_address_is_named_and_a_missing_layer_is_told() {
        let journal = Journal("library python3\nname 192.0.2.7 db.test\ndial 192.0.2.7 5432\ndial a.test 443\n".into());
        assert_eq!(journal.last_dial(|port| port != 443), Some(("db.test".to_owned(), 5432)));
        assert!(matches!(&missing_layers(&[journal])[..], [one] if one.starts_with("the Python hook did not load")));
        assert!(missing_layers(&[Journal("library node\nhook node\n".into())]).is_empty());
        assert!(missing_layers(&[Journal("hook node\n".into())])[0].starts_with("the preloaded library did not"));
        assert!(missing_layers(&[Journal(String::new())])[0].starts_with("neither"));
    }
}
