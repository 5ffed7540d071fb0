//! The files beside `report.json`, and what the terminal shows. Each is drawn from the report alone.

mod blind;
mod blocks;
mod coverage;
mod findings;
mod gaps;
pub mod github;
mod html;
mod junit;
mod map;
mod markdown;
mod summary;
mod tally;
pub mod terminal;
#[cfg(test)]
mod tests;
mod words;

use std::io::Write;
use std::path::Path;

use anyhow::Result;

use super::{Header, Section, Trial, escape};
use crate::lab::rates::Rates;

const MARKDOWN: &str = "report.md";
const HTML: &str = "report.html";
/// In the order of [`all`].
pub const FILES: &[&str] = &["junit.xml", MARKDOWN, HTML];

/// Sees each trial once and in order, so that no view needs a whole report in memory.
pub trait View {
    fn add(&mut self, trial: &Trial) -> Result<()>;
    fn finish(self: Box<Self>, file: &mut dyn Write) -> Result<()>;
}

fn sections(header: &Header) -> Vec<Box<dyn Section + '_>> {
    let rates: Box<dyn Section> = Box::new(Rates::new(header));
    [rates].into_iter().chain(coverage::section(header)).collect()
}

/// `scratch` is a folder for temporary files.
pub fn all<'a>(header: &'a Header, scratch: &Path) -> Result<Vec<Box<dyn View + 'a>>> {
    Ok(vec![
        Box::new(junit::Junit::new(header, scratch)?),
        Box::new(markdown::Markdown::new(header)),
        Box::new(html::Html::new(header, scratch)?),
    ])
}
