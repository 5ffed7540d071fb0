//! Work that many callers ask for at once, and that this process does only once.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow};
use tokio::sync::OnceCell;

/// A failure is kept too, so that ten adapters do not each wait for the same absent network.
type Slot<T> = Arc<OnceCell<Result<T, String>>>;

pub struct Once<T>(Mutex<BTreeMap<String, Slot<T>>>);

impl<T: Clone> Once<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub async fn get(&self, key: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        let slot = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key.to_owned()).or_default().clone();
        let work = Box::pin(work);
        let result = slot.get_or_init(|| async { work.await.map_err(|error| format!("{error:#}")) }).await;
        result.clone().map_err(|message| anyhow!(message))
    }
}
