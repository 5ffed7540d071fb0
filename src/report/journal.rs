//! Finished trials, appended to a file as they end. A run of any length needs little memory, and
//! one that is killed loses none of them.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::output::{LOGS, file_name};
use super::{Header, Identity, OWN_FOLDER, Output, Trial, masking};
use crate::check::Verdict;
use crate::support::exit::Fatal;
use crate::support::{secrets, text};

const FILE: &str = "journal.jsonl";
/// A line that says that the app has sent credentials, which the journal must not hold.
const SENT: &[u8] = b"{\"sent_credentials\":true}\n";

pub struct Journal {
    file: File,
    end: u64,
    /// Where each trial's line starts, and its length.
    lines: HashMap<Identity, (u64, usize)>,
    /// The run that wrote it knew of credentials that only the app can tell.
    pub knew_more: bool,
}

/// A line that voids the earlier trials of one adapter.
#[derive(Serialize, Deserialize)]
struct Forget {
    forget: String,
}

impl Journal {
    /// With `resume`, keeps the trials that an unfinished run of the same plan concluded.
    pub fn open(output: &Output, header: &Header, resume: bool) -> Result<Self> {
        let timeless = Header { run: header.run.essence(), ..header.clone() };
        let first = format!("{{\"format\":1,\"plan\":\"{}\"}}\n", text::fingerprint(serde_json::to_vec(&timeless)?));
        let file = File::options().read(true).append(true).create(true).open(output.work().join(FILE))?;
        let mut journal = Self { file, end: 0, lines: HashMap::new(), knew_more: false };
        if resume {
            journal.load(&first)?;
        }
        journal.file.set_len(journal.end)?;
        if journal.end == 0 {
            for stale in fs::read_dir(output.work())?.flatten().filter(|entry| entry.path().is_dir()) {
                fs::remove_dir_all(stale.path())?;
            }
            journal.file.write_all(first.as_bytes())?;
            journal.end = first.len() as u64;
        }
        Ok(journal)
    }

    fn load(&mut self, first: &str) -> Result<()> {
        let mut reader = BufReader::new(&self.file);
        let mut line = Vec::new();
        // A line without its end was being written when the run died.
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            if self.end == 0 && line != first.as_bytes() {
                bail!(
                    "the unfinished run in this folder had other scenarios, adapters or options: drop --resume to \
                     start afresh.\nAn adapter counts as another when its files differ. {OWN_FOLDER}"
                );
            }
            if let Ok(trial) = serde_json::from_slice::<Trial>(&line)
                && trial.judgement.verdict != Verdict::Inconclusive
            {
                self.lines.insert(trial.id, (self.end, line.len()));
            } else if let Ok(Forget { forget }) = serde_json::from_slice(&line) {
                self.lines.retain(|id, _| id.adapter != forget);
            }
            self.knew_more |= line == SENT;
            self.end += line.len() as u64;
            line.clear();
        }
        Ok(())
    }

    pub fn has(&self, id: &Identity) -> bool {
        self.lines.contains_key(id)
    }

    /// Drops the trials of an adapter for good, and says how many there were.
    pub fn forget(&mut self, spec: &str) -> Result<usize> {
        let dropped = self.lines.extract_if(|id, _| id.adapter == spec).count();
        if dropped > 0 {
            self.append(&Forget { forget: spec.to_owned() })?;
        }
        Ok(dropped)
    }

    /// Where a trial's logs are written while it runs, up to the worker's number.
    pub fn live_logs(output: &Output, id: &Identity) -> std::path::PathBuf {
        output.work().join(LOGS).join(log_prefix(id))
    }

    pub fn add(&mut self, output: &Output, trial: &mut Trial, logs: &[Vec<u8>]) -> Result<()> {
        for (index, log) in logs.iter().enumerate().filter(|(_, log)| !log.is_empty()) {
            let name = format!("{}{}.log", log_prefix(&trial.id), index + 1);
            trial.logs.push(output.keep_log(&name, log)?);
        }
        if !self.knew_more && secrets::known().any_was_sent() {
            self.file.write_all(SENT)?;
            (self.end, self.knew_more) = (self.end + SENT.len() as u64, true);
        }
        let place = self.append(trial)?;
        self.lines.insert(trial.id.clone(), place);
        Ok(())
    }

    /// Takes the credentials that were learnt since out of the finished trials, and out of every log.
    pub fn mask_all(&mut self, output: &Output, header: &Header) -> Result<()> {
        if secrets::known().is_empty() {
            return Ok(());
        }
        let mut logs = fs::read_dir(output.work().join(LOGS)).into_iter().flatten();
        let masked = logs.try_for_each(|log| masking::log(&log?.path())).map_err(Into::into);
        let failed = || Fatal::machine(format!("cannot mask the credentials in {}", output.work().display()));
        masked.and_then(|()| self.mask_trials(output, header)).with_context(failed)
    }

    /// Writes the file anew beside itself, so that a kill loses nothing.
    fn mask_trials(&mut self, output: &Output, header: &Header) -> Result<()> {
        let path = output.work().join(FILE);
        let lines = || File::open(&path).map(|file| BufReader::new(file).split(b'\n'));
        if !lines()?.map_while(Result::ok).any(|line| secrets::known().are_in(line)) {
            return Ok(());
        }
        let (mut start, mut end, mut moved) = (0, 0, HashMap::new());
        Output::replace(&path, |file| {
            for line in lines()? {
                let mut line = line?;
                let length = line.len() as u64 + 1;
                if secrets::known().are_in(&line)
                    && let Ok(Trial { id, logs, events, .. }) = serde_json::from_slice(&line)
                    && let Some(case) = header.cases.get(&id.case_key())
                {
                    line =
                        serde_json::to_vec(&Trial { logs, ..Trial::judge(id, case, masking::history(case, events)) })?;
                }
                line.push(b'\n');
                file.write_all(&line)?;
                moved.insert(start, (end, line.len()));
                (start, end) = (start + length, end + line.len() as u64);
            }
            Ok(())
        })?;
        (self.file, self.end) = (File::options().read(true).append(true).open(&path)?, end);
        self.lines.values_mut().for_each(|place| *place = moved[&place.0]);
        Ok(())
    }

    fn append(&mut self, entry: &impl Serialize) -> Result<(u64, usize)> {
        let mut line = serde_json::to_vec(entry)?;
        line.push(b'\n');
        self.file.write_all(&line)?;
        let start = self.end;
        self.end += line.len() as u64;
        Ok((start, line.len()))
    }

    /// Those of the plan that have ended, in the report's order.
    pub fn trials(&self, header: &Header) -> impl Iterator<Item = Result<Trial>> {
        header.plan().filter_map(|id| self.get(&id))
    }

    fn get(&self, id: &Identity) -> Option<Result<Trial>> {
        let &(start, length) = self.lines.get(id)?;
        let mut line = vec![0; length];
        Some(
            self.file
                .read_exact_at(&mut line, start)
                .map_err(Into::into)
                .and_then(|()| Ok(serde_json::from_slice(&line)?)),
        )
    }
}

fn log_prefix(id: &Identity) -> String {
    let id = id.to_string();
    format!("{}.{}.worker-", file_name(&id), &text::fingerprint(&id)[..6])
}
