//! Killpoint: a fault-injection trial harness for AI agents. docs/design.md has the module map.

mod adapter;
mod boundary;
mod check;
mod cli;
mod clock;
mod commit;
mod driver;
mod explore;
#[cfg(test)]
mod fuzz;
mod gate;
mod history;
mod intercept;
mod live;
mod process;
mod protocol;
mod record;
mod reference;
mod report;
mod reproduce;
mod run;
mod runtime;
mod sandbox;
mod scenario;
mod service;
mod shapes;
mod stats;
mod support;
mod trial;
mod wire;
mod world;

fn main() -> std::process::ExitCode {
    cli::main()
}
