//! `killpoint init`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::console::say;
use crate::exit::Exit;
use crate::place::Place;
use crate::text;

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
    /// The language of the worker
    #[arg(long, value_enum, default_value_t = Template::Node)]
    template: Template,
}

#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Template {
    Node,
    Python,
    Shell,
}

pub fn main(Args { dir, template }: Args) -> Result<Exit> {
    let starters = Place::embedded("starters");
    let mut files = vec![(starters.join("workflow.yml"), dir.join(".github/workflows/killpoint.yml"))];
    for (from, to) in [("common".to_owned(), dir.clone()), (text::name(template), dir.join(FOLDER))] {
        let from = starters.join(from);
        files.extend(from.sources()?.iter().map(|file| (from.join(file), to.join(file))));
    }
    let mut clashes: Vec<_> = files.iter().filter_map(|(_, to)| in_the_way(to)).map(shown).collect();
    clashes.dedup();
    ensure!(clashes.is_empty(), "nothing was written, because this exists already: {}", clashes.join(", "));

    let mut written = Vec::new();
    for (from, to) in &files {
        if let Err(error) = write(from, to, &mut written) {
            // Half a project would make the next try clash with this one.
            written.iter().for_each(|file| drop(fs::remove_file(file)));
            return Err(error).with_context(|| format!("cannot write {}", shown(to)));
        }
    }
    written.iter().for_each(|file| say(format!("Wrote {}", shown(file))));
    let mut next = "killpoint run".to_owned();
    if dir != Path::new(".") {
        next = format!("cd {} && {next}", text::line(&shlex::try_quote(&dir.to_string_lossy())?));
    }
    say(format!("\nNext: {next}\nThen describe your own agent in {FOLDER}/workload.toml."));
    Ok(Exit::Passed)
}

/// The file itself, a dangling link included, or something that is no folder where it needs one.
fn in_the_way(file: &Path) -> Option<&Path> {
    let nearest = file.ancestors().find(|path| path.symlink_metadata().is_ok())?;
    (nearest == file || !nearest.is_dir()).then_some(nearest)
}

fn write<'a>(from: &Place, to: &'a Path, written: &mut Vec<&'a Path>) -> Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = File::create_new(to)?;
    written.push(to);
    Ok(file.write_all(&from.read()?)?)
}

fn shown(path: &Path) -> String {
    text::line(&path.strip_prefix(".").unwrap_or(path).to_string_lossy())
}
