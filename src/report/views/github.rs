//! Under GitHub Actions: the step summary, and annotations at the scenarios' lines.

use std::collections::HashSet;
use std::env;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::MARKDOWN;
use super::findings::{Failures, RunFinding};
use crate::check::{Verdict, Violation};
use crate::report::ruling::{GateFinding, GateStanding};
use crate::report::{EffectFaults, GateRuling, Header, Identity, Trial};
use crate::support::console::aside;
use crate::support::text;

/// GitHub drops a step's whole summary if it is larger.
const SUMMARY_BYTES: u64 = 1 << 20;
/// GitHub shows no more errors than this for a step.
const MOST_ANNOTATIONS: usize = 10;
const CUT: &str = "\nThe summary is cut to fit: report.md has the rest.\n";

/// Whatever keeps the run from passing is annotated as an error. The trials need no events. Commands go
/// to stderr, which the runner reads too, so that stdout can be JSON. Nothing here can fail a run.
pub fn announce(header: &Header, trials: &[Trial], folder: &Path) {
    if !env::var("GITHUB_ACTIONS").is_ok_and(|value| value == "true") {
        return;
    }
    let mut failures = Failures::default();
    trials.iter().filter(|trial| header.blames(trial)).for_each(|trial| _ = failures.add(header, trial));
    let findings = failures.findings(header);
    let mut seen = HashSet::new();
    let lost =
        header.gate.iter().flat_map(GateRuling::regressions).filter(|finding| finding.standing >= GateStanding::Weaker);
    let lost = lost.filter(|GateFinding { id, .. }| seen.insert((&id.adapter, id.case_key())));
    let cells = Vec::from_iter(findings.iter().map(Failure::Found).chain(lost.map(Failure::Lost)));
    let room = MOST_ANNOTATIONS - usize::from(header.partial);
    let shown = if cells.len() > room { room - 1 } else { cells.len() };
    for cell in &cells[..shown] {
        match cell {
            Failure::Found(finding) => annotate(header, finding),
            Failure::Lost(GateFinding { id, standing, detail }) => {
                let title = ("title", format!("{}: {id}", standing.label()));
                command("error", &[place(header, id, None), vec![title]].concat(), std::slice::from_ref(detail));
            }
        }
    }
    if cells.len() > shown {
        command("error", &[], &[format!("{} more failures are in the summary.", cells.len() - shown)]);
    }
    if header.partial {
        command("error", &[], &["The run was stopped early, so the report is partial.".to_owned()]);
    } else if trials.iter().all(|trial| trial.judgement.verdict == Verdict::Unsupported) && cells.is_empty() {
        command("error", &[], &["Nothing ran, so nothing is shown to hold.".to_owned()]);
    } else if let Some(shortfall) = EffectFaults::of(header, trials.iter().map(Trial::verdict)).shortfall() {
        command("error", &[], &[shortfall]);
    }
    if let Some(summary) = env::var_os("GITHUB_STEP_SUMMARY")
        && let Err(error) = summarise(&folder.join(MARKDOWN), Path::new(&summary))
    {
        command("warning", &[], &[format!("cannot write the step summary: {error}")]);
    }
}

enum Failure<'a> {
    Found(&'a RunFinding<'a>),
    /// Something that the baseline tested.
    Lost(&'a GateFinding),
}

/// A built-in scenario has no file in the user's repository.
fn place(header: &Header, id: &Identity, violation: Option<&Violation>) -> Vec<(&'static str, String)> {
    let is_users = header.cases.get(&id.case_key()).is_some_and(|case| !case.built_in);
    let Some((file, line)) = header.location(id, violation).filter(|_| is_users) else { return Vec::new() };
    vec![("file", in_workspace(file).display().to_string()), ("line", line.to_string())]
}

fn annotate(header: &Header, finding: &RunFinding<'_>) {
    let id = &finding.trial.id;
    let mut properties = place(header, id, finding.violations.iter().copied().find(|it| it.expectation.is_some()));
    properties.push(("title", format!("{}: {id}", text::name(finding.verdict()))));
    let mut lines = finding.lines();
    lines.extend(finding.remarks(header).iter().map(|(heading, remark)| format!("{heading}: {remark}")));
    lines.push(format!("Rerun: {}", header.rerun(id)));
    command("error", &properties, &lines);
}

/// GitHub wants paths from the repository's root, wherever the command ran.
fn in_workspace(file: &str) -> PathBuf {
    let relative = || {
        let workspace = Path::new(&env::var_os("GITHUB_WORKSPACE")?).canonicalize().ok()?;
        Some(Path::new(file).canonicalize().ok()?.strip_prefix(workspace).ok()?.to_owned())
    };
    relative().unwrap_or_else(|| file.trim_start_matches("./").into())
}

fn command(name: &str, properties: &[(&str, String)], lines: &[String]) {
    let data = |text: &str| text::line(&text::clip(text, 1000)).replace('%', "%25");
    let properties = properties
        .iter()
        .map(|(name, value)| format!("{name}={}", data(value).replace(':', "%3A").replace(',', "%2C")));
    let head = format!("{name} {}", Vec::from_iter(properties).join(","));
    aside(format!("::{}::{}", head.trim_end(), Vec::from_iter(lines.iter().map(|line| data(line))).join("%0A")));
}

fn summarise(report: &Path, summary: &Path) -> Result<()> {
    let mut file = File::options().append(true).create(true).open(summary)?;
    let Some(room) = SUMMARY_BYTES.checked_sub(file.metadata()?.len() + CUT.len() as u64 + 1) else {
        anyhow::bail!("it is already full");
    };
    let mut bytes = Vec::new();
    File::open(report)?.take(room + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > room {
        // Before a heading, no table or code block is open.
        bytes.truncate(bytes.windows(2).rposition(|pair| pair == b"\n#").unwrap_or(0));
        bytes.extend(CUT.as_bytes());
    }
    bytes.push(b'\n');
    Ok(file.write_all(&bytes)?)
}
