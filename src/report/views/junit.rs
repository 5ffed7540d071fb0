//! `junit.xml`: a test suite for each suite and adapter, and a test case for each trial. With a baseline, a
//! case fails if and only if it keeps the gate from passing.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::gaps::Gaps;
use super::tally::VerdictCounts;
use super::{View, words};
use crate::check::Verdict;
use crate::report::ruling::{GateFinding, GateStanding};
use crate::report::{GateRuling, Header, Identity, Trial};
use crate::support::text;

/// A longer suite goes on in another element of the same name, so that it never is in memory at once.
const MOST_CASES: usize = 1000;
const CLOSE: &str = "</testsuites>";

pub struct Junit<'a> {
    header: &'a Header,
    tally: VerdictCounts,
    gaps: Gaps,
    regressions: HashMap<&'a Identity, &'a GateFinding>,
    open: Option<TestSuite>,
    /// The root element starts with the totals, so finished suites wait here.
    spool: File,
    totals: Report,
}

impl<'a> Junit<'a> {
    pub fn new(header: &'a Header, scratch: &Path) -> Result<Self> {
        let spool = tempfile::tempfile_in(scratch)?;
        let regressions =
            header.gate.iter().flat_map(GateRuling::regressions).map(|found| (&found.id, found)).collect();
        let (tally, gaps) = Default::default();
        Ok(Self { header, tally, gaps, regressions, open: None, spool, totals: Report::new("killpoint") })
    }

    fn record(&mut self, suite: &str, mut case: TestCase) -> Result<()> {
        let suite = TestSuite::new(safe(suite));
        if self.open.as_ref().is_some_and(|open| open.name != suite.name || open.tests == MOST_CASES) {
            self.flush()?;
        }
        case.set_classname(suite.name.clone());
        let open = self.open.get_or_insert(suite);
        open.set_time(open.time.unwrap_or_default().saturating_add(case.time.unwrap_or_default())).add_test_case(case);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let Some(suite) = self.open.take() else { return Ok(()) };
        self.totals.tests += suite.tests;
        self.totals.failures += suite.failures;
        self.totals.errors += suite.errors;
        self.totals.skipped += suite.skipped;
        let xml = Report::unnamed().add_test_suite(suite).to_string()?;
        let inside = xml.find("    <testsuite ").zip(xml.rfind(CLOSE)).and_then(|(start, end)| xml.get(start..end));
        Ok(self.spool.write_all(inside.context("the XML has no test suite")?.as_bytes())?)
    }
}

impl View for Junit<'_> {
    fn add(&mut self, trial: &Trial) -> Result<()> {
        let Trial { id, judgement, events, .. } = trial;
        self.tally.add(judgement.verdict);
        self.gaps.add(self.header, trial);
        let is_blamed = self.header.blames(trial);
        let mut status = match judgement.verdict {
            Verdict::Inconclusive => TestCaseStatus::non_success(NonSuccessKind::Error),
            _ if is_blamed => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Verdict::Pass => TestCaseStatus::success(),
            Verdict::Violation | Verdict::Unsupported => TestCaseStatus::skipped(),
        };
        let mut findings = words::findings(judgement);
        let regression = self.regressions.get(id).filter(|_| is_blamed);
        if let Some(GateFinding { standing, detail, .. }) = regression {
            // A new violation speaks for itself.
            let place = if *standing == GateStanding::New { findings.len() } else { 0 };
            findings.insert(place, format!("{}: {detail}", standing.label()));
        } else if judgement.verdict == Verdict::Violation && !is_blamed {
            findings.iter_mut().for_each(|finding| finding.insert_str(0, "known to the baseline: "));
        }
        if let Some(first) = findings.first() {
            let kind = judgement.violations.first().map(|violation| text::name(violation.invariant));
            let kind = kind.or(regression.map(|finding| text::name(finding.standing)));
            status.set_message(safe(&text::clip(first, 300)));
            status.set_type(kind.unwrap_or_else(|| text::name(judgement.verdict)));
        }
        if matches!(status, TestCaseStatus::NonSuccess { .. }) {
            let lines = (findings.into_iter())
                .chain(
                    words::advice(trial, &judgement.violations)
                        .into_iter()
                        .map(|remedy| format!("usual fix: {remedy}")),
                )
                .chain([format!("rerun: {}", self.header.rerun(id)), String::new()])
                .chain(words::timeline(trial));
            status.set_description(Vec::from_iter(lines.map(|line| safe(&line))).join("\n"));
        }
        let mut case = TestCase::new(case_name(id), status);
        if judgement.verdict.is_concluded() {
            let unchecked = words::unchecked(judgement).map(|what| safe(&format!("not checked: {what}")));
            let lines = Vec::from_iter(unchecked.chain(judgement.notes().map(|note| safe(&format!("note: {note}")))));
            case.system_out = (!lines.is_empty()).then(|| lines.join("\n").into());
        }
        case.set_time(Duration::from_millis(events.last().map_or(0, |event| event.ms)));
        if let Some(users) = self.header.cases.get(&id.case_key()).filter(|case| !case.built_in) {
            case.extra.insert("file".into(), safe(&users.file).into());
        }
        self.record(&suite_name(id), case)
    }

    fn finish(mut self: Box<Self>, file: &mut dyn Write) -> Result<()> {
        let regressions = self.header.gate.iter().flat_map(GateRuling::regressions);
        for GateFinding { id, standing, detail } in
            regressions.filter(|finding| finding.standing == GateStanding::Vanished)
        {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_message(format!("{}: {detail}", standing.label())).set_type(text::name(standing));
            self.record(&suite_name(id), TestCase::new(case_name(id), status))?;
        }
        if let Some(shortfall) = self.tally.shortfall(self.header, &self.gaps.reach) {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status.set_message(safe(&shortfall)).set_type("inconclusive");
            self.record("killpoint", TestCase::new("the run", status))?;
        }
        let gaps = self.gaps.lists(self.header).into_iter();
        let gaps = gaps.map(|(heading, list)| safe(&format!("{heading}: {}.", list.join("; "))));
        if let Some(last) = &mut self.open {
            last.set_system_out(Vec::from_iter(gaps).join("\n"));
        }
        self.flush()?;
        self.totals.time = Duration::try_from_secs_f64(self.header.run.seconds).ok();
        let root = self.totals.to_string()?;
        file.write_all(root.rsplit_once(CLOSE).context("the XML has no root")?.0.as_bytes())?;
        self.spool.rewind()?;
        io::copy(&mut self.spool, file)?;
        Ok(writeln!(file, "{CLOSE}")?)
    }
}

fn suite_name(id: &Identity) -> String {
    format!("{} on {}", id.suite, id.adapter)
}

fn case_name(id: &Identity) -> String {
    let repeat = if id.repeat > 0 { format!(", repeat {}", id.repeat) } else { String::new() };
    safe(&(id.label() + &repeat))
}

/// XML has no way to write control characters or these two, not even as references.
fn safe(text: &str) -> String {
    text::line(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
