//! Says what each field of an effect's request must be: an argument, a text with arguments in it, a constant, or free.

use serde_json::Value;

use super::effect::SeenEffect;
use super::places::{self, Places, Sample};
use super::sheet::Sheet;
use super::telling::names_recipient;
use super::{tree, wording};
use crate::spec::scenario::{ANY_TEXT, Field};
use crate::support::secrets::Secrets;
use crate::support::text;
use crate::support::value::{self, Object};

/// What apps call the main text of a message.
const BODIES: [&str; 5] = ["body", "text", "content", "message", "html"];
/// Words in the name of a field that a retry may change.
const COUNTS: [&str; 5] = ["attempt", "retr", "tries", "sequence", "version"];

/// One effect in the recording and in the replays.
pub struct Samples<'a> {
    /// With the arguments as the reviewer saw them.
    pub own: Sample<'a>,
    /// As the model gave them.
    pub proposed: &'a Object,
    pub same: Option<Sample<'a>>,
    pub varied: Option<Sample<'a>>,
    /// All that the reviewer was shown.
    pub review: &'a Value,
    pub secrets: &'a Secrets,
}

#[derive(Default)]
pub struct Rules {
    pub places: Places,
    /// The arguments that are inside its texts.
    pub quoted: Vec<String>,
    /// The fields of which nothing is known, since no replay worked.
    pub untried: Vec<(String, Value)>,
    /// The arguments that have a place by their value, and whose place did not follow them to another.
    pub strayed: Vec<String>,
}

