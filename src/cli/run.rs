//! `killpoint run`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::console::{self, DOUBT, paint, say};
use crate::exit::Exit;
use crate::report::terminal;
use crate::run::{self, Finished, Interrupt, Options, Selection};
use crate::text;

const EXAMPLES: &str = "\
Examples:
  killpoint run approval --adapter langgraph,store=memory
  killpoint run ./scenarios --adapter ./my-worker --out reports/today
  killpoint run --adapter langgraph --with @langchain/langgraph@latest";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// The folder for the report
    #[arg(long, value_name = "DIR", default_value = super::OUT)]
    out: PathBuf,
    #[command(flatten)]
    options: Options,
    /// Print the results as JSON, without events
    #[arg(long)]
    json: bool,
}

pub async fn main(args: Args, interrupt: &Interrupt) -> Result<Exit> {
    let finished = run::execute(&args.selection.plan()?, &args.options, &args.out, interrupt).await?;
    if args.json {
        console::json(
            &json!({"report": finished.folder, "partial": finished.header.partial, "trials": finished.trials}),
        );
    } else {
        print(&finished);
    }
    Ok(finished.exit())
}

pub fn print(Finished { header, trials, folder }: &Finished) {
    terminal::matrix(header, trials);
    terminal::caveats(trials);
    terminal::failures(header, trials);
    let tally = if trials.is_empty() { "nothing ran".to_owned() } else { terminal::tally(trials) };
    say(format!("\n{} in {:.1} s: {tally}", text::count(trials.len(), "trial"), header.run.seconds));
    if header.partial {
        say(paint(
            DOUBT,
            format!("The report is partial: {} were planned. --resume goes on from here.", header.plan().count()),
        ));
    }
    say(format!("Report: {}", text::line(&folder.join("report.html").to_string_lossy())));
}
