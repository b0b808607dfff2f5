"""Everything that touches the world. docs/architecture.md follows a request through it."""
