//! The trials of `report.html`, in compressed blocks that the page opens only when asked.
//! templates/data.js has their types. Within a block, what trials have in common is stored once.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::json;

use super::words;
use crate::check::history::EventKind;
use crate::check::{Judgement, Verdict};
use crate::report::{Header, Trial};

/// Opening a trial costs one block of about this size.
const BLOCK_BYTES: usize = 1 << 20;

pub struct Blocks {
    spool: File,
    /// The place of the open block's first trial in the report.
    first: usize,
    block: Block,
    bytes: usize,
}

#[derive(Default, Serialize)]
struct Block {
    /// JSON texts, which the page parses only for the trial that it shows.
    shared: IndexSet<String>,
    trials: Vec<Packed>,
}

#[derive(Serialize)]
struct Packed {
    adapter: String,
    scenario: String,
    repeat: u32,
    verdict: Verdict,
    ending: String,
    logs: Vec<String>,
    rerun: String,
    /// These three are places in `shared`.
    setting: usize,
    judged: usize,
    events: Vec<usize>,
    /// The milliseconds from each event's predecessor, which compress better than its time.
    waits: Vec<u64>,
}

#[derive(Serialize)]
struct Told<'a> {
    says: String,
    channel: &'static str,
    worker: Option<usize>,
    boundary: Option<&'a str>,
    what: &'a EventKind,
}

impl Blocks {
    pub fn new(scratch: &Path) -> Result<Self> {
        Ok(Self { spool: tempfile::tempfile_in(scratch)?, first: 0, block: Block::default(), bytes: 0 })
    }

    pub fn add(&mut self, header: &Header, trial: &Trial) -> Result<()> {
        let Trial { id, judgement, logs, events, .. } = trial;
        let case = header.cases.get(&id.case_key());
        let setting = self.share(&json!({
            "title": case.map_or("", |case| &case.scenario.title),
            "records": case.map(|case| case.first_records()).unwrap_or_default(),
        }))?;
        let judged = self.share(&json!({
            // The timeline shows the workers, and their pids would keep repeats from being shared.
            "judgement": Judgement { workers: Vec::new(), ..judgement.clone() },
            "remedies": words::advice(trial, &judgement.violations),
            "stoppedBy": judgement.stopped_by.map(|layer| words::layer(header, &id.adapter, layer)),
            "unchecked": Vec::from_iter(words::unchecked(judgement)),
        }))?;
        let (mut told, mut waits, mut ms) = (Vec::new(), Vec::new(), 0);
        for event in events {
            let (says, channel, boundary) = (event.describe(), event.channel(), event.boundary.as_deref());
            told.push(self.share(&Told { says, channel, worker: event.worker, boundary, what: &event.what })?);
            waits.push(event.ms.saturating_sub(ms));
            ms = ms.max(event.ms);
        }
        self.bytes += 300 + 16 * events.len();
        self.block.trials.push(Packed {
            adapter: id.adapter.clone(),
            scenario: id.case_key(),
            repeat: id.repeat,
            verdict: judgement.verdict,
            ending: words::ending(judgement),
            logs: logs.clone(),
            rerun: header.rerun(id),
            setting,
            judged,
            events: told,
            waits,
        });
        if self.bytes >= BLOCK_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn finish(mut self, file: &mut dyn Write) -> Result<()> {
        if !self.block.trials.is_empty() {
            self.flush()?;
        }
        self.spool.rewind()?;
        io::copy(&mut self.spool, file)?;
        Ok(())
    }

    fn share(&mut self, value: &impl Serialize) -> Result<usize> {
        let text = serde_json::to_string(value)?;
        let length = text.len();
        let (place, is_new) = self.block.shared.insert_full(text);
        self.bytes += if is_new { length } else { 0 };
        Ok(place)
    }

    fn flush(&mut self) -> Result<()> {
        let block = std::mem::take(&mut self.block);
        let mut zip = GzEncoder::new(Vec::new(), Compression::default());
        zip.write_all(&serde_json::to_vec(&block)?)?;
        let (first, end) = (self.first, self.first + block.trials.len());
        let data = BASE64_STANDARD.encode(zip.finish()?);
        writeln!(self.spool, r#"<script type="text/plain" data-first="{first}" data-end="{end}">{data}</script>"#)?;
        (self.first, self.bytes) = (end, 0);
        Ok(())
    }
}
