//! The job's tools as an MCP server: Streamable HTTP with no session, and each answer one JSON body.

use serde_json::{Value, json};

use super::api::call_in;
use super::product::Service;
use crate::spec::scenario::JobTool;

const REVISION: &str = "2025-06-18";
const NO_SUCH_METHOD: i32 = -32601;

/// The response to a JSON-RPC message. A notification has none.
pub async fn answer(service: &Service, message: &Value) -> Option<Value> {
    let (id, params) = (message.get("id")?, &message["params"]);
    let result = match message["method"].as_str()? {
        "initialize" => json!({
            "protocolVersion": REVISION,
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "product", "version": env!("CARGO_PKG_VERSION")},
        }),
        "ping" => json!({}),
        "tools/list" => json!({"tools": Vec::from_iter(service.job.tools.iter().map(listed))}),
        "tools/call" => {
            let result = service.execute(&call_in(&params["name"], &params["arguments"])).await;
            let failed = result.is_err();
            let text = result.unwrap_or_else(|error| format!("{error:#}"));
            json!({"content": [{"type": "text", "text": text}], "isError": failed})
        }
        _ => {
            let error = json!({"code": NO_SUCH_METHOD, "message": "Method not found"});
            return Some(json!({"jsonrpc": "2.0", "id": id, "error": error}));
        }
    };
    Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
}

fn listed(tool: &JobTool) -> Value {
    json!({"name": tool.name, "description": tool.description, "inputSchema": tool.parameters})
}
