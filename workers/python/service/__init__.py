"""The product service that the Python adapters share. docs/service.md specifies it."""
