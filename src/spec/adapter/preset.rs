//! Presets: the requests of a well-known server API, each a file in workers/presets.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::support::place::Place;
use crate::support::source::{Checked, Problem, Source, Within};
use crate::support::value::{self, Object};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Preset {
    /// The default of each `${NAME}`.
    with: Object,
    server: Value,
}

/// A preset's `[server]` table, with the manifest's `with` filled in.
pub fn load<T: DeserializeOwned>(name: &str, with: &Object) -> Checked<T> {
    let folder = Place::embedded("workers/presets");
    let broken = |error: anyhow::Error| Problem::at("preset", format!("{error:#}"));
    Problem::known("preset", "preset", name, folder.children().map_err(broken)?.iter().map(Place::name))?;
    let file = folder.join(format!("{name}.toml"));
    let mut preset: Preset = Source::read(&file).and_then(|source| source.parse()).map_err(broken)?;
    with.keys().try_for_each(|key| Problem::known(key, "setting", key, preset.with.keys())).under("with")?;
    preset.with.extend(with.clone());
    serde_json::from_value(fill(preset.server, &preset.with)).map_err(|error| Problem::at("with", error))
}

/// A string that is one `${NAME}` takes the value with its type.
fn fill(template: Value, with: &Object) -> Value {
    match template {
        Value::String(text) => {
            let whole = text.strip_prefix("${").and_then(|rest| with.get(rest.strip_suffix('}')?));
            let put = |text: String, (name, value)| text.replace(&format!("${{{name}}}"), &value::text(value));
            whole.cloned().unwrap_or_else(|| with.iter().fold(text, put).into())
        }
        Value::Array(items) => items.into_iter().map(|item| fill(item, with)).collect(),
        Value::Object(members) => members.into_iter().map(|(name, item)| (name, fill(item, with))).collect(),
        other => other,
    }
}
