//! Which hosts and ports are treated how: the built-in data, and what a manifest adds.

use anyhow::Result;
use serde::Deserialize;

use crate::sandbox::Opening;
use crate::spec::scenario::Host;
use crate::support::place::Place;
use crate::support::source::Source;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    pub ignore_hosts: Vec<Host>,
    pub(super) prompt_paths: Vec<String>,
    /// Hosts that the app really reaches.
    #[serde(skip)]
    pub leave_alone: Vec<Opening>,
    /// Hosts that a route answers for. These are never ignored.
    #[serde(skip)]
    pub served: Vec<Host>,
    /// Killpoint's own workers name no host but the world's, so they are spared the time that the hooks take.
    #[serde(skip)]
    pub is_for_built_in: bool,
    pub(super) credential_fields: Vec<String>,
    pub(super) credential_parameters: Vec<String>,
    pub(super) credential_headers: Vec<String>,
    pub(super) ports: Ports,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Ports {
    pub web: Vec<u16>,
    pub smtp: Vec<u16>,
    pub smtps: Vec<u16>,
    pub loopback: Vec<u16>,
}

/// What a client is expected to speak, from the port that it dialled.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Expected {
    Web,
    Smtp,
    Smtps,
    /// As `Web`, except that silence means that the client waits for a server of another kind.
    Unknown,
}

impl Expected {
    pub const ALL: [Self; 4] = [Self::Web, Self::Smtp, Self::Smtps, Self::Unknown];
}

impl Rules {
    pub fn built_in() -> Result<Self> {
        Source::read(&Place::embedded("workers/intercept/rules.toml"))?.parse()
    }

    pub(super) fn ignores(&self, host: &str) -> bool {
        self.lists(host) && !self.serves(host)
    }

    pub(super) fn lists(&self, host: &str) -> bool {
        self.ignore_hosts.iter().any(|pattern| pattern.matches(host))
    }

    pub(super) fn serves(&self, host: &str) -> bool {
        self.served.iter().any(|pattern| pattern.matches(host))
    }
}

impl Ports {
    pub fn known(&self) -> impl Iterator<Item = (u16, Expected)> {
        let kinds = [(&self.web, Expected::Web), (&self.smtp, Expected::Smtp), (&self.smtps, Expected::Smtps)];
        kinds.into_iter().flat_map(|(ports, expected)| ports.iter().map(move |&port| (port, expected)))
    }

    pub fn expected(&self, port: u16) -> Expected {
        self.known().find(|(known, _)| *known == port).map_or(Expected::Unknown, |(_, expected)| expected)
    }
}
