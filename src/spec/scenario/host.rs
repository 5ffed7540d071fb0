//! A host's name, or a pattern of names.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// In lower case. A `*` stands for any run of characters, as in `email.*.amazonaws.com`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Host(String);

impl TryFrom<String> for Host {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let fits = |c: char| c.is_ascii_alphanumeric() || "-_.*".contains(c);
        if text.is_empty() || !text.chars().all(fits) || text.matches('*').count() > 1 {
            return Err(format!(
                "`{text}` is not a host: write a name such as `api.example.test` or `*.example.test`, \
                 with no scheme, port or path, and at most one `*`"
            ));
        }
        Ok(Self(text.to_ascii_lowercase()))
    }
}

impl Host {
    /// `name` is in lower case and has no port.
    pub fn matches(&self, name: &str) -> bool {
        match self.0.split_once('*') {
            Some((head, tail)) => name.strip_prefix(head).is_some_and(|rest| rest.ends_with(tail)),
            None => self.0 == name,
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_run_of_characters() {
        let matches = |pattern: &str, name| Host::try_from(pattern.to_owned()).unwrap().matches(name);
        assert!(matches("API.example.test", "api.example.test"));
        assert!(matches("email.*.example.test", "email.eu-west-1.example.test"));
        assert!(!matches("*.example.test", "example.test"));
        assert!(!matches("a.*.test", "a.test"));
        assert!(Host::try_from("https://example.test".to_owned()).is_err());
    }
}
