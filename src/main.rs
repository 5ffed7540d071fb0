//! Killpoint: a fault-injection trial harness for AI agents. docs/design.md has the module map.

mod check;
mod cli;
#[cfg(test)]
mod fuzz;
mod lab;
mod record;
mod report;
mod run;
mod runtime;
mod sandbox;
mod spec;
mod support;
mod taps;
mod trial;
mod world;

fn main() -> std::process::ExitCode {
    cli::main()
}
