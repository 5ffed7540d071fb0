//! What the tests of `explore` share.

use std::ops::Deref;

use serde_json::Value;

use crate::common::{Ran, Scratch, repo, tool};

/// A scratch folder that has the seeded worker as `./seeded`.
pub struct Explorer(Scratch);

impl Explorer {
    pub fn new() -> Self {
        let here = Scratch::new();
        let file = |name| std::fs::read_to_string(repo("tests/fixtures/explore").join(name)).unwrap();
        // The interpreter itself, since a version manager's shim takes ten times as long to start.
        let python = tool("python").join("python3");
        here.write("seeded/adapter.toml", file("adapter.toml").replace("python3", python.to_str().unwrap()));
        here.write("seeded/worker.py", file("worker.py"));
        Self(here)
    }

    /// Searches from `approve` alone.
    pub fn explore(&self, spec: &str, options: &str) -> Ran {
        self.sh(&format!("explore --scenario approve --adapter {spec} {options}"))
    }

    /// The coverage of the first search.
    pub fn search(&self) -> Value {
        self.report("killpoint-out")["coverage"]["searches"][0].clone()
    }
}

impl Deref for Explorer {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.0
    }
}

pub fn findings(search: &Value) -> &[Value] {
    search["findings"].as_array().unwrap()
}
