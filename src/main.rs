//! Killpoint: a fault-injection trial harness for AI agents. docs/design.md has the module map.

mod limits;
mod place;
mod process;
mod runtime;

fn main() {}