impl Samples<'_> {
    pub fn rules(&self, effect: &SeenEffect<'_>, sheet: &mut Sheet) -> Rules {
        let others = Vec::from_iter(self.same.into_iter().chain(self.varied));
        let mut rules = Rules::default();
        for (place, list) in self.address_lists(&others) {
            rules.quoted.extend(value::placeholders_in(&list).into_iter().map(str::to_owned));
            rules.places.fields.insert(place, Field { is: Some(list), ..Field::default() });
        }
        rules.places.add(self.own, &others);
        // An app that sends something else than was approved has a bug, which must not become the rule.
        rules.strayed = rules.places.add(Sample { args: self.proposed, ..self.own }, &[]);
        rules.strayed.retain(|name| value::field(self.own.args, name) == value::field(self.proposed, name));

        let key = effect.sent.key_place(&effect.payload).or_else(|| effect.route.key.as_ref().map(text::name));
        for (place, sent) in tree::leaves(self.own.payload) {
            let is_key = key == Some(format!("body:{place}"));
            if rules.places.covers(&place) || is_key || *sent == "" || self.secrets.are_in(sent.to_string()) {
                continue;
            }
            // A field in which a second item would add a recipient holds the first. One that names the object which the
            // effect is on, as the payment of a refund, chooses as much.
            let chooses = names_recipient(&place)
                || effect.route.parent.as_ref().is_some_and(|parent| parent.by.contains(&place))
                || [place.clone(), format!("{}.1", place.trim_end_matches(".0"))]
                    .iter()
                    .any(|it| effect.route.is_sensitive(it));
            match self.rule(&place, sent, chooses) {
                Some(field) => self.settle(effect, place, field, &mut rules, sheet),
                // Whether it is the text that was approved needs no replay.
                None if value::text(sent).contains(' ')
                    && self.own.args.keys().any(|it| is_named_alike(it, &place)) =>
                {
                    self.settle(effect, place, Field { free: true, ..Field::default() }, &mut rules, sheet);
                }
                None => rules.untried.push((place, sent.clone())),
            }
        }
        rules
    }

    /// Several addresses may come in any order, so one rule holds them all. A list that is an argument needs none.
    fn address_lists(&self, others: &[Sample<'_>]) -> Vec<(String, Value)> {
        let parts = places::parts(self.own.args);
        let name_of = |sent: &Value| parts.iter().find(|(_, part)| value::unnamed(part) == *sent).map(|(name, _)| name);
        let list = |(place, sent): (String, &Value)| {
            let whole = value::unnamed(sent);
            let all = whole.as_array().filter(|all| all.len() > 1 && all.iter().all(value::is_address))?;
            let stays =
                others.iter().all(|it| value::at(it.payload, &place).map(value::unnamed).as_ref() == Some(&whole));
            let item = |sent: &Value| name_of(sent).map_or(sent.clone(), |name| format!("{{{name}}}").into());
            (stays && name_of(&whole).is_none()).then(|| (place, all.iter().map(item).collect()))
        };
        tree::nodes(self.own.payload).into_iter().filter_map(list).collect()
    }

    fn rule(&self, place: &str, sent: &Value, chooses: bool) -> Option<Field> {
        let again = self.same.or(self.varied).map(|same| value::at(same.payload, place));
        let (is, free) =
            (|is: Value| Field { is: Some(is), ..Field::default() }, Field { free: true, ..Field::default() });
        let is_stable = again.map(|again| again.is_some_and(|again| value::same(again, sent)));
        if let Some(text) = sent.as_str() {
            let [same, varied] = [self.same, self.varied]
                .map(|sample| sample.and_then(|it| Some((value::at(it.payload, place)?.as_str()?, it.args))));
            let template = wording::template((text, self.own.args), same, varied);
            if value::placeholders(&template).next().is_some() || text.contains(' ') && is_stable.is_some() && !chooses
            {
                return Some(if template.trim() == ANY_TEXT { free } else { is(template.into()) });
            }
        }
        let (name, text) = (tree::name(place), value::text(sent));
        let is_count = text.parse::<f64>().is_ok() && !tree::names_id(place);
        let counts = COUNTS.iter().any(|word| name.contains(word)) || !is_count && wording::is_counter(&text);
        match is_stable {
            Some(false) => Some(free),
            _ if chooses => Some(is(sent.clone())),
            Some(true) => {
                Some(if counts || wording::is_date(&text) || text.contains('{') { free } else { is(sent.clone()) })
            }
            None => None,
        }
    }

    /// Text that the reviewer has not seen is a question.
    fn settle(&self, effect: &SeenEffect<'_>, place: String, mut field: Field, rules: &mut Rules, sheet: &mut Sheet) {
        let template = field.is.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned();
        let sent = value::at(self.own.payload, &place).and_then(Value::as_str).unwrap_or_default();
        let was_shown = self.review.is_null()
            || tree::leaves(self.review).iter().any(|(_, it)| it.as_str().is_some_and(|it| it.contains(sent.trim())));
        let is_draft = |(name, part): &(String, &Value)| {
            part.as_str().is_some_and(|it| it.contains(' ')) && !rules.places.has(name) && !rules.quoted.contains(name)
        };
        let drafts = Vec::from_iter(places::parts(self.own.args).into_iter().filter(is_draft).map(|(name, _)| name));
        let about = format!("text.{}.{place}", effect.name);
        let quotes = |name: &String| template.contains(&format!("{{{name}}}"));
        let is_sent = |name: &String| {
            let draft = value::field(self.own.args, name).and_then(Value::as_str).unwrap_or_default();
            tree::leaves(self.own.payload).iter().any(|(_, it)| it.as_str().is_some_and(|it| it.contains(draft)))
        };
        let bound =
            match (drafts.iter().find(|name| quotes(name)), drafts.iter().find(|name| is_named_alike(name, &place))) {
                (Some(name), _) if !was_shown && template.trim() != format!("{{{name}}}") => {
                    let guess = format!(
                        "the app may send `{name}` as {template:?}, although the reviewer did not see the rest"
                    );
                    (sheet.ask(&about, &guess, &["meant", "bug"]) == "bug").then_some(name)
                }
                (None, Some(name)) if !was_shown && !is_sent(name) && sent.contains(' ') => {
                    let guess = format!(
                        "it is a bug that the app sends {:?} where the reviewer saw `{name}`",
                        text::clip(sent, 60)
                    );
                    (sheet.ask(&about, &guess, &["bug", "meant"]) == "bug").then_some(name)
                }
                _ => None,
            };
        if let Some(name) = bound {
            field = Field { is: Some(format!("{{{name}}}").into()), ..Field::default() };
        }
        rules.quoted.extend(field.is.iter().flat_map(value::placeholders_in).map(str::to_owned));
        rules.places.fields.insert(place, field);
    }
}

fn is_named_alike(arg: &str, place: &str) -> bool {
    let (arg, place) = (tree::name(arg), tree::name(place));
    arg == place || BODIES.contains(&&*place) && BODIES.iter().chain(&["draft"]).any(|word| arg.ends_with(word))
}
