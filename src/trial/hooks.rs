//! The commands with which an app that has its own database takes part.

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};

use super::{Flow, Trial};
use crate::history::What;
use crate::process::{self, Group};
use crate::value;

impl Trial<'_> {
    pub(super) async fn set_up(&mut self) -> Flow {
        if let Some(postgres) = &self.setup.adapter.postgres {
            self.database = Some(postgres.database().await?);
        }
        if let Some(hook) = &self.setup.adapter.adapter.manifest.hooks.setup {
            self.services =
                Some(self.start_hook("setup", hook, &json!({"records": self.case.first_records()})).await?.1);
        }
        Ok(())
    }

    pub(super) async fn change_in_app(&mut self, change: &Value) -> Flow {
        if let Some(hook) = &self.setup.adapter.adapter.manifest.hooks.change {
            self.hook("change", hook, change).await?;
        }
        Ok(())
    }

    pub(super) async fn list_receipts(&mut self) -> Flow {
        if let Some(hook) = &self.setup.adapter.adapter.manifest.hooks.receipts {
            let printed = self.hook("receipts", hook, &json!({})).await?;
            let Ok(Value::Array(receipts)) = value::parse(&printed) else {
                return Err(anyhow!(
                    "the receipts hook must print a JSON array, and printed: {}",
                    process::tail(&printed)
                )
                .into());
            };
            self.log.controller(What::Receipts { receipts });
        }
        Ok(())
    }

    pub(super) async fn tear_down(&mut self) {
        if let Some(hook) = &self.setup.adapter.adapter.manifest.hooks.teardown
            && let Err(error) = self.hook("teardown", hook, &json!({})).await
        {
            self.log.trouble(None, format!("{error:#}"));
        }
        if let Some(services) = self.services.take()
            && let Err(error) = services.end().await
        {
            self.log.trouble(None, format!("what the setup hook started could not be ended: {error}"));
        }
        if let Some(database) = self.database.take() {
            database.remove().await;
        }
    }

    async fn hook(&mut self, name: &str, hook: &[String], input: &Value) -> Result<Vec<u8>> {
        let (printed, group) = self.start_hook(name, hook, input).await?;
        group.end().await?;
        Ok(printed)
    }

    async fn start_hook(&mut self, name: &str, hook: &[String], input: &Value) -> Result<(Vec<u8>, Group)> {
        let ready = &self.setup.adapter;
        // A hook is no worker, so its token opens nothing in the world.
        let command = ready.command(&ready.launch, hook, self.case, &self.scope("sk_test_killpoint_hook"));
        let failed = || format!("the {name} hook `{}` failed", hook.join(" "));
        let (finished, group) =
            process::run_and_keep(command, input.to_string().as_bytes(), ready.adapter.manifest.timeout.0)
                .await
                .with_context(failed)?;
        Ok((finished.success().with_context(failed)?, group))
    }
}
