"""A refund service: a model proposes, a person approves, Stripe pays."""
