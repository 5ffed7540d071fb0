//! `killpoint/answers.toml`: what the user has told the recorder. A typed answer is added at its end.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::recording::{Answered, AppRecording};
use crate::spec::scenario::Rule;
use crate::support::console::warn;
use crate::support::place::Place;
use crate::support::source::Source;
use crate::support::value;

pub const FILE: &str = "killpoint/answers.toml";

/// Of two entries on one thing, the later counts.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Answers {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub model: Vec<Said>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reply: Vec<Replied>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub record: Vec<Given>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub guess: Vec<Chosen>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Said {
    pub saw: Option<String>,
    pub say: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replied {
    pub path: String,
    pub json: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Given {
    pub key: String,
    pub json: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Chosen {
    pub about: String,
    pub answer: String,
}

impl Answers {
    pub fn load() -> Result<Self> {
        if Path::new(FILE).exists() { Source::read(&Place::Disk(FILE.into()))?.parse() } else { Ok(Self::default()) }
    }

    /// A failure costs only the typing, so the recording goes on.
    pub fn save(&self) {
        let append = || {
            std::fs::create_dir_all(Path::new(FILE).with_file_name(""))?;
            let mut file = std::fs::OpenOptions::new().create(true).append(true).open(FILE)?;
            anyhow::Ok(write!(file, "\n{}", toml::to_string(self)?)?)
        };
        append().unwrap_or_else(|error| warn(format!("cannot save the answer in {FILE}: {error}")));
    }

    pub fn choices(&self) -> IndexMap<String, String> {
        self.guess.iter().map(|chosen| (chosen.about.clone(), chosen.answer.clone())).collect()
    }

    /// They take the place of what the recording has on the same things.
    pub fn give(&self, recording: &mut AppRecording) -> Result<()> {
        let parse = |json: &str, what: &str| {
            value::parse(json.as_bytes()).map_err(|why| anyhow!("in {FILE}, `json` of {what}: {why}"))
        };
        for Said { saw, say } in &self.model {
            let rule = Rule { saw: saw.clone(), say: Some(say.clone()), ..Rule::default() };
            recording.says.retain(|other| *other != rule && (saw.is_none() || other.saw != *saw));
            recording.says.insert(0, rule);
        }
        for Replied { path, json } in &self.reply {
            recording.replies.shift_insert(0, path.clone(), parse(json, path)?);
        }
        for Given { key, json } in &self.record {
            let fields = parse(json, key)?.as_object().cloned();
            let fields = fields.with_context(|| format!("in {FILE}, `json` of {key} is no object"))?;
            recording.given.insert(key.clone(), fields.clone());
            recording.records.entry(key.clone()).or_default().extend(fields);
        }
        for index in 0..recording.outgoing.len() {
            let reply: Option<Value> = recording.reply_for(&recording.outgoing[index].request).cloned();
            if let (Answered::Stub(own), Some(reply)) = (&mut recording.outgoing[index].answered, reply) {
                *own = reply;
            }
        }
        Ok(())
    }
}
