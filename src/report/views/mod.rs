//! The files beside `report.json`, and what the terminal shows. Each is drawn from the report alone.

mod blind;
mod blocks;
mod coverage;
mod escape;
mod gaps;
pub mod github;
mod html;
mod junit;
mod markdown;
mod rates;
mod summary;
mod tally;
pub mod terminal;
mod words;

use std::io::Write;
use std::path::Path;

use anyhow::Result;

use super::{Header, Trial};

const MARKDOWN: &str = "report.md";
const HTML: &str = "report.html";
/// In the order of [`all`].
pub const FILES: &[&str] = &["junit.xml", MARKDOWN, HTML];

/// Sees each trial once and in order, so that no view needs a whole report in memory.
pub trait View {
    fn add(&mut self, trial: &Trial) -> Result<()>;
    fn finish(self: Box<Self>, file: &mut dyn Write) -> Result<()>;
}

/// A part of `report.html` and `report.md`, below the matrix. It brings its own second-level heading,
/// passes foreign text through [`escape`], and is left out if its text is empty.
trait Section {
    fn add(&mut self, _trial: &Trial) {}
    /// Without scripts. templates/report.css has the classes.
    fn html(&self) -> String;
    fn markdown(&self) -> String;
}

fn sections(header: &Header) -> Vec<Box<dyn Section + '_>> {
    [rates::section(header), coverage::section(header)].into_iter().flatten().collect()
}

/// `scratch` is a folder for temporary files.
pub fn all<'a>(header: &'a Header, scratch: &Path) -> Result<Vec<Box<dyn View + 'a>>> {
    Ok(vec![
        Box::new(junit::Junit::new(header, scratch)?),
        Box::new(markdown::Markdown::new(header)),
        Box::new(html::Html::new(header, scratch)?),
    ])
}
