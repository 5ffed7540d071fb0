use super::judge;
use crate::check::Verdict;
use crate::report::baseline::Baseline;
use crate::report::testing::{header, trial};
use crate::report::{Header, Shard, earlier};
use crate::support::text;

type Run<'a> = &'a [(&'a str, &'a str)];

const PLAIN: (&str, &str) = ("approve", "pass");
const TWICE: &str = "duplicate/lost_result";
const KILL_A: &str = "sweep[at=a,fault=kill]";
const KILL_B: &str = "sweep[at=b,fault=kill]";
const SLOW_A: &str = "sweep[at=a,fault=slow]";

fn results(run: Run<'_>, edit: impl Fn(&mut Header)) -> (Header, Baseline) {
    let trials = Vec::from_iter(run.iter().copied().map(trial));
    let mut header = header(&trials);
    edit(&mut header);
    let mut results = Baseline::new(&header);
    trials.iter().filter(|trial| header.plan().any(|id| id == trial.id)).for_each(|trial| results.add(&header, trial));
    (header, results)
}

/// The verdict, and then each standing.
fn against(baseline: &Baseline, new: Run<'_>, edit: impl Fn(&mut Header)) -> String {
    let (header, now) = results(new, edit);
    let ruling = judge(baseline, &header, &now);
    assert_eq!(ruling.verdict == Verdict::Pass, ruling.blamed.is_empty());
    let standings = ruling.findings.iter().map(|finding| format!(" {}", text::name(finding.standing)));
    text::name(ruling.verdict) + &String::from_iter(standings)
}

fn gate(old: Run<'_>, new: Run<'_>) -> String {
    against(&results(old, |_| {}).1, new, |_| {})
}

#[test]
fn a_named_trial_stands_against_its_own_result() {
    for (old, new, ruling) in [
        ("pass", "pass", "pass"),
        ("pass", TWICE, "violation new"),
        (TWICE, TWICE, "pass known"),
        (TWICE, "duplicate stuck/lost_result", "violation worse"),
        (TWICE, "pass", "pass fixed"),
        (TWICE, "unsupported", "violation untested"),
        ("pass", "unsupported", "violation unsupported"),
        (TWICE, "inconclusive", "inconclusive inconclusive"),
    ] {
        assert_eq!(gate(&[PLAIN, ("mine", old)], &[PLAIN, ("mine", new)]), ruling, "{old} to {new}");
    }
    assert_eq!(gate(&[PLAIN, ("mine", "pass")], &[PLAIN]), "violation vanished");
    assert_eq!(gate(&[("mine", TWICE)], &[("mine", TWICE), ("other", TWICE)]), "violation new known");
}

#[test]
fn a_refactoring_may_move_the_swept_trials_and_their_known_violations() {
    assert_eq!(gate(&[(KILL_A, "pass")], &[(KILL_B, "pass")]), "pass");
    assert_eq!(gate(&[(KILL_A, TWICE)], &[(KILL_B, TWICE)]), "pass known");
    let wider = [(KILL_A, TWICE), (KILL_B, TWICE), (SLOW_A, "pass")];
    assert_eq!(gate(&[(KILL_A, TWICE), (KILL_B, "pass")], &wider), "pass known known");
    // With the same points as before, nothing has moved.
    assert_eq!(gate(&[(KILL_A, TWICE), (KILL_B, "pass")], &wider[..2]), "violation new known");
}

#[test]
fn a_moved_trial_fails_on_another_cause_or_a_worse_result() {
    for new in ["duplicate/slow", "stuck/lost_result", "duplicate duplicate/lost_result"] {
        assert_eq!(gate(&[(KILL_A, TWICE)], &[(KILL_B, new)]), "violation new", "{new}");
    }
}

#[test]
fn a_kind_of_fault_that_is_tried_nowhere_fails_once() {
    let old = [(KILL_A, "pass"), (KILL_B, "pass"), (SLOW_A, "pass")];
    assert_eq!(gate(&old, &[(SLOW_A, "pass")]), "violation vanished");
    assert_eq!(gate(&old, &[(KILL_A, "unsupported"), (SLOW_A, "pass")]), "violation unsupported");
    assert_eq!(gate(&old, &[(KILL_A, "unsupported"), (KILL_B, "pass"), (SLOW_A, "pass")]), "pass");
    let (_, baseline) = results(&old, |_| {});
    let only_slow = |header: &mut Header| header.run.scenarios = vec!["sweep[fault=slow]".to_owned()];
    assert_eq!(against(&baseline, &[(SLOW_A, "pass")], only_slow), "pass");
    let shards = [1, 2].map(|index| {
        against(&baseline, &[PLAIN, ("mine", "pass"), (SLOW_A, "pass")], |header| {
            header.run.shard = Some(Shard { index, count: 2 })
        })
    });
    assert_eq!(shards, ["violation vanished", "pass"]);
}

#[test]
fn a_baseline_from_before_the_sweep_knows_its_violations_wherever_they_show() {
    let (_, mut baseline) = results(&[PLAIN, ("lost-reply", TWICE)], |_| {});
    baseline.trials.iter_mut().for_each(|entry| entry.cause = None);
    let with = |swept| against(&baseline, &[PLAIN, ("lost-reply", TWICE), (KILL_A, swept)], |_| {});
    assert_eq!(["pass", TWICE, "stuck/crash"].map(with), ["pass known", "pass known known", "violation new known"]);
}

#[test]
fn allowing_more_effects_is_a_weaker_test_even_against_the_first_releases_counts() {
    let (_, mut baseline) = results(&[PLAIN], |_| {});
    let (header, mut now) = results(&[PLAIN], |header| {
        header.cases[0].workload.tools.values_mut().for_each(|tool| tool.effects = Some(2));
    });
    now.trials[0].sends = 2;
    assert!(judge(&baseline, &header, &now).findings[0].detail.contains("may have 2 effects, up from 1"));
    baseline.trials[0].checks = Some(earlier::checks_by_counts(&baseline.trials[0]).into());
    assert!(judge(&baseline, &header, &now).findings[0].detail.contains("it passes with 2 sends"));
}
