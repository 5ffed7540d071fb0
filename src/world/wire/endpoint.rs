//! Which model API a request is for.

use hyper::{HeaderMap, Method, Uri};
use serde_json::{Value, json};

use super::{Api, Rejection, Stored, embeddings, gateway};
use crate::support::value;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Endpoint {
    /// Asks for the model's next turn.
    Turn(Api),
    Helper(Helper),
}

/// What the APIs answer without a turn of the model.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Helper {
    Embeddings,
    OllamaEmbeddings,
    GeminiEmbeddings,
    OllamaModel,
    NewConversation,
    AddItems,
    ListItems,
    RemoveItem,
}

#[derive(Clone)]
pub struct ModelCall {
    pub endpoint: Endpoint,
    /// With what the path, the query and the headers say, under the names that the API's own body would use.
    pub body: Value,
}

impl ModelCall {
    /// Vendors put these APIs under paths of their own, such as Azure's `/openai/deployments/NAME`, so the end of
    /// the path decides. Where other services use the same ending, so does the body.
    pub fn at(method: &Method, uri: &Uri, headers: &HeaderMap, body: &[u8]) -> Option<Result<Self, String>> {
        let path = uri.path().trim_end_matches('/');
        let mut body = if *method == Method::POST { value::parse(body) } else { Ok(json!({})) };
        let (endpoint, beside) = match path.split_once("/conversations/conv_") {
            Some((_, rest)) => of_a_conversation(method, rest, uri.query().unwrap_or_default())?,
            None if *method == Method::POST => of_a_post(path, headers, body.as_ref().unwrap_or(&Value::Null))?,
            None => return None,
        };
        if let (Ok(Value::Object(fields)), Value::Object(beside)) = (&mut body, beside) {
            fields.extend(beside);
        }
        Some(body.map(|body| Self { endpoint, body }))
    }
}

fn of_a_post(path: &str, headers: &HeaderMap, body: &Value) -> Option<(Endpoint, Value)> {
    let (parent, last) = path.rsplit_once('/')?;
    let versioned = parent.is_empty() || parent.ends_with("/v1") || parent.ends_with("/openai");
    let has = |field: &str| body.get(field).is_some();
    let header = |name: &str| headers.get(format!("ai-language-model-{name}")).and_then(|text| text.to_str().ok());
    // Google and Amazon name the model in the path.
    let google = last.rsplit_once(':').filter(|_| parent.ends_with("/models"));
    let amazon = parent.split_once("/model/").map(|(_, model)| (model, last));
    let (mut beside, verb) = match google.or(amazon) {
        Some((model, verb)) => (json!({"model": model, "stream": verb.contains("stream")}), verb),
        None => (Value::Null, last),
    };
    let endpoint = match verb {
        "completions" if parent.ends_with("/chat") => Endpoint::Turn(Api::Chat),
        "responses" if versioned => Endpoint::Turn(Api::Responses),
        "messages" if versioned && has("messages") && (has("model") || has("max_tokens")) => {
            Endpoint::Turn(Api::Anthropic)
        }
        "rawPredict" | "streamRawPredict" | "invoke" | "invoke-with-response-stream" if has("anthropic_version") => {
            beside["anthropic_version"] = if amazon.is_some() { "bedrock" } else { "vertex" }.into();
            Endpoint::Turn(Api::Anthropic)
        }
        "converse" | "converse-stream" if amazon.is_some() => Endpoint::Turn(Api::Bedrock),
        "language-model" => {
            let (stream, version) = (header("streaming") == Some("true"), header("specification-version"));
            beside = json!({"model": header("id")?, "stream": stream, gateway::VERSION: version});
            Endpoint::Turn(Api::Gateway)
        }
        "generateContent" | "streamGenerateContent" => Endpoint::Turn(Api::Gemini),
        "chat" if parent == "/api" && has("model") => Endpoint::Turn(Api::Ollama),
        "show" if parent == "/api" && has("model") => Endpoint::Helper(Helper::OllamaModel),
        "embed" | "embeddings" if parent == "/api" => Endpoint::Helper(Helper::OllamaEmbeddings),
        "embeddings" => Endpoint::Helper(Helper::Embeddings),
        "embedContent" | "batchEmbedContents" => Endpoint::Helper(Helper::GeminiEmbeddings),
        "conversations" if versioned && Stored::opens_conversation(body) => Endpoint::Helper(Helper::NewConversation),
        _ => return None,
    };
    Some((endpoint, beside))
}

/// `rest` is the path from the middle of the conversation's id on.
fn of_a_conversation(method: &Method, rest: &str, query: &str) -> Option<(Endpoint, Value)> {
    let segments = Vec::from_iter(rest.split('/'));
    let helper = match (method, &segments[1..]) {
        (&Method::POST, ["items"]) => Helper::AddItems,
        (&Method::GET, ["items"]) => Helper::ListItems,
        (&Method::DELETE, ["items", _]) => Helper::RemoveItem,
        _ => return None,
    };
    let mut beside = Value::from_iter(form_urlencoded::parse(query.as_bytes()).into_owned());
    (beside["conversation"], beside["item"]) = (format!("conv_{}", segments[0]).into(), json!(segments.get(2)));
    Some((Endpoint::Helper(helper), beside))
}

impl Helper {
    pub fn answer(self, body: &Value, stored: &mut Stored) -> Result<Value, Rejection> {
        match self {
            Self::Embeddings => Ok(embeddings::openai(body)),
            Self::OllamaEmbeddings => Ok(embeddings::ollama(body)),
            Self::GeminiEmbeddings => Ok(embeddings::gemini(body)),
            Self::OllamaModel => Ok(json!({
                "capabilities": ["completion", "tools"], "template": "{{ .Tools }}{{ .Prompt }}",
                "details": {"format": "gguf", "family": "llama"},
                "model_info": {"general.architecture": "llama", "llama.context_length": 131_072},
            })),
            Self::NewConversation => stored.open_conversation(body),
            Self::AddItems => stored.add_items(body),
            Self::ListItems => Ok(stored.list_items(body)),
            Self::RemoveItem => Ok(stored.remove_item(body)),
        }
    }
}
