//! `killpoint schema`. The copies in schemas/ are its output.

use anyhow::Result;
use schemars::schema_for;

use crate::spec::adapter;
use crate::spec::scenario;
use crate::support::console;
use crate::support::exit::Exit;
use crate::{report, run};

#[derive(clap::Args)]
pub struct Args {
    format: Format,
}

#[derive(Clone, clap::ValueEnum)]
enum Format {
    Scenario,
    Workload,
    Provider,
    Adapter,
    Project,
    Report,
}

pub fn main(args: Args) -> Result<Exit> {
    console::json(&match args.format {
        Format::Scenario => scenario::schema(),
        Format::Workload => schema_for!(scenario::Workload),
        Format::Provider => schema_for!(scenario::ProviderFile),
        Format::Adapter => schema_for!(adapter::Manifest),
        Format::Project => schema_for!(run::Project),
        Format::Report => schema_for!(report::Report),
    });
    Ok(Exit::Passed)
}
