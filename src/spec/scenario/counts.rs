//! How the `#N` of a point is counted.

use std::collections::HashMap;

use super::StepKind;

/// One worker's requests, by name. Events count them over its whole life.
#[derive(Default)]
pub struct Counts {
    all: HashMap<String, u32>,
    /// Those that the faults of the present step do not count.
    earlier: HashMap<String, u32>,
}

impl Counts {
    /// A server that is kept alive for a `resume` stands in for a fresh one, whose requests would count from one.
    pub fn begin_step(&mut self, kind: StepKind) {
        self.earlier = if kind == StepKind::Resume { self.all.clone() } else { HashMap::new() };
    }

    /// Counts a request, and gives its number.
    pub fn add(&mut self, name: &str) -> u32 {
        *self.all.entry(name.to_owned()).and_modify(|count| *count += 1).or_insert(1)
    }

    /// The number that the next request would get.
    pub fn next(&self, name: &str) -> u32 {
        self.all.get(name).map_or(1, |count| count + 1)
    }

    /// Counts up to a request that an event names.
    pub fn reach(&mut self, name: &str, nth: u32) {
        self.all.entry(name.to_owned()).and_modify(|count| *count = nth.max(*count)).or_insert(nth);
    }

    /// What must be added to the number in a fault of this step to give that of an event.
    pub fn earlier(&self, name: &str) -> u32 {
        self.earlier.get(name).copied().unwrap_or(0)
    }

    pub fn has(&self, name: &str) -> bool {
        self.all.contains_key(name)
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }
}
