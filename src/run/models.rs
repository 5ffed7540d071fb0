//! The options that choose a live model, and what they mean for a run.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use crate::report::{Identity, Report};
use crate::spec::adapter::Adapter;
use crate::spec::scenario::Case;
use crate::world::live::{self, Endpoint, HEADING, LiveModel, Settings, Source};

const KEY_VARIABLE: &str = "KILLPOINT_MODEL_KEY";

#[derive(Clone, Default, clap::Args)]
#[group(id = "live")]
pub struct ModelFlags {
    /// Ask a real model in place of the script: NAME (with --model-url), NAME@URL, or a URL alone
    #[arg(long, value_name = "MODEL", help_heading = HEADING)]
    model: Option<String>,
    /// The base URL of an OpenAI-compatible or Anthropic endpoint
    #[arg(long, value_name = "URL", requires = "model", help_heading = HEADING)]
    model_url: Option<String>,
    /// The variable that holds the key [default: KILLPOINT_MODEL_KEY]
    #[arg(long, value_name = "NAME", requires = "model", help_heading = HEADING)]
    model_key_env: Option<String>,
    #[command(flatten)]
    settings: Settings,
    #[arg(skip)]
    replay: Option<Models>,
}

/// The URL may hold a key.
impl fmt::Debug for ModelFlags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelFlags").finish_non_exhaustive()
    }
}

/// What answers each trial of a live run.
#[derive(Clone)]
pub struct Models {
    pub record: LiveModel,
    recorded: HashMap<Identity, Source>,
    otherwise: Source,
}

impl Models {
    pub fn source(&self, id: &Identity) -> Source {
        self.recorded.get(id).unwrap_or(&self.otherwise).clone()
    }
}

impl ModelFlags {
    /// Answers from a live report's trials, with no network. For a scripted report it changes nothing.
    pub fn replaying(report: &Report) -> Self {
        let replay = report.header.run.model.clone().map(|record| Models {
            record: LiveModel { replayed: true, ..record },
            recorded: report.trials.iter().map(|trial| (trial.id.clone(), Source::replay(&trial.events))).collect(),
            otherwise: Source::replay(&[]),
        });
        Self { replay, ..Self::default() }
    }

    /// The cases as the chosen model meets them. A replay's are a report's, and so already are.
    pub fn cases(&self, scripted: &[Arc<Case>]) -> Vec<Arc<Case>> {
        if self.model.is_none() {
            return scripted.to_vec();
        }
        live::unscripted(scripted, self.settings.instructions.as_deref(), self.settings.prompt.as_deref())
    }

    /// Checks the options. Nothing is called yet.
    pub fn models<'a>(&self, adapters: impl IntoIterator<Item = &'a Adapter>) -> Result<Option<Models>> {
        let Some(model) = &self.model else { return Ok(self.replay.clone()) };
        let (name, url) = match (split(model), &self.model_url) {
            ((name, Some(url)), None) => (name, url),
            ((name, None), Some(url)) => (name, url.as_str()),
            ((_, None), None) => bail!("--model needs a base URL: add --model-url URL, or write NAME@URL"),
            ((_, Some(_)), Some(_)) => bail!("--model and --model-url both give a URL: keep one"),
        };
        let sane = self.settings.temperature.is_none_or(|temperature| temperature.is_finite() && temperature >= 0.0);
        ensure!(sane, "--temperature must be a number from 0 up");
        let endpoint = Endpoint::new(name, url, self.key()?, &self.settings)?;
        for manifest in adapters.into_iter().map(|adapter| &adapter.manifest) {
            let leaks = |name: &&String| std::env::var(name).is_ok_and(|value| endpoint.secrets.are_in(&value));
            if let Some(variable) = manifest.pass_env.iter().find(leaks) {
                bail!(
                    "{variable} holds the model's key, and {} would pass it to workers: take it out of `pass_env`",
                    manifest.name
                );
            }
        }
        let record = endpoint.record.clone();
        Ok(Some(Models { record, recorded: HashMap::new(), otherwise: Source::Endpoint(Arc::new(endpoint)) }))
    }

    /// No vendor's variable is read unless it is named, so a key goes only where its owner sends it.
    fn key(&self) -> Result<Option<String>> {
        let variable = self.model_key_env.as_deref().unwrap_or(KEY_VARIABLE);
        crate::runtime::withhold(variable);
        let key = std::env::var(variable).ok();
        let key = key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        if self.model_key_env.is_some() {
            // The argument is not repeated, in case it is the key itself.
            key.as_ref().context("--model-key-env takes the name of a variable, and that variable is not set")?;
        }
        Ok(key)
    }
}

/// The name and the URL in `NAME`, `URL` or `NAME@URL`. Both a name and a URL can hold an `@`.
fn split(model: &str) -> (Option<&str>, Option<&str>) {
    let (name, url) = match model.split_once("://").map(|(head, _)| head.rfind('@')) {
        None => (model, None),
        Some(None) => ("", Some(model)),
        Some(Some(at)) => (&model[..at], Some(&model[at + 1..])),
    };
    (Some(name).filter(|name| !name.is_empty()), url)
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn a_name_and_a_url_may_each_hold_an_at_sign() {
        assert_eq!(split("m@2026"), (Some("m@2026"), None));
        assert_eq!(split("http://u:p@localhost/v1"), (None, Some("http://u:p@localhost/v1")));
        assert_eq!(split("m@2026@http://u:p@localhost"), (Some("m@2026"), Some("http://u:p@localhost")));
    }
}
