//! `report.md`: short enough for a pull request or a step summary. It says what it leaves out.

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;

use super::escape::markdown as escape;
use super::findings::RunFinding;
use super::map::{FaultMap, Mark};
use super::summary::{MOST_FINDINGS, MOST_ROWS, MOST_RULED, MatrixCell, MatrixRow, Summary};
use super::{Section, View, words};
use crate::check::Verdict;
use crate::report::{GateRuling, Header, Trial};
use crate::support::text;

/// The groups of failures whose timelines are kept until the findings are known.
const MOST_KEPT: usize = 500;
const MOST_LINES: usize = 20;
const MOST_EVENTS: usize = 300;

pub struct Markdown<'a> {
    summary: Summary<'a>,
    sections: Vec<Box<dyn Section + 'a>>,
    /// That of the smallest trial in each group of failures.
    timelines: HashMap<usize, String>,
}

impl<'a> Markdown<'a> {
    pub fn new(header: &'a Header) -> Self {
        Self { summary: Summary::new(header), sections: super::sections(header), timelines: HashMap::new() }
    }

    fn matrix(
        &self,
        file: &mut dyn Write,
        rows: &[&MatrixRow<'_>],
        show: impl Fn(&MatrixCell) -> String,
    ) -> Result<()> {
        let head = ["Scenario".to_owned()].into_iter().chain(self.summary.adapters.keys().map(|spec| escape(spec)));
        let body = rows.iter().take(MOST_ROWS).map(|row| {
            let cells = row.cells.iter().map(|cell| cell.map(&show).unwrap_or_default());
            [escape(row.name)].into_iter().chain(cells).collect()
        });
        if !rows.is_empty() {
            table(file, head.collect(), body)?;
        }
        if let Some(more @ 1..) = rows.len().checked_sub(MOST_ROWS) {
            writeln!(file, "\nFailures come first. report.html has {}.", text::count(more, "more row"))?;
        }
        Ok(())
    }
}

impl View for Markdown<'_> {
    fn add(&mut self, trial: &Trial) -> Result<()> {
        self.sections.iter_mut().for_each(|section| section.add(trial));
        if let Some(group) = self.summary.add(trial).filter(|group| *group < MOST_KEPT) {
            self.timelines.insert(group, at_most(words::timeline(trial), MOST_EVENTS, " "));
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
        for (heading, list) in summary.gaps.lists(summary.header) {
            writeln!(file, "\n**{heading}:** {}.", escape(&list.join("; ")))?;
        }
        summary.header.gate.iter().try_for_each(|ruling| against_baseline(file, ruling))?;
        let findings = summary.findings();
        if !findings.is_empty() {
            writeln!(file, "\n## Findings")?;
        }
        for finding in findings.iter().take(MOST_FINDINGS) {
            write!(file, "{}", described(summary.header, finding, self.timelines.get(&finding.groups[0])))?;
        }
        if let Some(more @ 1..) = findings.len().checked_sub(MOST_FINDINGS) {
            writeln!(file, "\nreport.html has the trials of {}.", text::count(more, "more finding"))?;
        }
        FaultMap::all(summary, &findings).iter().try_for_each(|swept| map(file, swept))?;
        let rows = summary.rows();
        if !rows.is_empty() {
            writeln!(file, "\n## Matrix")?;
        }
        self.matrix(file, &Vec::from_iter(&rows), |cell| {
            let (name, detail) = (text::name(cell.verdict), escape(&cell.detail()));
            let verdict = if cell.verdict.fails() { format!("**{name}**") } else { name };
            format!("{} {verdict}{}{detail}", icon(cell.verdict), if detail.is_empty() { "" } else { ": " })
        })?;
        for section in self.sections.iter().map(|section| section.markdown()).filter(|text| !text.is_empty()) {
            writeln!(file, "\n{}", section.trim())?;
        }
        let stopped = |row: &&MatrixRow<'_>| row.cells.iter().flatten().any(|cell| !cell.stopped_by().is_empty());
        let stopped = Vec::from_iter(rows.iter().filter(stopped));
        if !stopped.is_empty() {
            writeln!(file, "\n## Which layer stopped the send\n\nWhere a send that must not happen was within reach.")?;
            self.matrix(file, &stopped, MatrixCell::stopped_by)?;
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

fn against_baseline(file: &mut dyn Write, ruling: &GateRuling) -> Result<()> {
    let listed = ruling.listed();
    if !listed.is_empty() {
        writeln!(file, "\n## Against the baseline")?;
        let rows = listed.iter().take(MOST_RULED).map(|finding| {
            let standing = format!("{} {}", icon(finding.standing.tone()), finding.standing.label());
            vec![standing, escape(&finding.id.to_string()), escape(&text::clip(&finding.detail, 1000))]
        });
        table(file, ["Standing", "Trial", "Why"].map(str::to_owned).into(), rows)?;
    }
    if let Some(more @ 1..) = listed.len().checked_sub(MOST_RULED) {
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

fn map(file: &mut dyn Write, FaultMap { adapter, faults, points }: &FaultMap<'_>) -> Result<()> {
    writeln!(file, "\n## The sweep on {}\n\nA number is that of a finding.", escape(adapter))?;
    let sign = |Mark { cell, finding }: &Mark<'_>| format!("{} {finding}", icon(cell.verdict));
    let rows = points.iter().map(|(at, marks)| {
        [escape(at)].into_iter().chain(marks.iter().map(|mark| mark.as_ref().map(sign).unwrap_or_default())).collect()
    });
    table(file, ["Point"].iter().chain(faults).map(|name| escape(name)).collect(), rows)
}

/// No line of a code block starts with foreign text, so none can close it.
fn described(header: &Header, finding: &RunFinding<'_>, timeline: Option<&String>) -> String {
    let (id, known) = (&finding.trial.id, if finding.is_blamed { "" } else { ", known to the baseline" });
    let mut out =
        format!("\n### {}. {} {}{known}\n\n", finding.number, icon(finding.verdict()), escape(&id.to_string()));
    if !words::title(header, id).is_empty() {
        out += &format!("Scenario: {}\n\n", escape(words::title(header, id)));
    }
    let lines = finding.lines().into_iter().map(|line| format!("- {}", escape(&text::clip(&line, 1000))));
    out += &at_most(lines, MOST_LINES, "- ");
    finding
        .remarks(header)
        .iter()
        .for_each(|(heading, remark)| out += &format!("\n**{heading}:** {}\n", escape(remark)));
    out += &format!("\n```sh\n{}\n```\n", text::line(&header.rerun(id)));
    let folded = |events| format!("\n<details><summary>Timeline</summary>\n\n```text\n{events}```\n\n</details>\n");
    out + &timeline.map(folded).unwrap_or_default()
}

fn at_most(mut lines: impl Iterator<Item = String>, most: usize, lead: &str) -> String {
    let kept: String = lines.by_ref().take(most).map(|line| line + "\n").collect();
    match lines.count() {
        0 => kept,
        more => format!("{kept}{lead}… and {more} more in report.html\n"),
    }
}
