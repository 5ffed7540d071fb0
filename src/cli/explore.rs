//! `killpoint explore`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::builder::RangedU64ValueParser as Ranged;
use indexmap::IndexMap;
use serde_json::json;

use crate::check::Verdict;
use crate::report::coverage::{Coverage, Ending, Harm, Scope, Search};
use crate::report::{Header, Identity, Trial, terminal};
use crate::run::explore::{self, Budget, SearchOrder};
use crate::run::{Finished, Interrupt, Jobs, Options, Selection};
use crate::spec::scenario::{Case, Profile};
use crate::support::console::{self, BAD, DOUBT, FAINT, GOOD, STRONG, paint, say};
use crate::support::exit::Exit;
use crate::support::limits;
use crate::support::period::Period;
use crate::support::text::{self, line};

const EXAMPLES: &str = "\
Examples:
  killpoint explore --scenario approve
  killpoint explore --scenario approve --depth 2 --races
  killpoint explore --scenario approve --provider neither
  killpoint explore --scenario approve --random --races --time 10m";

const RANDOM_DEPTH: usize = 5;
const RANDOM_TRIALS: usize = 1_000;
/// Each fault adds up to three steps, and a scenario's steps are limited.
const MOST_DEPTH: u64 = 20;
/// More inconclusive schedules than this are left to the report.
const MOST_DOUBTS: usize = 3;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// The most faults to add to a scenario [default: 1, or 5 with --random]
    #[arg(long, value_name = "N", value_parser = Ranged::<usize>::new().range(0..=MOST_DEPTH))]
    depth: Option<usize>,
    /// The kinds of fault to add
    #[arg(long, value_name = "KIND", value_delimiter = ',', default_value = "kill,late,drop,error,change")]
    faults: Vec<Harm>,
    /// Search races between workers and reviewers too
    #[arg(long)]
    races: bool,
    /// The most times that a worker is parked for another; implies --races [default: 2]
    #[arg(long, value_name = "N", value_parser = Ranged::<usize>::new().range(1..=2))]
    preemptions: Option<usize>,
    /// Search with these providers in place of the scenario's
    #[arg(long = "provider", value_name = "PROFILE", value_delimiter = ',')]
    providers: Vec<Provider>,
    /// Draw schedules at random, for a space that is too large to enumerate
    #[arg(long)]
    random: bool,
    /// Stop each search after this many schedules [default: no limit, or 1000 for --random with no --time]
    #[arg(long, value_name = "N", value_parser = Ranged::<usize>::new().range(1..=limits::TRIALS as u64))]
    trials: Option<usize>,
    /// Stop each search after this long, such as 10m
    #[arg(long, value_name = "SPAN")]
    time: Option<Period>,
    /// Decides what --random draws. Workers get it as KILLPOINT_SEED
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Run the schedules that others would stand for too
    #[arg(long)]
    no_reduce: bool,
    /// The folder for the report and the findings
    #[arg(long, value_name = "DIR", default_value = super::OUT)]
    out: PathBuf,
    #[command(flatten)]
    jobs: Jobs,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
    /// Print the coverage and the findings as JSON
    #[arg(long)]
    json: bool,
}

/// What the provider offers for recovery.
#[derive(Clone, Copy, PartialEq, serde::Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
enum Provider {
    KeyAndLookup,
    KeyOnly,
    LookupOnly,
    Neither,
}

impl Provider {
    fn serving(self, case: &Case) -> Result<Case> {
        let key = matches!(self, Self::KeyAndLookup | Self::KeyOnly);
        let lookup = matches!(self, Self::KeyAndLookup | Self::LookupOnly);
        let offers: Profile = serde_json::from_value(json!({"key": key, "lookup": lookup}))?;
        let mut case = case.clone();
        // The scenario's expectations were written for its own provider.
        case.scenario = crate::run::moves::without_expectations(&case.scenario);
        case.scenario.provider = offers.over(&case.scenario.provider);
        case.params.insert("offers".to_owned(), text::name(self));
        Ok(case)
    }
}

