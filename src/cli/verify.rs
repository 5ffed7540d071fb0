//! `killpoint verify`.

use std::path::PathBuf;

use anyhow::Result;

use super::MOST_LISTED;
use crate::run::reproduce::Saved;
use crate::run::reproduce::verify::{Verified, verify};
use crate::support::console::{self, BAD, DOUBT, GOOD, paint, say};
use crate::support::exit::Exit;
use crate::support::text;

#[derive(clap::Args)]
#[command(
    after_help = "Exits 0 if the report follows from its own histories, violations or not, and 1 if it does not.\n\
Wording is not compared. A verdict that an earlier Killpoint got wrong is listed as corrected.\n\
                  It cannot show that those histories happened: `reproduce` runs them again.\n\n\
Example:\n  killpoint verify killpoint-out"
)]
pub struct Args {
    /// An --out folder, its report.json, or a pack
    report: PathBuf,
    /// Print the flaws as JSON
    #[arg(long)]
    json: bool,
}

pub fn main(args: Args) -> Result<Exit> {
    let verified = verify(&Saved::open(&args.report)?.document)?;
    if args.json {
        console::json(&verified);
    } else {
        print(&verified);
    }
    Ok(match () {
        () if !verified.flaws.is_empty() => Exit::Failed,
        () if verified.trials == 0 => Exit::Inconclusive,
        () => Exit::Passed,
    })
}

fn print(Verified { trials, planned, partial, searched, flaws, corrections, killpoint }: &Verified) {
    for flaw in flaws.iter().take(MOST_LISTED) {
        say(format!("{}: {}", paint(BAD, "mismatch"), text::line(&format!("{}: {}", flaw.subject, flaw.problem))));
    }
    for correction in corrections.iter().take(MOST_LISTED) {
        let said = format!("{}: {}", correction.subject, text::list(&correction.changes));
        say(format!("{}: {}", paint(DOUBT, "corrected"), text::line(&said)));
    }
    if *partial {
        say(paint(DOUBT, format!("The report is partial: it holds {trials} of {planned} planned trials.")));
    }
    if *searched {
        say(paint(
            DOUBT,
            "The search's schedules have no saved histories, so its counts are checked only against each other.",
        ));
    }
    let own = env!("CARGO_PKG_VERSION");
    if killpoint != own {
        say(paint(DOUBT, format!("Killpoint {} wrote the report, and {own} judged it.", text::line(killpoint))));
    }
    let trials_said = text::count(*trials, "trial");
    say(match flaws.len() {
        0 if *trials == 0 => paint(DOUBT, "The report holds no trial to verify."),
        0 if !corrections.is_empty() => {
            let corrected = text::count(corrections.len(), "trial");
            paint(
                DOUBT,
                format!("Verified {trials_said} by the rules of their time. Today's rules correct {corrected}."),
            )
        }
        0 => paint(GOOD, format!("Verified {trials_said}: every verdict and count follows from its history.")),
        n => paint(BAD, format!("The report does not verify: {} in {trials_said}.", text::count(n, "flaw"))),
    });
}
