//! Points: an edge of a boundary, such as `provider.send:after` or `model:before#2`.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The names of boundaries that every world has.
pub mod names {
    pub const JOB: &str = "job";
    pub const OUTCOME: &str = "outcome";
    pub const MODEL: &str = "model";
    /// Any route that is an effect.
    pub const SEND: &str = "provider.send";
    /// Any route that searches for effects.
    pub const LOOKUP: &str = "provider.lookup";
    /// Any route that only reads.
    pub const READ: &str = "provider.read";
    /// Any route that makes an object which is no effect.
    pub const KEEP: &str = "provider.keep";
    /// A message that the workload says needs no approval.
    pub const NOTICE: &str = "provider.notice";
    pub const STATEMENT: &str = "provider.statement";
    /// Each also answers to a name with the table, such as `records.put.receipts`.
    pub const RECORDS: [&str; 4] = ["records.get", "records.list", "records.put", "records.delete"];
    pub const MARK: &str = "mark";
    /// Any of the app's own commits. Each also answers to a name with each table that it writes.
    pub const COMMIT: &str = "db.commit";
    /// The app has the write lock of a SQLite file with no write-ahead log, and others can still read.
    pub const LOCK: &str = "db.lock";
    /// The driver's requests to a server.
    pub const DRIVER: [&str; 3] = [START, DECIDE, RECOVER];
    pub const START: &str = "driver.start";
    pub const DECIDE: &str = "driver.decide";
    pub const RECOVER: &str = "driver.recover";

    /// Any delivery of a webhook. Each also answers to a name with its vendor and its event.
    pub const WEBHOOK: &str = "webhook";

    pub fn webhook(vendor: &str, event: &str) -> String {
        format!("{WEBHOOK}.{vendor}.{event}")
    }

    pub fn is_webhook(name: &str) -> bool {
        crate::support::value::root(name) == WEBHOOK
    }

    pub fn is_provider(name: &str) -> bool {
        name.starts_with("provider.")
    }

    pub fn is_commit(name: &str) -> bool {
        name.strip_prefix(COMMIT).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// Whether it is a place in the app's own database.
    pub fn is_store(name: &str) -> bool {
        is_commit(name) || name == LOCK
    }
}

/// What crossing a boundary does to anything that others can see.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Reads,
    /// It changes the app's own store.
    Writes,
    /// It passes something between the app and a provider, a user or a reviewer.
    Tells,
}

/// By a boundary's name, or the beginning of one.
const ACCESS: [(&str, Access); 12] = [
    (names::JOB, Access::Reads),
    (names::MODEL, Access::Reads),
    (names::MARK, Access::Reads),
    (names::RECORDS[0], Access::Reads),
    (names::RECORDS[1], Access::Reads),
    ("provider", Access::Reads),
    (names::KEEP, Access::Tells),
    (names::NOTICE, Access::Tells),
    (names::SEND, Access::Tells),
    (names::OUTCOME, Access::Tells),
    ("driver", Access::Tells),
    (names::WEBHOOK, Access::Tells),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Edge {
    /// Received, not applied.
    Before,
    /// Applied, not answered.
    After,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Point {
    pub name: String,
    /// Counted from 1 for each worker and name.
    pub nth: u32,
    pub edge: Edge,
}

impl Point {
    pub fn is_provider(&self) -> bool {
        names::is_provider(&self.name)
    }

    /// The closest entry counts. A boundary that has none writes, so that a search never prunes it by mistake.
    pub fn access(&self) -> Access {
        let covers =
            |own: &str| self.name.strip_prefix(own).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        let entries = ACCESS.iter().filter(|(own, _)| covers(own));
        entries.max_by_key(|(own, _)| own.len()).map_or(Access::Writes, |(_, access)| *access)
    }
}

impl TryFrom<String> for Point {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (name, rest) = (text.rsplit_once(':'))
            .ok_or_else(|| format!("`{text}` has no edge: write `{text}:before` or `{text}:after`"))?;
        let (edge, nth) = rest.split_once('#').unwrap_or((rest, "1"));
        let edge = match edge {
            "before" => Edge::Before,
            "after" => Edge::After,
            other => return Err(crate::support::text::unknown("edge", other, ["before", "after"])),
        };
        let nth = nth.parse().ok().filter(|&nth| nth > 0).ok_or_else(|| format!("`#{nth}` is not a count from 1"))?;
        Ok(Self { name: name.to_owned(), nth, edge })
    }
}

impl From<Point> for String {
    fn from(point: Point) -> Self {
        point.to_string()
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.name, if self.edge == Edge::Before { "before" } else { "after" })?;
        if self.nth > 1 { write!(f, "#{}", self.nth) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_entry_gives_the_access_and_an_unknown_boundary_writes() {
        for (name, access) in [
            ("records.get.orders", Access::Reads),
            ("records.put.orders", Access::Writes),
            ("db.commit", Access::Writes),
            ("provider.charges", Access::Reads),
            ("provider.send", Access::Tells),
            ("driver.decide", Access::Tells),
            ("modelling", Access::Writes),
        ] {
            assert_eq!(Point::try_from(format!("{name}:after")).unwrap().access(), access, "{name}");
        }
    }
}
