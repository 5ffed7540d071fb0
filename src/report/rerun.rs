//! The command line that runs one trial of a report again.

use super::{Header, Identity};
use crate::world::live::LiveModel;

impl Header {
    pub fn rerun(&self, id: &Identity) -> String {
        let case = self.cases.get(&id.case_key());
        let suite = case.filter(|case| !case.built_in).map_or(&id.suite, |case| &case.file);
        let adapter = self.adapters.get(&id.adapter).map_or(&id.adapter, |record| &record.argument);
        let (label, seed) = (id.label(), self.run.seed_of(id).to_string());
        let mut words = vec!["killpoint", "run", suite, "--adapter", adapter];
        let joined = format!("--scenario={label}");
        words.extend(if label.starts_with('-') { vec![&*joined] } else { vec!["--scenario", &label] });
        let takes_workload = case.is_none_or(|case| case.scenario.portable || case.scenario.workload.is_none());
        words.extend(self.run.workload.iter().filter(|_| takes_workload).flat_map(|workload| ["--workload", workload]));
        let pinned = self.adapters.get(&id.adapter).is_some_and(|record| record.lock.is_some());
        words.extend(self.run.with.iter().filter(|_| pinned).flat_map(|pin| ["--with", pin]));
        words.extend(["--seed", &seed].into_iter().filter(|_| seed != "0"));
        words.extend(self.run.startup.iter().map(String::as_str));
        let live = self.run.model.iter().flat_map(LiveModel::flags).collect::<Vec<_>>();
        words.extend(live.iter().map(String::as_str));
        let plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "-_,=+./@:".contains(c));
        let quoted = words
            .into_iter()
            .map(|word| if plain(word) { word.into() } else { shlex::try_quote(word).unwrap_or(word.into()) });
        Vec::from_iter(quoted).join(" ")
    }
}
