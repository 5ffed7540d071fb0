//! The options that say how a live model is asked.

use crate::support::period::Period;

pub const HEADING: &str = "Live model";

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Dialect {
    /// Chat Completions
    Openai,
    /// Messages
    Anthropic,
}

#[derive(Clone, Default, clap::Args)]
pub struct Settings {
    /// The endpoint's API [default: anthropic for its host or a URL that ends in /messages, else openai]
    #[arg(long, value_name = "API", requires = "model", help_heading = HEADING)]
    pub model_api: Option<Dialect>,
    /// The most requests that the whole run may make [default: 1000]
    #[arg(long, value_name = "N", requires = "model", help_heading = HEADING)]
    pub model_budget: Option<usize>,
    /// How long to wait for one reply [default: 2m]
    #[arg(long, value_name = "TIME", requires = "model", help_heading = HEADING)]
    pub model_timeout: Option<Period>,
    /// Overrides the worker's temperature
    #[arg(long, value_name = "T", requires = "model", help_heading = HEADING)]
    pub temperature: Option<f64>,
    /// The most tokens in one reply
    #[arg(long, value_name = "N", requires = "model", help_heading = HEADING, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_tokens: Option<u32>,
    /// Replaces the workload's system prompt
    #[arg(long, value_name = "TEXT", requires = "model", help_heading = HEADING)]
    pub instructions: Option<String>,
    /// Replaces what the user asks of the agent
    #[arg(long, value_name = "TEXT", requires = "model", help_heading = HEADING)]
    pub prompt: Option<String>,
}
