//! `killpoint schema`. The copies in schemas/ are its output.

use anyhow::Result;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{Schema, schema_for};
use serde_json::{Value, json};

use crate::spec::adapter;
use crate::spec::scenario;
use crate::support::console;
use crate::support::exit::Exit;
use crate::{report, run};

/// How the description of a key begins that docs/lab/keys.md lists.
const LAB: &str = "Only for comparing SDKs: ";

#[derive(clap::Args)]
pub struct Args {
    format: Format,
}

#[derive(Clone, clap::ValueEnum)]
enum Format {
    Scenario,
    Workload,
    Provider,
    Adapter,
    Project,
    Report,
}

pub fn main(args: Args) -> Result<Exit> {
    let mut schema = match args.format {
        Format::Scenario => scenario::schema(),
        Format::Workload => schema_for!(scenario::Workload),
        Format::Provider => schema_for!(scenario::ProviderFile),
        Format::Adapter => schema_for!(adapter::Manifest),
        Format::Project => schema_for!(run::Project),
        Format::Report => schema_for!(report::Report),
    };
    if !matches!(args.format, Format::Report) {
        leave_out_lab(&mut schema);
    }
    console::json(&schema);
    Ok(Exit::Passed)
}

/// A file may still have these keys, but an editor neither offers nor describes them.
fn leave_out_lab(root: &mut Schema) {
    let mut hide = |schema: &mut Schema| {
        let Some(Value::Object(keys)) = schema.get_mut("properties") else { return };
        let is_lab = |key: &Value| key["description"].as_str().is_some_and(|words| words.starts_with(LAB));
        let names = Vec::from_iter(keys.iter().filter(|(_, key)| is_lab(key)).map(|(name, _)| name.clone()));
        keys.retain(|name, _| !names.contains(name));
        if !names.is_empty() {
            schema.insert("patternProperties".to_owned(), json!({format!("^({})$", names.join("|")): true}));
        }
    };
    RecursiveTransform(&mut hide).transform(root);
    loop {
        let text = root.as_value().to_string();
        let Some(Value::Object(definitions)) = root.get_mut("$defs") else { return };
        let count = definitions.len();
        definitions.retain(|name, _| text.contains(&format!("\"#/$defs/{name}\"")));
        if definitions.len() == count {
            return;
        }
    }
}
