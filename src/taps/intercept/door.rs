//! Where the connections of one worker, or of the hooks, come in.

use std::sync::Arc;

use super::journal::Journal;
use super::rules::{Expected, Rules};
use crate::sandbox::{Cell, Outlet, Sandbox, THIS_MACHINE};

pub struct Door {
    pub(super) journal: Arc<Journal>,
    pub(super) rules: Arc<Rules>,
    pub(super) sandbox: Arc<Sandbox>,
    /// The port of the world's own address.
    pub(super) world: u16,
    pub(super) ports: [u16; Expected::ALL.len()],
}

impl Door {
    /// The part of the sandbox whose connections lead here.
    pub fn cell(self: &Arc<Self>) -> Cell {
        Cell::new(&self.sandbox, Some(self.clone()))
    }
}

impl Outlet for Door {
    fn door(&self, host: &str, port: u16, is_own: bool) -> Option<u16> {
        // So that a client with the world's address and a key of its own is known too.
        if host == THIS_MACHINE && port == self.world {
            return Some(self.ports[Expected::Web as usize]);
        }
        if host == THIS_MACHINE && (is_own || !self.rules.ports.loopback.contains(&port)) {
            return None;
        }
        self.journal.dial(host, port);
        Some(self.ports[self.rules.ports.expected(port) as usize])
    }

    fn ignores(&self, host: &str) -> bool {
        self.rules.ignores(host)
    }
}
