//! `killpoint show`.

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::report::read::Document;
use crate::report::{Identity, terminal};
use crate::spec::adapter::Adapter;
use crate::spec::scenario::Case;
use crate::support::console::{self, FAINT, paint, say};
use crate::support::exit::Exit;
use crate::support::text;

#[derive(clap::Args)]
#[command(after_help = "Of the trials that fit, the first that did not pass is shown, or else the first.\n\n\
Example:\n  killpoint show killpoint-out --scenario lost-reply")]
pub struct Args {
    /// An --out folder or its report.json
    report: PathBuf,
    /// Only trials of this adapter
    #[arg(long, value_name = "SPEC")]
    adapter: Option<String>,
    /// Only trials of this scenario; NAME[PARAM=VALUE] narrows it further
    #[arg(long, value_name = "NAME")]
    scenario: Option<String>,
    /// The repeat index, from 0
    #[arg(long, value_name = "N")]
    repeat: Option<u32>,
    /// Print the whole trial as JSON
    #[arg(long)]
    json: bool,
}

pub fn main(args: Args) -> Result<Exit> {
    let document = Document::open(&args.report)?;
    let header = document.header()?;
    let canonical = args.adapter.as_ref().and_then(|name| Adapter::load(name).ok()).map(|adapter| adapter.argument());
    let is_adapter = |name: &str, spec: &String| {
        spec == name
            || header.adapters.get(spec).is_some_and(|record| {
                record.argument == canonical.as_deref().unwrap_or(name) || record.argument == name
            })
    };
    if let Some(name) = args.adapter.as_ref().filter(|name| !header.adapters.keys().any(|spec| is_adapter(name, spec)))
    {
        bail!(text::unknown("adapter", name, header.adapters.keys()));
    }
    if let Some(name) = args.scenario.as_ref().filter(|name| !header.cases.values().any(|case| case.matches(name))) {
        bail!(text::unknown("scenario", name, header.cases.values().map(|case| Case::label(&case.name, &case.params))));
    }
    let fits = |id: &Identity| {
        args.adapter.as_ref().is_none_or(|name| is_adapter(name, &id.adapter))
            && args.scenario.as_ref().is_none_or(|name| Case::selects(name, &id.suite, &id.scenario, &id.params))
            && args.repeat.is_none_or(|repeat| repeat == id.repeat)
    };
    let mut fitting = Vec::new();
    for (index, brief) in document.briefs().enumerate() {
        let brief = brief?;
        fitting.extend(fits(&brief.id).then_some((brief.verdict.rank(), index)));
    }
    let Some(&(_, index)) = fitting.iter().min() else { bail!("the report holds no such trial") };
    let trial = &document.whole_trial(&header, index)?;
    if args.json {
        console::json(trial);
        return Ok(Exit::Passed);
    }
    terminal::timeline(&header, trial);
    if fitting.len() > 1 {
        say(paint(FAINT, format!("\nOne of {} trials: choose another with --adapter and --scenario.", fitting.len())));
    }
    Ok(Exit::Passed)
}
