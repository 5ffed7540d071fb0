//! Where a trial's app runs: its state folder, its database, and the hooks that look after its own data.

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use tokio::process::Command;

use super::Setup;
use super::fitting::Fitting;
use crate::boundary::Inbox;
use crate::clock::Clock;
use crate::intercept::Door;
use crate::process::{self, Group, Scratch};
use crate::runtime::{Database, Launch};
use crate::value::{self, Object};

pub struct Site<'a> {
    setup: &'a Setup,
    /// The world's.
    url: String,
    pub state: Scratch,
    pub clock: Clock,
    database: Option<Database>,
    hooks: Option<Fitting>,
    /// What the `setup` hook left running.
    services: Option<Group>,
    /// With `intercept`, where the connections of hooks lead.
    pub door: Option<Door>,
}

impl<'a> Site<'a> {
    /// `start` is the world's time, in seconds since 1970.
    pub fn new(setup: &'a Setup, url: String, start: u64) -> Result<Self> {
        let clock = Clock::new(start, setup.adapter.adapter.manifest.why_real_time().is_none());
        let state = Scratch::new(&std::env::temp_dir(), "")?;
        Ok(Self { setup, url, state, clock, database: None, hooks: None, services: None, door: None })
    }

    pub fn has_clock(&self) -> bool {
        self.setup.adapter.adapter.manifest.why_real_time().is_none()
    }

    /// For a worker, with the way to the trial's task, or else for the hooks.
    pub fn fit(&mut self, worker: Option<(usize, &Inbox)>) -> Result<Fitting> {
        Fitting::new(&mut self.clock, self.database.as_ref(), worker)
    }

    /// What the templates of environment variables can name.
    pub fn scope(&self, token: &str, fitting: &Fitting) -> Object {
        let mut scope = value::object([
            ("url", self.url.as_str().into()),
            ("token", token.into()),
            ("state", self.state.path().to_string_lossy().into()),
            ("seed", self.setup.seed.into()),
        ]);
        scope.extend(fitting.database.as_deref().map(|url| ("database".to_owned(), url.into())));
        scope
    }

    /// Every worker and hook is started from this.
    pub fn command(&self, launch: &Launch, words: &[String], scope: &Object, fitting: &Fitting) -> Command {
        let mut command = self.setup.adapter.command(launch, words, &self.setup.case, scope);
        fitting.equip(&mut command);
        command
    }

    pub async fn set_up(&mut self) -> Result<()> {
        if let Some(postgres) = &self.setup.adapter.postgres {
            self.database = Some(postgres.database().await?);
        }
        self.hooks = Some(self.fit(None)?);
        if let Some(hook) = &self.setup.adapter.adapter.manifest.hooks.setup {
            let input = json!({"records": self.setup.case.first_records()});
            self.services = Some(self.start_hook("setup", hook, &input).await?.1);
        }
        Ok(())
    }

    pub async fn change(&self, change: &Value) -> Result<()> {
        if let Some(hook) = &self.setup.adapter.adapter.manifest.hooks.change {
            self.hook("change", hook, change).await?;
        }
        Ok(())
    }

    /// Nothing if the app has no hook for them.
    pub async fn receipts(&self) -> Result<Option<Vec<Value>>> {
        self.list("receipts", &self.setup.adapter.adapter.manifest.hooks.receipts).await
    }

    /// Says what went wrong.
    pub async fn tear_down(mut self) -> Vec<String> {
        let mut troubles = Vec::new();
        if let Some(hook) = &self.setup.adapter.adapter.manifest.hooks.teardown
            && let Err(error) = self.hook("teardown", hook, &json!({})).await
        {
            troubles.push(format!("{error:#}"));
        }
        if let Some(services) = self.services.take()
            && let Err(error) = services.end().await
        {
            troubles.push(format!("what the setup hook started could not be ended: {error}"));
        }
        if let Some(database) = self.database.take() {
            database.remove().await;
        }
        troubles
    }

    async fn list(&self, name: &str, hook: &Option<Vec<String>>) -> Result<Option<Vec<Value>>> {
        let Some(hook) = hook else { return Ok(None) };
        let printed = self.hook(name, hook, &json!({})).await?;
        match value::parse(&printed) {
            Ok(Value::Array(items)) => Ok(Some(items)),
            _ => Err(anyhow!("the {name} hook must print a JSON array, and printed: {}", process::tail(&printed))),
        }
    }

    async fn hook(&self, name: &str, hook: &[String], input: &Value) -> Result<Vec<u8>> {
        let (printed, group) = self.start_hook(name, hook, input).await?;
        group.end().await?;
        Ok(printed)
    }

    async fn start_hook(&self, name: &str, hook: &[String], input: &Value) -> Result<(Vec<u8>, Group)> {
        let ready = &self.setup.adapter;
        let fitting = self.hooks.as_ref().context("the trial was never set up")?;
        // A hook is no worker, so its token opens nothing in the world.
        let mut command = self.command(&ready.launch, hook, &self.scope("sk_test_killpoint_hook", fitting), fitting);
        self.door.iter().for_each(|door| door.lead(&mut command));
        let failed = || format!("the {name} hook `{}` failed", hook.join(" "));
        let (finished, group) =
            process::run_and_keep(command, input.to_string().as_bytes(), ready.adapter.manifest.timeout.0)
                .await
                .with_context(failed)?;
        Ok((finished.success().with_context(failed)?, group))
    }
}
