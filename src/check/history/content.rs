//! What a history holds beyond its normal form: the words that the model and the reviewer were shown, and what was sent.
//! Two releases of an SDK can differ there while both pass.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::Serialize;
use serde_json::Value;

use super::{Event, EventKind};
use crate::support::text;

/// Ids that the scripted model or an SDK makes up, and times.
static GENERATED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"call_[0-9]+_[0-9]+|[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:.]+|[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{16,}";
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Debug, PartialEq, Serialize)]
pub struct Rewording {
    /// Such as `worker 2 showed the model`.
    pub place: String,
    /// Nothing where that side has no more.
    pub old: Option<String>,
    pub new: Option<String>,
}

fn sorted(mut value: Value) -> Value {
    value.sort_all_objects();
    value
}

fn lines(event: &Event) -> Option<(&'static str, Vec<String>)> {
    Some(match &event.what {
        EventKind::Model { shown, .. } => {
            let said = shown.iter().map(|message| {
                let calls = message.calls.iter().map(|call| format!(" {}({})", call.name, sorted(call.args.clone())));
                format!("{}: {}{}", text::name(message.role), message.text, String::from_iter(calls))
            });
            ("showed the model", said.collect())
        }
        EventKind::Outcome(account) => {
            let calls =
                account.pending.iter().map(|call| format!("{}({})", call.tool, sorted(call.args.clone().into())));
            ("showed the reviewer", calls.collect())
        }
        EventKind::Effect { route, payload, .. } => ("sent", vec![format!("{route} {}", sorted(payload.clone()))]),
        _ => return None,
    })
}

/// The first difference, by worker.
pub fn first_rewording(old: &[Event], new: &[Event]) -> Option<Rewording> {
    let mut lanes: BTreeMap<_, [Vec<String>; 2]> = BTreeMap::new();
    for (side, events) in [old, new].into_iter().enumerate() {
        for (worker, (deed, lines)) in events.iter().filter_map(|event| Some((event.worker?, lines(event)?))) {
            let lane = &mut lanes.entry((worker, deed)).or_default()[side];
            lane.extend(lines.iter().map(|line| GENERATED.replace_all(line, "…").into_owned()));
            // Parallel calls end in any order.
            if deed != "showed the model" {
                lane.sort();
            }
        }
    }
    lanes.into_iter().find_map(|((worker, deed), [old, new])| {
        let at = (0..old.len().max(new.len())).find(|at| old.get(*at) != new.get(*at))?;
        Some(Rewording {
            place: format!("worker {worker} {deed}"),
            old: old.get(at).cloned(),
            new: new.get(at).cloned(),
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(text: &str, args: Value) -> Vec<Event> {
        let calls = json!([{"id": "call_1_0", "name": "pay", "args": args}]);
        let shown = json!([{"role": "assistant", "calls": calls}, {"role": "tool", "text": text}]);
        let what = serde_json::from_value(json!({"kind": "model", "api": "chat", "shown": shown})).unwrap();
        vec![Event { seq: 1, ms: 0, worker: Some(2), boundary: None, job: String::new(), what }]
    }

    #[test]
    fn other_words_differ_and_other_ids_or_another_order_of_fields_do_not() {
        let old = shown("call_1_0 was declined in 0123456789abcdef0123", json!({"a": 1, "b": 2}));
        let same = shown("call_3_1 was declined in fedcba98765432100123", json!({"b": 2, "a": 1}));
        assert_eq!(first_rewording(&old, &same), None);
        let found = first_rewording(&old, &shown("Done.", json!({"a": 1, "b": 2}))).unwrap();
        assert_eq!(found.place, "worker 2 showed the model");
        assert_eq!([found.old.unwrap(), found.new.unwrap()], ["tool: … was declined in …", "tool: Done."]);
        assert!(first_rewording(&old, &shown("call_1_0 was declined in 0123456789abcdef0123", json!({}))).is_some());
    }
}
