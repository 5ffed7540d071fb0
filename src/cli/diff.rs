//! `killpoint diff`.

use std::path::PathBuf;

use anyhow::Result;
use indexmap::IndexMap;

use super::MOST_LISTED;
use crate::check::history::Event;
use crate::run::reproduce::compare::{Comparison, Reworded, TrialDifference, compare};
use crate::run::reproduce::{Saved, Side};
use crate::support::console::{self, BAD, STRONG, paint, say};
use crate::support::exit::Exit;
use crate::support::text::{self, line};

#[derive(clap::Args)]
#[command(after_help = "Exits 1 if any trial differs. Other versions alone are listed, and exit 0.\n\n\
Example:\n  killpoint diff before-upgrade after-upgrade")]
pub struct Args {
    /// An --out folder, a report.json, a baseline.json, a pack or a published table
    old: PathBuf,
    /// Likewise
    new: PathBuf,
    /// Print the differences as JSON
    #[arg(long)]
    json: bool,
}

pub fn main(args: Args) -> Result<Exit> {
    let (old, new) = (Saved::open(&args.old)?, Saved::open(&args.new)?);
    let comparison = compare(&Side::read(&old)?, &Side::read(&new)?)?;
    if args.json {
        console::json(&comparison);
    } else {
        print(&comparison);
        print_reworded(&comparison.reworded);
        say(format!("{} the same, {} different.", text::count(comparison.same, "trial"), comparison.trials.len()));
    }
    Ok(if comparison.trials.is_empty() { Exit::Passed } else { Exit::Failed })
}

pub fn print(Comparison { setting, trials, .. }: &Comparison) {
    if !setting.is_empty() {
        say(paint(STRONG, "The two runs differ in what they ran on:"));
        setting.iter().for_each(|change| say(format!("  changed {}", line(&change.to_string()))));
        say("");
    }
    trials.iter().take(MOST_LISTED).for_each(print_trial);
    if trials.len() > MOST_LISTED {
        say(format!("… and {} more\n", trials.len() - MOST_LISTED));
    }
}

/// One change in an SDK shows in many trials, so each is told once.
fn print_reworded(reworded: &[Reworded]) {
    let mut changes = IndexMap::<_, Vec<&Reworded>>::new();
    reworded.iter().for_each(|it| changes.entry((&it.first.old, &it.first.new)).or_default().push(it));
    for ((old, new), trials) in changes.iter().take(MOST_LISTED) {
        let more = if trials.len() > 1 { format!(" and {} more", trials.len() - 1) } else { String::new() };
        say(format!("same result, other content: {}{more}", paint(STRONG, line(&trials[0].id.to_string()))));
        say(format!("  {}", trials[0].first.place));
        for (side, said) in [("old", old), ("new", new)] {
            say(format!("    {side}: {}", line(&text::clip(said.as_deref().unwrap_or("nothing more"), 400))));
        }
        say("");
    }
    if changes.len() > MOST_LISTED {
        say(format!("… and {} more\n", changes.len() - MOST_LISTED));
    }
}

fn print_trial(TrialDifference { id, change, fields, parting }: &TrialDifference) {
    say(format!("{}: {}", paint(BAD, text::name(change)), paint(STRONG, line(&id.to_string()))));
    fields.iter().for_each(|field| say(format!("  {}", line(&field.to_string()))));
    if let Some(parting) = parting {
        let told = |event: &Event| format!("event {}, {}: {}", event.seq, event.actor(), line(&event.describe()));
        say("  the histories part at");
        for (side, event) in [("old", &parting.old), ("new", &parting.new)] {
            say(format!("    {side}: {}", event.as_ref().map_or_else(|| "no such event".to_owned(), told)));
        }
    }
    say("");
}
