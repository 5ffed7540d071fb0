//! What every view says of a trial. The text is not yet safe for any medium.

use indexmap::IndexSet;

use crate::check::{Judgement, Layer, Verdict, Violation};
use crate::report::{Header, Identity, Trial, advice, cause};
use crate::spec::protocol::Outcome;
use crate::support::text;

pub fn violation(violation: &Violation) -> String {
    format!("{}: {}", text::name(violation.invariant), violation.message)
}

/// Why the trial is no pass.
pub fn findings(judgement: &Judgement) -> Vec<String> {
    let violations = judgement.violations.iter().map(violation);
    let doubts = judgement.doubts.iter().map(|doubt| format!("doubt: {doubt}"));
    let lack = judgement.reason.iter().filter(|_| judgement.verdict == Verdict::Unsupported);
    violations.chain(doubts).chain(lack.map(|reason| format!("unsupported: {reason}"))).collect()
}

/// What usually fixes these violations of a trial, but for those that follow from another.
pub fn advice<'a>(trial: &Trial, violations: impl IntoIterator<Item = &'a Violation>) -> IndexSet<String> {
    let symptoms = cause::symptoms(&trial.judgement);
    let telling = violations.into_iter().filter(|violation| symptoms.contains_key(&cause::symptom(violation)));
    telling.filter_map(|violation| advice::advice(violation, &trial.triggers)).collect()
}

/// Such as `2 sends, 1 receipt, completed`. Empty where the counts mean nothing.
pub fn ending(judgement: &Judgement) -> String {
    if !judgement.verdict.is_concluded() {
        return String::new();
    }
    let (sends, receipts) = (text::count(judgement.sends, "send"), text::count(judgement.receipts, "receipt"));
    format!("{sends}, {receipts}, {}", outcome(judgement))
}

/// The outcome, or the reason for blocking. One that the app did not give is shown with the word that it did.
pub fn outcome(judgement: &Judgement) -> String {
    if let Some(word) = judgement.inferred_from() {
        let said = word.map(|word| format!(", said `{}`", text::clip(word, 24))).unwrap_or_default();
        return format!("{} (inferred{said})", text::name(judgement.outcome));
    }
    let reason = judgement.reason.as_ref().filter(|_| judgement.outcome == Outcome::Blocked);
    reason.map_or_else(|| text::name(judgement.outcome), |reason| text::clip(reason, 24))
}

/// A case's key, without its suite if the run has only one.
pub fn case_name<'a>(header: &Header, key: &'a str) -> &'a str {
    let case = header.cases.get(key).filter(|_| header.run.suites.len() == 1);
    case.and_then(|case| key.get(case.suite.len() + 1..)).unwrap_or(key)
}

pub fn title<'a>(header: &'a Header, id: &Identity) -> &'a str {
    header.cases.get(&id.case_key()).map_or("", |case| &case.scenario.title)
}

/// What the trial gives no assurance of.
pub fn unchecked(judgement: &Judgement) -> impl Iterator<Item = String> {
    judgement.unchecked().map(text::name).chain(judgement.unchecked.iter().map(|remark| remark.message.clone()))
}

/// Completes `stopped by`.
pub fn layer(header: &Header, spec: &str, layer: Layer) -> &'static str {
    // Of anyone else's app the history shows only that nothing was sent.
    let has_sdk = header.adapters.get(spec).is_some_and(|own| own.built_in && !own.environment.versions.is_empty());
    match layer {
        Layer::Sdk if has_sdk => "the SDK",
        Layer::Sdk => "the app",
        Layer::Service => "the service",
        Layer::Provider => "the provider",
        Layer::Nobody => "nobody",
    }
}

/// A line for each event, with `!` before those that show a violation. The lines hold no control characters.
pub fn timeline(trial: &Trial) -> impl Iterator<Item = String> {
    trial.events.iter().map(|event| {
        let offends = trial.judgement.cites(event.seq);
        let said = text::line(&text::clip(&event.describe(), 400));
        format!("{}{:>4}  {:<10}  {said}", if offends { '!' } else { ' ' }, event.seq, event.actor())
    })
}
