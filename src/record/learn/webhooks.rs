//! Writes `[server.webhooks]`, for the vendors whose webhooks the app was seen to need.

use indexmap::IndexMap;
use serde_json::json;

use super::sheet::Sheet;
use crate::record::recording::{AppRecording, SeenEndpoint};

/// What the replays showed of one vendor's webhooks.
#[derive(Clone, Default)]
pub struct Heeded {
    /// Those that the app takes, if it refused some.
    pub events: Option<Vec<String>>,
    /// The job ends the same if they never come.
    pub is_needless: bool,
    /// The variable that holds the signing secret, if the app refused them all.
    pub refused: Option<String>,
}

/// Gives what the user must see to.
pub fn write(
    sheet: &mut Sheet,
    recording: &AppRecording,
    tried: &IndexMap<String, Heeded>,
    is_draft: bool,
) -> Vec<String> {
    let (mut problems, mut written) = (Vec::new(), IndexMap::new());
    for (vendor, SeenEndpoint { path, is_given }) in &recording.endpoints {
        let (heeded, place) = (tried.get(vendor), path.as_deref().unwrap_or("the address that it gave"));
        let is_meant = match heeded {
            Some(Heeded { refused: Some(variable), .. }) => {
                problems.push(format!(
                    "the app refused each webhook of {vendor} at {place}, so none is sent. If the job needs them and \
                     their secret is not in {variable}, record again with --env {variable}=SECRET"
                ));
                false
            }
            Some(Heeded { is_needless: false, .. }) => true,
            None if is_draft => false,
            _ if *is_given => true,
            _ => {
                let why = if heeded.is_some() { "the job ends the same without them" } else { "they were not tried" };
                let guess = format!("the app takes webhooks of {vendor} at {place}, but {why}, so none is sent");
                sheet.ask(&format!("webhooks.{vendor}"), &guess, &["no", "yes"]) == "yes"
            }
        };
        let endpoint = json!({"path": path, "events": heeded.and_then(|it| it.events.as_ref())});
        written.extend(is_meant.then_some((vendor, endpoint)));
    }
    if !written.is_empty() {
        sheet.table(&["server", "webhooks"]);
        written.into_iter().for_each(|(vendor, endpoint)| sheet.set(vendor, endpoint));
    }
    problems
}
