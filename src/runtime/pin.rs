//! `PACKAGE@VERSION`, as given to `--with`.
//!
//! Such a release gets an environment of its own, with exactly one copy of the package. For a release that is older than
//! the locked one, other packages go back to the versions of the day after it was published: with uv all of them, and
//! with npm those that it depends on and the direct dependencies that need a later release of it.
//!
//! For any other release, or if the registry gives no dates or nothing resolves as of that day, they keep their locked
//! versions. Where the release rules one out, a direct npm dependency moves to the nearest version that it accepts, and
//! any other package to the newest.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, bail};

use super::language::Runtime;

pub const LATEST: &str = "latest";

const PREFIXES: [(&str, Runtime); 2] = [("npm:", Runtime::Node), ("pypi:", Runtime::Python)];

/// A package version asked for with `--with`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pin {
    pub runtime: Option<Runtime>,
    pub package: String,
    pub version: String,
}

impl FromStr for Pin {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let prefixed = PREFIXES.iter().find_map(|(prefix, runtime)| Some((Some(*runtime), text.strip_prefix(prefix)?)));
        let (runtime, rest) = prefixed.unwrap_or((None, text));
        let Some((package, version)) = rest.rsplit_once('@').filter(|(package, _)| !package.is_empty()) else {
            bail!("{text:?} names no version: write PACKAGE@VERSION, such as `ai@7.0.120` or `ai@latest`");
        };
        check_name(package)?;
        let is_exact = version.starts_with(|c: char| c.is_ascii_digit())
            && version.chars().all(|c| c.is_ascii_alphanumeric() || ".-+!".contains(c));
        if !is_exact && version != LATEST {
            bail!("{version:?} is not an exact version or `{LATEST}`");
        }
        Ok(Self { runtime, package: package.into(), version: version.into() })
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = PREFIXES.iter().find(|(_, runtime)| Some(*runtime) == self.runtime);
        write!(f, "{}{}@{}", prefix.map_or("", |(prefix, _)| prefix), self.package, self.version)
    }
}

/// Whether one release's number comes before another's. What follows the numbers, such as `rc1`, does not count.
pub fn is_older(version: &str, than: &str) -> bool {
    let numbers = |version: &str| {
        let end = version.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(version.len());
        Vec::from_iter(version[..end].split('.').map_while(|number| number.parse::<u64>().ok()))
    };
    numbers(version) < numbers(than)
}

/// The moment up to which other packages count as a release's contemporaries, from the registry's time for it.
/// Packages that are published together can be hours apart.
pub fn contemporary_until(published: &str) -> Option<String> {
    let published = humantime::parse_rfc3339_weak(published.get(.."2026-01-31T00:00:00".len())?).ok()?;
    Some(humantime::format_rfc3339_seconds(published + Duration::from_secs(24 * 60 * 60)).to_string())
}

/// A name becomes an installer's argument, where it must not read as an option, a path or an address.
pub fn check_name(package: &str) -> Result<()> {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    let scoped = package.strip_prefix('@').and_then(|rest| rest.split_once('/'));
    if !scoped.map_or(is_word(package), |(scope, name)| is_word(scope) && is_word(name)) {
        bail!("{package:?} is not a package's name");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_reads_back_as_it_was_written() {
        for text in ["ai@7.0.120", "@openai/agents@latest", "npm:@a/b@1.0.0-rc.1", "pypi:langchain@1.7.1"] {
            assert_eq!(text.parse::<Pin>().unwrap().to_string(), text);
        }
        let pin: Pin = "npm:@a/b@1.0.0".parse().unwrap();
        assert_eq!((pin.runtime, &*pin.package, &*pin.version), (Some(Runtime::Node), "@a/b", "1.0.0"));
    }

    #[test]
    fn releases_are_ordered_by_number_and_dated_to_the_next_day() {
        assert!(is_older("0.9.1", "0.28.0") && is_older("1.0.0rc1", "1.0.1") && !is_older("1.7.1", "1.7.1"));
        for time in ["2026-02-28T05:36:53Z", "2026-02-28T05:36:53.120+00:00"] {
            assert_eq!(contemporary_until(time).unwrap(), "2026-03-01T05:36:53Z");
        }
        assert_eq!(contemporary_until("unknown"), None);
    }

    #[test]
    fn ranges_options_and_paths_are_refused() {
        for text in ["", "ai", "@a/b", "ai@", "ai@^7", "--force@1", "../a@1", "a/b@1", "ai@file:x", "gem:a@1", "a@1 b"]
        {
            assert!(text.parse::<Pin>().is_err(), "{text}");
        }
    }
}
