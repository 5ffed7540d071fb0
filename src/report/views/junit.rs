//! `junit.xml`: a test suite for each suite and adapter, and a test case for each trial.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::summary::Tally;
use super::{View, words};
use crate::check::Verdict;
use crate::report::{Header, Trial};
use crate::text;

/// A longer suite goes on in another element of the same name, so that it never is in memory at once.
const MOST_CASES: usize = 1000;
const CLOSE: &str = "</testsuites>";

pub struct Junit<'a> {
    header: &'a Header,
    tally: Tally,
    open: Option<TestSuite>,
    /// The root element starts with the totals, so finished suites wait here.
    spool: File,
    totals: Report,
}

impl<'a> Junit<'a> {
    pub fn new(header: &'a Header, scratch: &Path) -> Result<Self> {
        let spool = tempfile::tempfile_in(scratch)?;
        Ok(Self { header, tally: Tally::default(), open: None, spool, totals: Report::new("killpoint") })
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
        let mut status = match judgement.verdict {
            Verdict::Pass => TestCaseStatus::success(),
            Verdict::Violation => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Verdict::Inconclusive => TestCaseStatus::non_success(NonSuccessKind::Error),
            Verdict::Unsupported => TestCaseStatus::skipped(),
        };
        let findings = words::findings(judgement);
        if let Some(first) = findings.first() {
            let kind = judgement.violations.first().map(|violation| text::name(violation.invariant));
            status.set_message(safe(&text::clip(first, 300)));
            status.set_type(kind.unwrap_or_else(|| text::name(judgement.verdict)));
        }
        if matches!(status, TestCaseStatus::NonSuccess { .. }) {
            let lines = (findings.into_iter())
                .chain(words::remedies(judgement).map(|remedy| format!("usual fix: {remedy}")))
                .chain([format!("rerun: {}", self.header.rerun(id)), String::new()])
                .chain(words::timeline(trial));
            status.set_description(Vec::from_iter(lines.map(|line| safe(&line))).join("\n"));
        }
        let repeat = if id.repeat > 0 { format!(", repeat {}", id.repeat) } else { String::new() };
        let mut case = TestCase::new(safe(&(id.label() + &repeat)), status);
        case.set_time(Duration::from_millis(events.last().map_or(0, |event| event.ms)));
        if let Some(users) = self.header.cases.get(&id.case_key()).filter(|case| !case.built_in) {
            case.extra.insert("file".into(), safe(&users.file).into());
        }
        self.record(&format!("{} on {}", id.suite, id.adapter), case)
    }

    fn finish(mut self: Box<Self>, file: &mut dyn Write) -> Result<()> {
        if let Some(shortfall) = self.tally.shortfall(self.header) {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status.set_message(shortfall).set_type("inconclusive");
            self.record("killpoint", TestCase::new("the run", status))?;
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

/// XML has no way to write control characters or these two, not even as references.
fn safe(text: &str) -> String {
    text::line(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
