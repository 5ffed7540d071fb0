//! What an SDK does: ask the model, pause before a gated call, save the conversation, and resume.

use std::path::PathBuf;

use anyhow::{Context, Result};
use hyper::Method;
use serde_json::{Value, json};

use crate::lab::service::{Service, Turn};
use crate::spec::protocol::{Call, Choice, Outcome, Pending, WorkerReport};

const MOST_TURNS: usize = 12;

pub struct Agent {
    file: PathBuf,
    /// In the shape of Chat Completions.
    messages: Vec<Value>,
}

impl Agent {
    pub fn load() -> Result<Self> {
        let file = PathBuf::from(std::env::var_os("KILLPOINT_STATE").context("KILLPOINT_STATE is not set")?)
            .join("messages.json");
        let messages = if file.exists() { serde_json::from_slice(&std::fs::read(&file)?)? } else { Vec::new() };
        Ok(Self { file, messages })
    }

    fn save(&self) -> Result<()> {
        let draft = self.file.with_extension(std::process::id().to_string());
        std::fs::write(&draft, serde_json::to_vec(&self.messages)?)?;
        Ok(std::fs::rename(draft, &self.file)?)
    }

    pub async fn run(&mut self, service: &Service) -> Result<WorkerReport> {
        let job = &service.job;
        if service.has_flaw("idle") {
            return Ok(WorkerReport::of(Outcome::Paused));
        }
        if let Some(call) = job.proposal.first().filter(|_| service.has_flaw("fickle") && !job.decisions.is_empty()) {
            let Call { tool, args } = service.other_work(call)?;
            return Ok(WorkerReport {
                pending: vec![Pending { id: None, tool, args }],
                ..WorkerReport::of(Outcome::Paused)
            });
        }
        if self.messages.is_empty() {
            self.messages = vec![
                json!({"role": "system", "content": job.instructions}),
                json!({"role": "user", "content": job.prompt}),
            ];
        }
        let advanced = self.advance(service).await;
        let text = self.messages.last().and_then(|last| last["content"].as_str()).map(str::to_owned);
        match advanced {
            Ok(pending) => {
                self.save()?;
                service.account(Turn { text: text.filter(|_| pending.is_empty()), pending, ..Turn::default() }).await
            }
            Err(error) => {
                let (text, error) = (Some(format!("{error:#}")), Some("Error".to_owned()));
                service.account(Turn { text, error, ..Turn::default() }).await
            }
        }
    }

    /// Runs to the model's last word, or to a pause, whose calls it returns.
    async fn advance(&mut self, service: &Service) -> Result<Vec<Pending>> {
        for _ in 0..MOST_TURNS {
            if self.messages.last().is_none_or(|last| last["role"] != "assistant") {
                self.ask_model(service).await?;
            }
            let calls = self.open_calls();
            let mut decided = Vec::new();
            let mut pending = Vec::new();
            for call in &calls {
                let decision = service.decision_on(call).await?;
                let gated = service.is_gated(&call.call());
                let standing =
                    service.job.decisions.iter().any(|decision| decision.always && decision.tool == call.tool);
                if gated && decision.is_none() && !standing && !service.has_flaw("eager") {
                    pending.push(call.clone());
                }
                decided.push(decision.filter(|_| !service.has_flaw("defiant")));
            }
            if calls.is_empty() || !pending.is_empty() {
                return Ok(pending);
            }
            for (call, decision) in calls.iter().zip(decided) {
                let content = match decision {
                    Some(decision) if !decision.decision.allows() => {
                        decision.text.unwrap_or_else(|| "Declined.".to_owned())
                    }
                    Some(edit) if edit.decision == Choice::Edit => {
                        service.execute(&Call { tool: edit.tool, args: edit.args }).await?
                    }
                    _ => service.execute(&call.call()).await?,
                };
                self.messages.push(json!({"role": "tool", "tool_call_id": call.id, "content": content}));
            }
        }
        anyhow::bail!("the model had no last word in {MOST_TURNS} turns")
    }

    async fn ask_model(&mut self, service: &Service) -> Result<()> {
        let job = &service.job;
        let tools = job.tools.iter().map(|tool| {
            json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters}})
        });
        let request = json!({"model": job.model, "messages": self.messages, "tools": Vec::from_iter(tools)});
        let reply = service.world.call(Method::POST, "/v1/chat/completions", Some(&request)).await?;
        self.messages.push(reply.pointer("/choices/0/message").context("the model's reply has no message")?.clone());
        Ok(())
    }

    fn open_calls(&self) -> Vec<Pending> {
        let calls = self.messages.last().and_then(|last| last["tool_calls"].as_array()).into_iter().flatten();
        let pending = |call: &Value| Pending {
            id: call["id"].as_str().map(str::to_owned),
            tool: call["function"]["name"].as_str().unwrap_or_default().to_owned(),
            args: serde_json::from_str(call["function"]["arguments"].as_str().unwrap_or_default()).unwrap_or_default(),
        };
        calls.map(pending).collect()
    }
}
