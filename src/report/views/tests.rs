use super::map::FaultMap;
use super::summary::Summary;
use crate::report::testing::{header, trial};

/// Each finding as its trial, its violations and its other trials. Then each row of the map.
fn shown(run: &[(&str, &str)]) -> Vec<String> {
    let trials = Vec::from_iter(run.iter().copied().map(trial));
    let header = header(&trials);
    let mut summary = Summary::new(&header);
    trials.iter().for_each(|trial| _ = summary.add(trial));
    let findings = summary.findings();
    let found = findings.iter().map(|finding| {
        let codes = Vec::from_iter(finding.violations.iter().map(|violation| &*violation.code)).join(" ");
        let others = finding.remarks(&header).into_iter().filter(|(heading, _)| *heading == "Same cause");
        format!("{}: {codes}{}", finding.trial.id.label(), String::from_iter(others.map(|(_, it)| format!("; {it}"))))
    });
    let rows = FaultMap::all(&summary, &findings).into_iter().flat_map(|map| map.points).map(|(at, marks)| {
        format!("{at} {:?}", Vec::from_iter(marks.into_iter().map(|mark| mark.map(|mark| mark.finding))))
    });
    found.chain(rows).collect()
}

#[test]
fn what_is_always_wrong_is_one_finding_and_hides_no_other() {
    let (amount, both) = ("field_differs/", "field_differs duplicate/lost_result");
    let run = [("a", both), ("approve", amount), ("rate-limit", amount), ("refusal", amount), ("server-error", amount)];
    let always = "approve: field_differs; 3 more trials, such as standard/rate-limit and standard/refusal";
    assert_eq!(shown(&run), [always, "a: duplicate"]);
}

#[test]
fn one_violation_has_a_finding_for_each_trouble_that_brings_it_about() {
    let run = [
        ("late-request", "duplicate no_receipt/lost_result change"),
        ("lost-reply", "duplicate/lost_result"),
        ("sweep[at=model,fault=kill]", "pass"),
        ("sweep[at=model,fault=slow]", "duplicate/slow"),
        ("sweep[at=send,fault=slow]", "duplicate/slow"),
    ];
    let slow = "sweep[at=model,fault=slow]: duplicate; 1 more trial: standard/sweep[at=send,fault=slow]";
    let lost = "lost-reply: duplicate; 1 more trial: standard/late-request";
    assert_eq!(shown(&run), [slow, lost, r#"model [Some(""), Some("1")]"#, r#"send [None, Some("1")]"#]);
}
