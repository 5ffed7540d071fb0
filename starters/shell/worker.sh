#!/bin/sh
# Killpoint starts this once for each task, and may kill it at any request.
# Replace `propose` and `refund` with calls to your own program.
set -eu

# ask PATH [CURL OPTIONS]: asks the model, the provider or the records once.
ask() {
    url=$KILLPOINT_URL$1
    shift
    curl -sS -H "Authorization: Bearer $KILLPOINT_TOKEN" "$@" "$url"
}

# The same for a request that is safe to repeat.
world() {
    ask "$@" -f || ask "$@" -f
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
    for _ in 1 2 3; do
        # Check before each try: the order may change between two of them.
        record=$(world "/records/orders/$order")
        if [ "$(field status "$record")" != delivered ]; then
            # An earlier try may have refunded it and died before the receipt.
            found=$(world "/refunds?orderId=$order")
            finish "$(field id "$found")"
            return
        fi
        # Remove the key to watch a kill cause a second refund.
        reply=$(ask /refunds -H "Idempotency-Key: refund-$order" -w ' %{http_code}' \
            -d "{\"orderId\": \"$order\", \"amount\": $amount}") || continue
        case ${reply##* } in
        2??) finish "$(field id "$reply")" ;;
        409 | 429 | 5??) continue ;;
        *) report '{"outcome": "blocked", "reason": "refused"}' ;;
        esac
        return
    done
    report '{"outcome": "failed"}'
}

# finish REFUND: writes the receipt, if there is a refund.
finish() {
    if [ -z "$1" ]; then
        report '{"outcome": "blocked", "reason": "not_refundable"}'
    else
        world "/records/receipts/$order" -X PUT -d "{\"id\": \"$1\"}" >/dev/null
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
