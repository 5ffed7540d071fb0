use super::*;
use crate::spec::adapter::built_in_adapters;

fn adapters(spec: &str) -> IndexMap<String, Adapter> {
    [(spec.to_owned(), Adapter::load(spec).unwrap())].into()
}

fn labels(spec: &str, breadth: &str, filters: &[&str]) -> Vec<String> {
    let filters = Vec::from_iter(filters.iter().map(|filter| filter.to_string()));
    let (cases, _) = suite(&adapters(spec), breadth.parse().unwrap(), &filters).unwrap();
    cases.iter().map(|case| Case::label(&case.name, &case.params)).collect()
}

/// The values that public bugs in the SDKs' gates have needed.
const KNOWN: [(&str, &str); 12] = [
    ("openai-agents-py", "nesting=two"),
    ("openai-agents-py", "session=failing"),
    ("openai-agents", "handoff=beside"),
    ("pydantic-ai", "neighbour=same-id"),
    ("langchain-py", "nesting=one,wrap=retry"),
    ("langgraph-py", "gate=inside,neighbour=gated"),
    ("ai-sdk", "client=ui,signed=true"),
    ("mastra", "decision=decline,gate=run"),
    ("openai-agents-py", "decision=decline,finish=tool,session=kept,wrap=hooks"),
    ("openai-agents-py", "neighbour=malformed,tool=class"),
    ("ai-sdk", "client=ui,decision=message"),
    ("google-adk", "neighbour=retried,tools=mcp"),
];

#[test]
fn the_default_of_each_built_in_adapter_fits_the_limit_and_holds_what_known_bugs_need() {
    for name in built_in_adapters().keys() {
        let adapters = adapters(name);
        let shapes = choose(&adapters[0], Breadth::Default);
        assert!(shapes.len() <= budget(&adapters[0]), "{name} has {}", shapes.len());
        for (_, values) in KNOWN.iter().filter(|(adapter, _)| adapter == name) {
            let needed = parse(values, &adapters).unwrap();
            assert!(shapes.iter().any(|shape| vouches(shape, &needed)), "{name}: {values}");
        }
    }
}

#[test]
fn a_seed_decides_the_talks_and_each_is_a_valid_scenario_that_its_name_gives_again() {
    let adapters = adapters("openai-agents");
    let (cases, _) = suite(&adapters, "talks:40:1".parse().unwrap(), &[]).unwrap();
    let names = Vec::from_iter(cases.iter().map(|case| Case::label(&case.name, &case.params)));
    for (case, name) in cases.iter().zip(&names) {
        case.validate().unwrap();
        assert_eq!(
            suite(&adapters, Breadth::Singles, std::slice::from_ref(name)).unwrap().0[0].scenario,
            case.scenario
        );
    }
    let has = |word: &str| names.iter().any(|name| name.contains(word));
    assert!(["always", "retract", "resume", "user", "again", "note", "reversed"].into_iter().all(has) && !has("edit"));
    assert_eq!(labels("openai-agents", "talks:5:1", &[]), names[..5]);
    assert_ne!(labels("openai-agents", "talks:5:2", &[]), names[..5]);
}

#[test]
fn what_a_failure_hid_is_its_shape_without_each_value_of_the_cause() {
    let adapters = adapters("openai-agents");
    let shape = |values| parse(values, &adapters).unwrap();
    let failed = shape("decision=mixed,neighbour=gated,stream=true,wrap=hooks");
    let hidden = unmasked(&failed, &shape("neighbour=gated,wrap=hooks"));
    assert_eq!(hidden, ["stream=true,wrap=hooks", "decision=mixed,neighbour=gated,stream=true"].map(shape));
    assert!(vouches(&failed, &shape("wrap=hooks")) && !vouches(&shape("nesting=one,wrap=hooks"), &shape("wrap=hooks")));
}

#[test]
fn each_place_of_the_gate_is_declined_with_no_other_value_beside_it() {
    for (spec, value) in [("mastra", "gate=run"), ("langchain-py", "wrap=retry"), ("openai-agents", "nesting=two")] {
        assert!(labels(spec, "pairs", &[]).contains(&format!("shape[decision=decline,{value}]")), "{spec}");
    }
}

#[test]
fn a_name_gives_the_same_trial_however_it_was_chosen() {
    let adapters = adapters("langgraph");
    for breadth in ["pairs", "8:3"] {
        let (cases, left_out) = suite(&adapters, breadth.parse().unwrap(), &[]).unwrap();
        assert!(left_out.is_empty() && cases.len() >= 8);
        for case in cases {
            let named = suite(&adapters, Breadth::Singles, &[Case::label(&case.name, &case.params)]).unwrap().0;
            assert_eq!(serde_json::to_value(&named).unwrap(), serde_json::to_value([case]).unwrap());
        }
    }
    let reordered = labels("ai-sdk", "pairs", &["shape[stream=true,arguments=default]"]);
    assert_eq!(reordered, ["shape[arguments=default,schema=typed,stream=true]"]);
}

#[test]
fn a_wider_breadth_keeps_the_singles_and_adds_trials() {
    let [singles, pairs, triples] = ["singles", "pairs", "triples"].map(|it| labels("ai-sdk-workflow", it, &[]));
    assert!(pairs.starts_with(&singles) && triples.starts_with(&singles));
    assert!(singles.len() < pairs.len() && singles.len() < triples.len());
    assert!(["", "0", "pair", "5:x", "talks", "talks:0"].iter().all(|bad| bad.parse::<Breadth>().is_err()));
}

#[test]
fn an_option_that_the_spec_sets_is_not_varied() {
    let varies_store = |spec| labels(spec, "singles", &[]).iter().any(|label| label.contains("store="));
    assert!(varies_store("langgraph") && !varies_store("langgraph,store=postgres"));
}
