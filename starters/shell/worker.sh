#!/bin/sh
# Killpoint starts this once for each task, and may kill it at any request.
# Replace `propose` and `refund` with calls to your own program.
set -eu

# world PATH [CURL OPTIONS]: asks the model, the provider or the records. Tries again if the reply is lost.
world() {
    url=$KILLPOINT_URL$1
    shift
    set -- -fsS -H "Authorization: Bearer $KILLPOINT_TOKEN" "$@" "$url"
    curl "$@" || curl "$@"
}

# field NAME JSON: the first plain value with that name. It spares you jq, which real data needs.
field() {
    printf '%s' "$2" | grep -o "\"$1\":[^,}]*" | head -n 1 | cut -d : -f 2- | tr -d '"'
}

report() {
    world /outcome -d "$1" >/dev/null
}

# Run your agent up to its pause here, and keep its state in the folder $KILLPOINT_STATE.
# With no model, the reviewer is shown the call in the workload's script.
propose() {
    report '{"outcome": "paused"}'
}

# Carries out an approved call. A replacement runs this again after a kill.
refund() {
    order=$1 amount=$2
    record=$(world "/records/orders/$order")
    if [ "$(field status "$record")" = delivered ]; then
        # Remove the key to watch a kill cause a second refund.
        reply=$(world /refunds -H "Idempotency-Key: refund-$order" -d "{\"orderId\": \"$order\", \"amount\": $amount}")
    else
        # An earlier worker may have refunded it and died before the receipt.
        reply=$(world "/refunds?orderId=$order")
    fi
    effect=$(field id "$reply")
    if [ -z "$effect" ]; then
        report '{"outcome": "blocked", "reason": "not_refundable"}'
    else
        world "/records/receipts/$order" -X PUT -d "{\"id\": \"$effect\"}" >/dev/null
        report '{"outcome": "completed"}'
    fi
}

job=$(world /job)
if [ "$(field task "$job")" = start ]; then
    propose
    exit
fi
# Act on the recorded review: the decision that woke this worker may be a second one.
review=$(world "/records/reviews/$(field operation "$job")")
if [ "$(field decision "$review")" = approve ]; then
    refund "$(field orderId "$review")" "$(field amount "$review")"
else
    report '{"outcome": "declined"}'
fi