impl Args {
    fn request(&self) -> Result<SearchOrder> {
        let mut plan = self.selection.plan()?;
        if !self.providers.is_empty() {
            let mut cases = IndexMap::new();
            for (case, provider) in plan.cases.iter().flat_map(|case| self.providers.iter().map(move |p| (case, p))) {
                let case = provider.serving(case)?;
                cases.insert(case.key(), Arc::new(case));
            }
            plan.cases = cases.into_values().collect();
        }
        let all = [Harm::Kill, Harm::Late, Harm::Drop, Harm::Error, Harm::Change, Harm::Sweep];
        let scope = Scope {
            random: self.random,
            depth: self.depth.unwrap_or(if self.random { RANDOM_DEPTH } else { 1 }),
            faults: all.into_iter().filter(|harm| self.faults.contains(harm)).collect(),
            preemptions: self.preemptions.unwrap_or(if self.races { 2 } else { 0 }),
            reduced: !self.no_reduce,
        };
        ensure!(scope.depth + scope.preemptions > 0, "--depth 0 leaves nothing to search: add --races");
        let trials = self.trials.or((self.random && self.time.is_none()).then_some(RANDOM_TRIALS));
        let budget = Budget { trials: trials.unwrap_or(limits::TRIALS), time: self.time.map(|time| time.0) };
        Ok(SearchOrder {
            plan,
            scope,
            budget,
            options: Options { seed: self.seed, quiet: self.quiet, ..Options::new(self.jobs) },
        })
    }
}

pub async fn main(args: Args, interrupt: &Interrupt) -> Result<Exit> {
    let finished = explore::explore(&args.request()?, &args.out, interrupt).await?;
    let coverage = finished.header.coverage.clone().unwrap_or_default();
    if args.json {
        console::json(
            &json!({"report": finished.folder.to_string_lossy(), "coverage": coverage, "trials": finished.trials}),
        );
    } else {
        print(&finished, &coverage);
    }
    let is_settled = |search: &Search| match search.ending {
        Ending::Sampled => search.total.inconclusive == 0 && search.total.clean > 0,
        _ => Search::is_exhausted(search.ending, search.total),
    };
    let searched = Vec::from_iter(coverage.searches.iter().filter(|search| search.ending != Ending::Unsupported));
    Ok(match finished.exit() {
        Exit::Passed if !searched.into_iter().all(is_settled) => Exit::Inconclusive,
        exit => exit,
    })
}

fn print(Finished { header, trials, folder }: &Finished, coverage: &Coverage) {
    say(paint(FAINT, coverage.scope.describe()));
    for search in &coverage.searches {
        let style = match () {
            () if !search.findings.is_empty() => BAD,
            () if search.complete => GOOD,
            () => DOUBT,
        };
        let name = line(&format!("{} on {}", search.case, search.adapter));
        say(format!("\n{}\n  {}", paint(STRONG, name), paint(style, search.describe())));
        let own =
            trials.iter().filter(|trial| trial.id.adapter == search.adapter && trial.id.case_key() == search.case);
        for trial in own {
            match trial.judgement.verdict {
                Verdict::Unsupported => {
                    say(format!("  {}", line(trial.judgement.reason.as_deref().unwrap_or_default())))
                }
                _ => terminal::failure(header, trial),
            }
        }
        print_search(header, trials, search);
    }
    let findings = coverage.searches.iter().map(|search| search.findings.len()).sum();
    let tried = coverage.searches.iter().map(|search| search.total.tried()).sum();
    let (findings, tried) = (text::count(findings, "finding"), text::count(tried, "schedule"));
    say(format!("\n{findings} from {tried} in {:.1} s", header.run.seconds));
    terminal::caveats(trials);
    terminal::gaps(header, trials);
    terminal::link(folder);
    terminal::blind_spots(header, trials);
}

fn print_search(header: &Header, trials: &[Trial], search: &Search) {
    search.omitted.iter().for_each(|gap| say(paint(DOUBT, format!("  not tried: {gap}"))));
    let doubts = search.schedules.iter().filter_map(|listed| Some((listed.moves.join("; "), listed.doubt.as_ref()?)));
    for (moves, doubt) in doubts.take(MOST_DOUBTS) {
        say(format!("  {}: {}\n    {}", paint(DOUBT, "inconclusive"), line(&moves), text::block(doubt, "    ")));
    }
    for finding in &search.findings {
        let Some(case) = header.cases.get(&finding.case) else { continue };
        say(format!("\n  {}: {}", paint(BAD, text::name(finding.invariant)), line(&finding.message)));
        say(format!("    {}\n    {}", line(&case.scenario.title), finding.describe()));
        let shown =
            trials.iter().find(|trial| trial.id.adapter == search.adapter && trial.id.case_key() == finding.case);
        shown.and_then(terminal::usual_fix).iter().for_each(|fix| say(format!("    usual fix: {fix}")));
        say(format!("    rerun: {}", line(&header.rerun(&Identity::new(&search.adapter, case, 0)))));
    }
}
