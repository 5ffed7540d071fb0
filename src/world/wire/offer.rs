//! What a request lets the model do: its tools, the choice among them, and the format of any text.

use serde_json::{Value, json};

use super::parts::{items, string};

#[derive(Debug, Default)]
pub struct Offer {
    /// Missing if the request has no list of tools at all.
    pub tools: Option<Vec<OfferedTool>>,
    pub choice: ToolChoice,
    pub one_call_at_most: bool,
    pub format: Option<Format>,
}

#[derive(Debug)]
pub struct OfferedTool {
    pub name: String,
    /// The group in which Responses offers it. A call names that too.
    pub namespace: Option<String>,
    pub description: String,
    pub schema: Value,
    pub strict: bool,
}

#[derive(Debug, Default, PartialEq)]
pub enum ToolChoice {
    #[default]
    Auto,
    None,
    Required,
    Named(String),
}

/// The text must be JSON.
#[derive(Debug)]
pub struct Format {
    pub name: String,
    /// Without one, any object will do.
    pub schema: Option<Value>,
    pub strict: bool,
}

impl Offer {
    /// From OpenAI's two shapes, Anthropic's or Ollama's, whose fields do not clash.
    pub(super) fn read(body: &Value) -> Self {
        // Chat Completions still takes the older names.
        let choice = body.get("tool_choice").unwrap_or(&body["function_call"]);
        let listed = body.get("tools").unwrap_or(&body["functions"]);
        let name = choice["name"].as_str().or(choice["function"]["name"].as_str());
        let read = |tool: &Value| {
            let tool = tool.get("function").unwrap_or(tool);
            let schema = ["parameters", "input_schema", "inputSchema"].into_iter().find_map(|name| tool.get(name));
            OfferedTool::new(tool, schema.cloned())
        };
        let tools = items(listed).flat_map(|entry| match entry["type"] == "namespace" {
            true => {
                let member = |tool| OfferedTool { namespace: Some(string(&entry["name"])), ..read(tool) };
                items(&entry["tools"]).map(member).collect()
            }
            false => vec![read(entry)],
        });
        Self {
            tools: listed.is_array().then(|| tools.collect()),
            choice: match (name, choice.as_str().or(choice["type"].as_str())) {
                (Some(name), _) => ToolChoice::Named(name.to_owned()),
                (_, Some("required" | "any")) => ToolChoice::Required,
                (_, Some("none")) => ToolChoice::None,
                _ => ToolChoice::Auto,
            },
            one_call_at_most: body["parallel_tool_calls"] == false
                || choice["disable_parallel_tool_use"] == true
                || body["functions"].is_array(),
            format: Format::read(body),
        }
    }

    pub fn listed(&self) -> &[OfferedTool] {
        self.tools.as_deref().unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        self.listed().iter().any(|tool| tool.name == name)
    }

    pub(super) fn check(&self) -> Result<(), String> {
        match &self.choice {
            ToolChoice::Named(name) if !self.has(name) => {
                Err(format!("`tool_choice` names `{name}`, which is no tool"))
            }
            ToolChoice::Required if self.listed().is_empty() => Err("`tool_choice` needs `tools`".to_owned()),
            _ => Ok(()),
        }
    }
}

impl OfferedTool {
    pub(super) fn new(tool: &Value, schema: Option<Value>) -> Self {
        Self {
            name: string(&tool["name"]),
            namespace: None,
            description: string(&tool["description"]),
            schema: schema.unwrap_or(json!({"type": "object"})),
            strict: tool["strict"] == true,
        }
    }
}

impl Format {
    pub(super) fn unnamed(schema: Option<Value>) -> Self {
        Self { name: "reply".to_owned(), schema, strict: false }
    }

    fn read(body: &Value) -> Option<Self> {
        let places = [
            &body["response_format"],
            &body["text"]["format"],
            &body["output_config"]["format"],
            &body["output_format"],
        ];
        let is_json = |format: &&Value| format["type"] == "json_schema" || format["type"] == "json_object";
        let format = places.into_iter().find(is_json)?;
        let format = format.get("json_schema").unwrap_or(format);
        let mut read = Self { strict: format["strict"] == true, ..Self::unnamed(format.get("schema").cloned()) };
        format["name"].as_str().into_iter().for_each(|name| name.clone_into(&mut read.name));
        Some(read)
    }
}
