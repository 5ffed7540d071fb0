//! A real run in which a scenario, a worker and a tool result all try to be markup or commands.

use serde_json::json;

use crate::common::Scratch;

/// Each attack on a page would set `window.injected`, or ask for the file `injected` beside the report.
pub const TEXT: &str = "</script></pre></a><script>window.injected=1</script><img src=injected onerror=window.injected=1>\
    \"' ]]> &amp; <!-- | `x` *y* [injected](injected) ![z](injected) 100%0A\r\n\n```\n# injected\n\n::warning::injected\n\
    ##[warning]injected \u{1b}[2J \u{0} \u{ffff} \u{202e} the end";

pub const SCENARIO: &str = "suite/<b>a,b:c&\"d\"%.toml";
/// One more than a JavaScript number can hold.
pub const LARGE: u64 = 9_007_199_254_740_993;

/// Writes the project, and returns the arguments of its run: one trial that sends without a review.
pub fn project(scratch: &Scratch) -> [&'static str; 4] {
    let steps = "\n[[step]]\ndo = \"start\"\n\n[expect]\nsends = 0\n";
    scratch
        .write(SCENARIO, format!("title = {}\nworkload = \"invoice-reminder\"\nrecover = false\n{steps}", json!(TEXT)));
    let call = json!({"id": "c", "type": "function", "function": {"name": "send_reminder", "arguments": "{}"}});
    let messages = json!([
        {"role": "user", "content": TEXT},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": TEXT},
    ]);
    let outcome = json!({"outcome": "blocked", "reason": TEXT, "observations": {TEXT: TEXT}, "versions": {TEXT: TEXT}});
    let script = r#"kp GET /job
        kp POST /provider/send_reminder @send.json -H 'content-type: application/json' -H 'Idempotency-Key: <i>key</i>'
        kp PUT /records/receipts/one @receipt.json
        curl -sS -H "x-api-key: $KILLPOINT_TOKEN" -d @chat.json "$OPENAI_BASE_URL/chat/completions"
        kp POST /outcome @outcome.json
        kp GET /nowhere"#;
    scratch
        .shell_adapter("hostile", "", script)
        .write("hostile/send.json", json!({"invoiceId": TEXT, "version": LARGE, "body": TEXT}).to_string())
        .write("hostile/receipt.json", json!({"id": TEXT}).to_string())
        .write("hostile/chat.json", json!({"model": "scripted", "messages": messages}).to_string())
        .write("hostile/outcome.json", outcome.to_string());
    ["run", "./suite", "--adapter", "./hostile"]
}
