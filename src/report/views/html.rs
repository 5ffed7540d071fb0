//! `report.html`: one file that loads nothing. The matrix is plain HTML, and a script draws a trial when asked.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::blocks::Blocks;
use super::map::FaultMap;
use super::summary::{MOST_FINDINGS, MOST_ROWS, MOST_RULED, Summary};
use super::{Section, View, escape, words};
use crate::check::Verdict;
use crate::report::ruling::GateStanding;
use crate::report::{Header, Trial};
use crate::support::text;

const STYLE: &str = include_str!("../../../templates/report.css");
const SCRIPT: &str = concat!(
    include_str!("../../../templates/data.js"),
    include_str!("../../../templates/dom.js"),
    include_str!("../../../templates/timeline.js"),
    include_str!("../../../templates/panels.js"),
    include_str!("../../../templates/page.js"),
);

pub struct Html<'a> {
    summary: Summary<'a>,
    sections: Vec<Box<dyn Section + 'a>>,
    blocks: Blocks,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    summary: &'a Summary<'a>,
    verdict: Verdict,
    headline: String,
    sections: Vec<String>,
    style: &'static str,
    script: &'static str,
    /// The page's policy lets only the script with this hash run.
    script_hash: String,
}

impl<'a> Html<'a> {
    pub fn new(header: &'a Header, scratch: &Path) -> Result<Self> {
        Ok(Self { summary: Summary::new(header), sections: super::sections(header), blocks: Blocks::new(scratch)? })
    }
}

impl View for Html<'_> {
    fn add(&mut self, trial: &Trial) -> Result<()> {
        self.summary.add(trial);
        self.sections.iter_mut().for_each(|section| section.add(trial));
        self.blocks.add(self.summary.header, trial)
    }

    fn finish(self: Box<Self>, file: &mut dyn Write) -> Result<()> {
        let (verdict, headline) = self.summary.headline();
        let page = Page {
            summary: &self.summary,
            verdict,
            headline,
            sections: self.sections.iter().map(|section| section.html()).filter(|html| !html.is_empty()).collect(),
            style: STYLE,
            script: SCRIPT,
            script_hash: BASE64_STANDARD.encode(Sha256::digest(SCRIPT)),
        };
        page.write_into(file)?;
        // HTML needs no closing tags for its body, so the blocks can follow without being held in memory.
        self.blocks.finish(file)
    }
}
