//! `killpoint/recording.json`: the recording with no credential in it, from which `--again` learns.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::learn::{self, LearntProject};
use super::recording::AppRecording;
use crate::spec::adapter::{read_secret, secret_variable};
use crate::support::secrets::{MASK, Secrets};
use crate::support::{client, text, value};

pub const FILE: &str = "killpoint/recording.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Kept {
    format: u32,
    /// A fingerprint of each file that was written from it. One that is unchanged may be replaced.
    pub written: Vec<String>,
    /// The credentials that a replay needs, by their names under `{secret}`.
    secrets: Vec<String>,
    /// What stands for each of the others.
    masks: Vec<String>,
    recording: Value,
}

impl Kept {
    pub fn of(recording: &AppRecording, project: &LearntProject) -> Self {
        let mut whole = json!(recording);
        whole["launch"] = json!(project.launch);
        let mut all =
            Vec::from_iter(project.secrets.iter().map(|(name, it)| (it.clone(), format!("{{secret.{name}}}"))));
        // Each keeps a mask of its own, so that it can still be followed from a reply to a request.
        let mut masks: Vec<String> = Vec::new();
        let mut mask = |secret: &str| {
            let at = masks.iter().position(|known| known == secret).unwrap_or_else(|| {
                masks.push(secret.to_owned());
                masks.len() - 1
            });
            format!("{MASK}-{at:04}")
        };
        let named = recording.visits.iter().flat_map(learn::credentials_of).filter(|it| !it.is_empty());
        all.extend(named.map(|secret| (secret.clone(), mask(&secret))));
        for (secret, stand_in) in &all {
            let mut one = Secrets::new();
            one.add(secret);
            for part in ["visits", "turns", "outgoing", "log"] {
                whole[part] = one.replace_in_value(whole[part].take(), &mut |_| Some(stand_in.clone()));
            }
            for visit in whole["visits"].as_array_mut().into_iter().flatten() {
                replace_short(visit, secret, stand_in);
            }
        }
        for visit in whole["visits"].as_array_mut().into_iter().flatten() {
            let cookies = visit["headers"].get_mut("cookie").into_iter();
            cookies.for_each(|all| {
                *all = Vec::from_iter(
                    value::text(all).split(';').map(|it| it.split('=').next().unwrap_or_default().to_owned() + "="),
                )
                .join(";")
                .into()
            });
        }
        let launch = whole["launch"].take();
        let mut whole = recording.secrets.replace_in_value(whole, &mut |secret| Some(mask(secret)));
        whole["launch"] = launch;
        let masks = (0..masks.len()).map(|at| format!("{MASK}-{at:04}")).collect();
        Self {
            format: FORMAT,
            written: Vec::new(),
            secrets: project.secrets.keys().cloned().collect(),
            masks,
            recording: whole,
        }
    }

    pub fn save(&self) -> Result<()> {
        let write = || {
            let folder = Path::new(FILE).with_file_name("");
            std::fs::create_dir_all(&folder)?;
            // A temporary file is its owner's alone.
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(json!(self).to_string().as_bytes())?;
            anyhow::Ok(file.persist(FILE).map(drop)?)
        };
        write().with_context(|| format!("cannot write {FILE}"))
    }

    pub fn load() -> Result<Self> {
        let bytes = std::fs::read(FILE)
            .with_context(|| format!("cannot read {FILE}, which `killpoint record -- COMMAND` writes"))?;
        let kept: Self = serde_json::from_slice(&bytes).with_context(|| format!("{FILE} is no recording"))?;
        ensure!(kept.format <= FORMAT, "{FILE} is from a later version of Killpoint");
        Ok(kept)
    }

    /// With the credentials that the user's variables give.
    pub fn recording(&self) -> Result<AppRecording> {
        let (mut whole, mut secrets) = (self.recording.clone(), Secrets::new());
        for name in &self.secrets {
            let secret = read_secret(name);
            let secret =
                secret.with_context(|| format!("the recording holds no credential: set {}", secret_variable(name)))?;
            let mut placeholder = Secrets::new();
            placeholder.add(&format!("{{secret.{name}}}"));
            whole = placeholder.replace_in_value(whole, &mut |_| Some(secret.clone()));
            secrets.add(&secret);
        }
        let recording: AppRecording =
            serde_json::from_value(whole).with_context(|| format!("{FILE} is no recording"))?;
        // What the app gave its user, such as a session's token, is no secret of the project's.
        let sent = text::list(recording.outgoing.iter().map(|sent| json!(sent)));
        self.masks.iter().filter(|mask| sent.contains(*mask)).for_each(|mask| secrets.add_sent(mask));
        Ok(AppRecording { secrets, ..recording })
    }
}

/// One that is too short to be searched for is replaced where it is a whole value.
fn replace_short(part: &mut Value, secret: &str, stand_in: &str) {
    match part {
        Value::String(text) if text == secret => *text = stand_in.to_owned(),
        Value::String(text) => {
            let quoted = text.replace(&json!(secret).to_string(), &json!(stand_in).to_string());
            let ends = [format!("={}", client::escape(secret)), format!(" {secret}")];
            let pair = |pair: &str| match ends.iter().find_map(|end| Some((pair.strip_suffix(end)?, &end[..1]))) {
                Some((name, sign)) => format!("{name}{sign}{stand_in}"),
                None => pair.to_owned(),
            };
            *text = Vec::from_iter(quoted.split('&').map(pair)).join("&");
        }
        Value::Array(items) => items.iter_mut().for_each(|item| replace_short(item, secret, stand_in)),
        Value::Object(members) => members.values_mut().for_each(|member| replace_short(member, secret, stand_in)),
        _ => {}
    }
}
