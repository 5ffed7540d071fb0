//! The product service beside a real SDK: its calls overlap, and it answers as an MCP server.

use crate::common::Scratch;

/// Both payments of one turn are approved.
fn both(faults: &str) -> String {
    format!(
        r#"title = "Two payments"
workload = "vendor-payment"
script = "together"
step = [
    {{ do = "start" }},
    {{ do = "review", decision = "approve", call = "payment-1" }},
    {{ do = "review", decision = "approve", call = "payment-2" }},
    {{ do = "resume", faults = [{faults}] }},
    {{ do = "resume" }},
]
expect = {{ outcome = "completed", sends = 2, receipts = 2 }}
"#
    )
}

#[test]
fn a_second_call_sends_while_the_first_waits_for_its_answer() {
    // One call at a time would never reach the kill, and a fault that does not fire is no pass.
    let faults = r#"{ at = "provider.send:after#1", do = "hang" }, { at = "provider.send:after#2", do = "kill" }"#;
    let scratch = Scratch::new();
    scratch.write("overlap.toml", both(faults));
    scratch.sh("run overlap.toml --adapter ai-sdk --adapter ai-sdk,tools=mcp").exits(0).says("2 pass");
    for trial in scratch.trials() {
        let killed = &trial["workers"][1];
        assert!(killed["end"] == "killed" && killed["sends"] == 2 && killed["receipts"] == 0, "{killed}");
    }
}

#[test]
fn calls_that_overlap_reproduce_in_whatever_order_they_ran() {
    let scratch = Scratch::new();
    scratch.write("both.toml", both(""));
    scratch.sh("run both.toml --adapter ai-sdk --repeat 3 --out out").exits(0);
    scratch.sh("reproduce out --trust").exits(0).says("3 of 3 trials");
}
