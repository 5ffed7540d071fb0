//! `[hooks]`: the commands by which a trial reaches the app's own data.

use schemars::JsonSchema;
use serde::Deserialize;

/// Each is a command, which runs in the app's folder with the app's variables.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hooks {
    /// Loads the workload's records before the app first starts, so it may have to create the tables. It reads
    /// `{"records": {"orders/A100": {"status": "delivered"}}}` on stdin. A process that it leaves running lives until
    /// the trial ends.
    pub setup: Option<Vec<String>>,
    /// Applies a scenario's change of one record. It reads `{"record": "orders/A100", "set": {"status": "disputed"},
    /// "value": {...}}` on stdin, where `value` is the whole new record.
    pub change: Option<Vec<String>>,
    /// Prints the app's receipts, as `[{"id": "re_1"}]` with the provider's ids, or as `[{"operation":
    /// "refund_order:A100"}]`. It runs at the end, and after a step that expects receipts.
    pub receipts: Option<Vec<String>>,
    /// Prints the rows that are effects, as `[{"id", "tool", "args"}]`. It runs before each visit to a server, each
    /// report and each change, and after each step.
    pub effects: Option<Vec<String>>,
    /// Cleans up at the end of a trial, also after a failure.
    pub teardown: Option<Vec<String>>,
}

impl Hooks {
    pub(super) fn all(&self) -> [(&str, &Option<Vec<String>>); 5] {
        let Self { setup, change, receipts, effects, teardown } = self;
        [("setup", setup), ("change", change), ("receipts", receipts), ("effects", effects), ("teardown", teardown)]
    }
}
