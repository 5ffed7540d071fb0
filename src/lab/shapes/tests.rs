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
const KNOWN: [(&str, &str); 8] = [
    ("openai-agents-py", "nesting=two"),
    ("openai-agents-py", "session=failing"),
    ("openai-agents", "handoff=beside"),
    ("pydantic-ai", "neighbour=same-id"),
    ("langchain-py", "nesting=one,wrap=retry"),
    ("langgraph-py", "gate=inside,neighbour=gated"),
    ("ai-sdk", "client=ui,signed=true"),
    ("mastra", "decision=decline,gate=run"),
];

#[test]
fn the_pairs_of_each_built_in_adapter_fit_the_limit_and_hold_what_known_bugs_need() {
    for name in built_in_adapters().keys() {
        let adapters = adapters(name);
        let shapes = choose(&adapters[0], Breadth::Pairs);
        assert!(shapes.len() <= MOST, "{name} has {}", shapes.len());
        for (_, values) in KNOWN.iter().filter(|(adapter, _)| adapter == name) {
            let needed = parse(values, &adapters).unwrap();
            let tests = |shape: &Shape| {
                needed.iter().all(|(name, value)| shape.get(name) == Some(value))
                    && shape.iter().all(|(name, value)| needed.contains_key(name) || !dimension::masks(name, value))
            };
            assert!(shapes.iter().any(tests), "{name}: {values}");
        }
    }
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
    assert!(singles.len() < pairs.len() && pairs.len() < triples.len());
    assert!(["", "0", "pair", "5:x"].iter().all(|bad| bad.parse::<Breadth>().is_err()));
}

#[test]
fn an_option_that_the_spec_sets_is_not_varied() {
    let varies_store = |spec| labels(spec, "singles", &[]).iter().any(|label| label.contains("store="));
    assert!(varies_store("langgraph") && !varies_store("langgraph,store=postgres"));
}
