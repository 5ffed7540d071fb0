"""Refunds at Stripe."""

import os

from stripe import DEFAULT_API_BASE, APIError, RequestOptions, StripeClient

client = StripeClient(
    os.environ["STRIPE_SECRET_KEY"],
    base_addresses={"api": os.environ.get("STRIPE_API_BASE", DEFAULT_API_BASE)},
    max_network_retries=2,
)


def refund(ticket: str, order: str, payment_intent: str, amount: int) -> str:
    """Pay the refund and return its id."""
    # The fix. The client's own key covers its own retries, but a new process makes up a new one.
    options: RequestOptions = {"idempotency_key": f"refund/{ticket}"} if os.environ.get("STABLE_KEYS") == "on" else {}
    metadata = {"ticket": ticket, "order": order}
    try:
        created = client.v1.refunds.create(
            {"payment_intent": payment_intent, "amount": amount, "metadata": metadata}, options
        )
    except APIError:
        # Stripe replays a 500 to every retry under its key, and the refund may have been made.
        if found := find(ticket, payment_intent):
            return found
        raise
    return created.id


def find(ticket: str, payment_intent: str) -> str | None:
    """The id of this ticket's refund, if there is one."""
    refunds = client.v1.refunds.list({"payment_intent": payment_intent}).auto_paging_iter()
    return next((each.id for each in refunds if each.to_dict()["metadata"].get("ticket") == ticket), None)
