//! Seeded property tests of the readers: damaged input gives an error or a usable value, never a panic.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::report::{Report, Trial};
use crate::spec::scenario::{self, Case, Scenario};
use crate::support::place::Place;
use crate::support::source::Source;

fn scenario_files() -> Vec<Place> {
    let suites = scenario::built_in_suites().into_iter().map(|suite| Place::embedded("scenarios").join(suite));
    suites.flat_map(|suite| suite.children().unwrap()).collect()
}

fn load(file: &Place, text: &str) -> anyhow::Result<Vec<Case>> {
    scenario::load_scenario(&Source::new(file.clone(), text), None)
}

fn text_of(file: &Place) -> String {
    String::from_utf8(file.read().unwrap()).unwrap()
}

/// The project's published report, cut down to its first trial with a kill.
fn report() -> Value {
    static REPORT: LazyLock<Value> = LazyLock::new(cut_report);
    REPORT.clone()
}

fn cut_report() -> Value {
    let mut report: Value = serde_json::from_slice(include_bytes!("../reports/approval/report.json")).unwrap();
    let killed =
        report["trials"].as_array().unwrap().iter().find(|trial| trial["workers"][1]["end"] == "killed").cloned();
    report["trials"] = json!([killed.unwrap()]);
    report["cases"].as_object_mut().unwrap().retain(|_, case| case["name"] == "stop-after-acceptance");
    report
}

fn read(bytes: &[u8]) -> anyhow::Result<Report> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, bytes)?;
    crate::report::read::Document::open(file.path())?.report()
}

fn pointers(value: &Value, here: String, all: &mut Vec<String>) {
    let escaped = |name: &str| name.replace('~', "~0").replace('/', "~1");
    value
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(name, child)| pointers(child, format!("{here}/{}", escaped(name)), all));
    value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .for_each(|(index, child)| pointers(child, format!("{here}/{index}"), all));
    all.push(here);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 120, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_scenario_is_read_or_refused_by_name(
        file in select(scenario_files()),
        at in any::<Index>(),
        cut in 0..30_usize,
        put in r#"[\[\]{}"'=,.#$\n a-z0-9é\u{202e}-]{0,6}"#,
    ) {
        let mut text: Vec<char> = text_of(&file).chars().collect();
        let at = at.index(text.len());
        text.splice(at..text.len().min(at + cut), put.chars());
        match load(&file, &String::from_iter(text)) {
            Ok(cases) => prop_assert!(cases.iter().all(|case| case.validate().is_ok())),
            Err(error) => prop_assert!(error.to_string().contains(&file.name()), "{error}"),
        }
    }

    #[test]
    fn a_scenario_survives_being_written_and_saved_by_windows(file in select(scenario_files()), which in any::<Index>()) {
        let cases = load(&file, &text_of(&file)).unwrap();
        // The built-in workload has no words for some of the standard scenarios.
        prop_assume!(!cases.is_empty());
        let written = toml::to_string(&which.get(&cases).scenario).unwrap();
        let saved = format!("\u{feff}{}", written.replace('\n', "\r\n"));
        prop_assert_eq!(&Source::new(file, &saved).parse::<Scenario>().unwrap(), &which.get(&cases).scenario);
    }

    #[test]
    fn a_cut_report_is_refused(at in any::<Index>()) {
        let bytes = report().to_string().into_bytes();
        prop_assert!(read(&bytes).is_ok());
        prop_assert!(read(&bytes[..at.index(bytes.len())]).is_err());
    }

    #[test]
    fn an_edited_report_is_refused_or_can_be_judged(
        at in any::<Index>(),
        put in select(vec![json!(null), json!(0), json!(u64::MAX), json!(-1), json!(""), json!("x"), json!([]), json!({})]),
    ) {
        let (mut edited, mut all) = (report(), Vec::new());
        pointers(&edited, String::new(), &mut all);
        *edited.pointer_mut(&all[at.index(all.len())]).unwrap() = put;
        if let Ok(Report { header, trials }) = read(edited.to_string().as_bytes()) {
            for (trial, case) in trials.into_iter().zip(header.cases.values()) {
                let effects = trial.events.iter().filter(|event| matches!(event.what, crate::check::history::EventKind::Effect { .. })).count();
                prop_assert_eq!(Trial::judge(trial.id, case, trial.events).judgement.sends, effects);
            }
        }
    }
}
