//! Killpoint: a fault-injection trial harness for AI agents. docs/design.md has the module map.

mod activity;
mod adapter;
mod boundary;
mod check;
mod cli;
mod client;
mod clock;
mod commit;
mod console;
mod driver;
mod exit;
mod explore;
#[cfg(test)]
mod fuzz;
mod gate;
mod history;
mod intercept;
mod limits;
mod live;
mod place;
mod process;
mod protocol;
mod record;
mod reference;
mod report;
mod reproduce;
mod run;
mod runtime;
mod scenario;
mod service;
mod shapes;
mod source;
mod span;
mod stats;
mod text;
mod trial;
mod value;
mod wire;
mod world;

fn main() -> std::process::ExitCode {
    cli::main()
}
