//! `report.md`: short enough for a pull request or a step summary. It says what it leaves out.

use std::io::Write;

use anyhow::Result;
use indexmap::IndexMap;

use super::escape::markdown as escape;
use super::summary::{Cell, MOST_ROWS, MOST_RULED, Row, Summary};
use super::{Section, View, words};
use crate::check::Verdict;
use crate::report::{Header, Ruling, Trial};
use crate::support::text;

const MOST_FAILURES: usize = 50;
const MOST_FINDINGS: usize = 20;
const MOST_EVENTS: usize = 300;

pub struct Markdown<'a> {
    summary: Summary<'a>,
    sections: Vec<Box<dyn Section + 'a>>,
    /// By SPEC and case, the worst trial of a cell that fails.
    failures: IndexMap<(String, String), String>,
}

impl<'a> Markdown<'a> {
    pub fn new(header: &'a Header) -> Self {
        Self { summary: Summary::new(header), sections: super::sections(header), failures: IndexMap::new() }
    }

    fn matrix(&self, file: &mut dyn Write, rows: &[&Row<'_>], show: impl Fn(&Cell) -> String) -> Result<()> {
        let head = ["Scenario".to_owned()].into_iter().chain(self.summary.adapters.keys().map(|spec| escape(spec)));
        let body = rows.iter().take(MOST_ROWS).map(|row| {
            let cells = row.cells.iter().map(|cell| cell.map(&show).unwrap_or_default());
            [escape(row.name)].into_iter().chain(cells).collect()
        });
        table(file, head.collect(), body)?;
        if let Some(more @ 1..) = rows.len().checked_sub(MOST_ROWS) {
            writeln!(file, "\nFailures come first. report.html has {}.", text::count(more, "more row"))?;
        }
        Ok(())
    }
}

impl View for Markdown<'_> {
    fn add(&mut self, trial: &Trial) -> Result<()> {
        self.sections.iter_mut().for_each(|section| section.add(trial));
        let speaks_for_cell = self.summary.add(trial).id == trial.id;
        if speaks_for_cell && trial.judgement.verdict.fails() {
            let key = (trial.id.adapter.clone(), trial.id.case_key());
            if self.failures.len() < MOST_FAILURES || self.failures.contains_key(&key) {
                self.failures.insert(key, failure(self.summary.header, trial));
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>, file: &mut dyn Write) -> Result<()> {
        let summary = &self.summary;
        let (verdict, headline) = summary.headline();
        writeln!(file, "# Killpoint: {} {headline}\n", icon(verdict))?;
        if let Some(shortfall) = summary.tally.shortfall(summary.header, &summary.gaps.reach) {
            writeln!(file, "**{}**\n", escape(&shortfall))?;
        }
        if summary.tally.total() > 0 {
            write!(file, "{}. ", summary.tally)?;
        }
        writeln!(file, "{}", escape(&summary.circumstances()))?;
        for (heading, what) in summary.gaps.lines(summary.header) {
            writeln!(file, "\n**{heading}:** {}.", escape(&what))?;
        }
        summary.header.gate.iter().try_for_each(|ruling| against_baseline(file, ruling))?;
        writeln!(file, "\n## Matrix")?;
        let rows = summary.rows();
        self.matrix(file, &Vec::from_iter(&rows), |cell| {
            let (name, detail) = (text::name(cell.verdict), escape(&cell.detail()));
            let verdict = if cell.verdict.fails() { format!("**{name}**") } else { name };
            format!("{} {verdict}{}{detail}", icon(cell.verdict), if detail.is_empty() { "" } else { ": " })
        })?;
        for section in self.sections.iter().map(|section| section.markdown()).filter(|text| !text.is_empty()) {
            writeln!(file, "\n{}", section.trim())?;
        }
        let cells = rows.iter().flat_map(|row| row.cells.iter().flatten());
        let failed = cells.filter(|cell| cell.verdict.fails()).count();
        if failed > 0 {
            writeln!(file, "\n## Failures")?;
        }
        if summary.tally.of(Verdict::Violation) + summary.tally.of(Verdict::Inconclusive) > self.failures.len() {
            let (shown, failed) = (self.failures.len(), text::count(failed, "failing cell"));
            writeln!(file, "\nOne trial is shown for {shown} of {failed}. report.html has every trial.")?;
        }
        self.failures.values().try_for_each(|failure| write!(file, "{failure}"))?;
        let stopped = |row: &&Row<'_>| row.cells.iter().flatten().any(|cell| !cell.stopped_by().is_empty());
        let stopped = Vec::from_iter(rows.iter().filter(stopped));
        if !stopped.is_empty() {
            writeln!(file, "\n## Which layer stopped the send\n\nWhere a send that must not happen was within reach.")?;
            self.matrix(file, &stopped, Cell::stopped_by)?;
        }
        for facts in summary.tables() {
            writeln!(file, "\n## {}", facts.title)?;
            let rows = facts.rows.iter().map(|row| row.iter().map(|text| escape(text)).collect());
            table(file, facts.head.map(str::to_owned).into(), rows)?;
            if facts.cut {
                writeln!(file, "\nreport.json has more.")?;
            }
        }
        Ok(())
    }
}

fn against_baseline(file: &mut dyn Write, ruling: &Ruling) -> Result<()> {
    if !ruling.findings.is_empty() {
        writeln!(file, "\n## Against the baseline")?;
        let rows = ruling.findings.iter().take(MOST_RULED).map(|finding| {
            let standing = format!("{} {}", icon(finding.standing.tone()), finding.standing.label());
            vec![standing, escape(&finding.id.to_string()), escape(&text::clip(&finding.detail, 1000))]
        });
        table(file, ["Standing", "Trial", "Why"].map(str::to_owned).into(), rows)?;
    }
    if let Some(more @ 1..) = ruling.findings.len().checked_sub(MOST_RULED) {
        writeln!(file, "\nThe worst come first. report.json has {more} more.")?;
    }
    Ok(ruling.remarks().iter().try_for_each(|remark| writeln!(file, "\n{remark}"))?)
}

fn icon(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "✅",
        Verdict::Violation => "❌",
        Verdict::Inconclusive => "⚠️",
        Verdict::Unsupported => "➖",
    }
}

fn table(file: &mut dyn Write, head: Vec<String>, mut rows: impl Iterator<Item = Vec<String>>) -> Result<()> {
    writeln!(file, "\n| {} |\n|{}", head.join(" | "), "---|".repeat(head.len()))?;
    Ok(rows.try_for_each(|row| writeln!(file, "| {} |", row.join(" | ")))?)
}

/// No line of a code block starts with foreign text, so none can close it.
fn failure(header: &Header, trial: &Trial) -> String {
    let Trial { id, judgement, .. } = trial;
    let mut out = format!("\n### {} {}\n\n", icon(judgement.verdict), escape(&id.to_string()));
    if let Some(case) = header.cases.get(&id.case_key()).filter(|case| !case.scenario.title.is_empty()) {
        out += &format!("Scenario: {}\n\n", escape(&case.scenario.title));
    }
    let findings =
        words::findings(judgement).into_iter().map(|finding| format!("- {}", escape(&text::clip(&finding, 1000))));
    out += &at_most(findings, MOST_FINDINGS, "- ");
    words::remedies(judgement).for_each(|remedy| out += &format!("\nUsual fix: {remedy}\n"));
    let events = at_most(words::timeline(trial), MOST_EVENTS, " ");
    out += &format!("\n```sh\n{}\n```\n", text::line(&header.rerun(id)));
    out + &format!("\n<details><summary>Timeline</summary>\n\n```text\n{events}```\n\n</details>\n")
}

fn at_most(mut lines: impl Iterator<Item = String>, most: usize, lead: &str) -> String {
    let kept: String = lines.by_ref().take(most).map(|line| line + "\n").collect();
    match lines.count() {
        0 => kept,
        more => format!("{kept}{lead}… and {more} more in report.html\n"),
    }
}
