//! `killpoint init`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use crate::support::console::say;
use crate::support::exit::Exit;
use crate::support::place::Place;
use crate::support::text;

const EXAMPLES: &str = "\
Examples:
  killpoint init                            a Node project, here
  killpoint init my-app --template python";

/// The folder that a project's files share, apart from killpoint.toml and the workflow.
const FOLDER: &str = "killpoint";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The project's folder, which is created if it is missing
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// The language of the worker, or `server`
    #[arg(long, value_enum, default_value_t = Template::Node)]
    template: Template,
}

#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Template {
    Node,
    Python,
    Shell,
    /// A server in Python, which is driven from outside
    Server,
}

pub fn main(Args { dir, template }: Args) -> Result<Exit> {
    let starters = Place::embedded("starters");
    let mut files = vec![workflow(&starters, &dir)?];
    for (from, to) in [("common".to_owned(), dir.clone()), (text::name(template), dir.join(FOLDER))] {
        let from = starters.join(from);
        for file in from.sources()? {
            files.push((from.join(&file).read()?, to.join(file)));
        }
    }
    super::files::create(&files)?;
    let mut next = "killpoint run".to_owned();
    if dir != Path::new(".") {
        next = format!("cd {} && {next}", text::line(&shlex::try_quote(&dir.to_string_lossy())?));
    }
    say(format!("\nNext: {next}\nThen describe your own agent in {FOLDER}/workload.toml."));
    Ok(Exit::Passed)
}

/// The workflow and its place. GitHub reads workflows only at a repository's root, and runs them there.
fn workflow(starters: &Place, dir: &Path) -> Result<(Vec<u8>, PathBuf)> {
    let text = String::from_utf8(starters.join("workflow.yml").read()?)?;
    let named = |root: &Path, name: &str| root.join(".github/workflows").join(format!("{name}.yml"));
    let (here, project) = (real(Path::new("."))?, real(dir)?);
    let is_root = |folder: &&Path| [".git", ".github"].iter().any(|name| folder.join(name).exists());
    let root = project.ancestors().find(is_root).unwrap_or(&project);
    let inner = project.strip_prefix(root)?.to_string_lossy();
    if inner.is_empty() {
        return Ok((text.into(), named(dir, "killpoint")));
    }
    let root = root.strip_prefix(&here).unwrap_or(root);
    let taken = named(root, "killpoint").exists();
    let name = if taken { format!("killpoint-{}", inner.replace('/', "-")) } else { "killpoint".to_owned() };
    let text = text
        .replace("name: Killpoint\n", &format!("name: {}\n", json!(format!("Killpoint in {inner}"))))
        .replace("@REF\n", &format!("@REF\n        with:\n          working-directory: {}\n", yaml(&inner)))
        .replace("path: killpoint-out", &format!("path: {}", yaml(&format!("{inner}/killpoint-out"))));
    Ok((text.into(), named(root, &name)))
}

/// A path as a YAML string, for which JSON's quotes do.
fn yaml(path: &str) -> String {
    let is_plain = path.contains('/') && path.chars().all(|c| c.is_alphanumeric() || "/_-.".contains(c));
    if is_plain { path.to_owned() } else { json!(path).to_string() }
}

/// An absolute path without links, although its last folders may not exist yet.
fn real(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let found =
        path.ancestors().find_map(|above| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?)));
    Ok(found.unwrap_or(path).components().collect())
}
