"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

BLOCKED_CALLS = """
CREATE VIEW blocked_calls AS
SELECT created_at, team, conversation_id, model, detector, tool, arguments, reason,
       turn, rung, request_id
FROM stopped_calls
WHERE NOT shadow
"""

# A result is found by its place, as ids can be missing or repeated, and failing that by its id.
TOOL_CALLS = """
CREATE VIEW tool_calls AS
SELECT c.created_at, v.team, c.conversation_id, c.turn, c.number, c.tool, c.arguments,
       r.text AS result, r.failed, c.call_id
FROM calls c
JOIN conversations v ON v.id = c.conversation_id
JOIN messages m ON m.conversation_id = c.conversation_id AND m.key = c.message_key
LEFT JOIN messages r ON r.conversation_id = c.conversation_id AND r.key = coalesce(
    (SELECT a.key FROM messages a
     WHERE a.conversation_id = c.conversation_id AND a.answers = c.message_key
       AND a.position = m.position + 1 + c.number
       AND (a.call_id IS NULL OR a.call_id = c.call_id)
     ORDER BY a.created_at LIMIT 1),
    (SELECT a.key FROM messages a
     WHERE a.conversation_id = c.conversation_id AND a.answers = c.message_key
       AND a.call_id = c.call_id
     ORDER BY a.created_at LIMIT 1))
"""


def upgrade() -> None:
    _create_audit_log()
    _create_ledger()
    op.execute(BLOCKED_CALLS)
    op.execute(TOOL_CALLS)


def _create_audit_log() -> None:
    op.create_table(
        "requests",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("team", sa.Text, nullable=False),
        sa.Column("conversation_id", sa.Text),
        sa.Column("model", sa.Text),
        sa.Column("turn", sa.Integer),
        sa.Column("verdict", sa.Text, nullable=False),
        sa.Column("status", sa.Integer),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("duration_ms", sa.Double, nullable=False),
        sa.Column("first_byte_ms", sa.Double),
        sa.Column("upstream_calls", sa.Integer, nullable=False),
        sa.Column("input_tokens", sa.BigInteger),
        sa.Column("output_tokens", sa.BigInteger),
        sa.Column("cache_read_tokens", sa.BigInteger),
        sa.Column("cache_write_tokens", sa.BigInteger),
        sa.Column("cost", sa.Double),
        sa.Column("method", sa.Text, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("dialect", sa.Text),
        sa.Column("stream", sa.Boolean, nullable=False),
        sa.Column("judged", sa.Boolean, nullable=False),
        sa.Column("mode", sa.Text, nullable=False),
        sa.Column("policy_version", sa.Text, nullable=False),
        sa.Column("head", sa.Text),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("requests_by_conversation", "requests", ["conversation_id"])
    op.create_index("requests_by_time", "requests", ["created_at"])
    op.create_table(
        "conversations",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("team", sa.Text, nullable=False),
        sa.Column("model", sa.Text),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("last_seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("turns", sa.Integer, nullable=False),
        sa.Column("requests", sa.BigInteger, nullable=False),
        sa.Column("nudges", sa.BigInteger, nullable=False),
        sa.Column("stops", sa.BigInteger, nullable=False),
        sa.Column("shadow_nudges", sa.BigInteger, nullable=False),
        sa.Column("shadow_stops", sa.BigInteger, nullable=False),
        sa.Column("input_tokens", sa.BigInteger, nullable=False),
        sa.Column("output_tokens", sa.BigInteger, nullable=False),
        sa.Column("cost", sa.Double),
        sa.Column("known_cost", sa.Double, nullable=False),
        sa.Column("unpriced_requests", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("conversations_by_team", "conversations", ["team", "last_seen_at"])
    op.create_index("conversations_by_time", "conversations", ["last_seen_at"])
    op.create_table(
        "hourly_totals",
        sa.Column("hour", sa.DateTime(timezone=True), nullable=False),
        sa.Column("team", sa.Text, nullable=False),
        sa.Column("requests", sa.BigInteger, nullable=False),
        sa.Column("nudges", sa.BigInteger, nullable=False),
        sa.Column("stops", sa.BigInteger, nullable=False),
        sa.Column("shadow_nudges", sa.BigInteger, nullable=False),
        sa.Column("shadow_stops", sa.BigInteger, nullable=False),
        sa.Column("input_tokens", sa.BigInteger, nullable=False),
        sa.Column("output_tokens", sa.BigInteger, nullable=False),
        sa.Column("cost", sa.Double),
        sa.Column("known_cost", sa.Double, nullable=False),
        sa.Column("unpriced_requests", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("hour", "team"),
    )
    op.create_table(
        "messages",
        sa.Column("conversation_id", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("parent", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("turn", sa.Integer, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("call_id", sa.Text),
        sa.Column("answers", sa.Text),
        sa.Column("media", sa.JSON),
        sa.Column("failed", sa.Boolean, nullable=False),
        sa.Column("cut_off", sa.Boolean, nullable=False),
        sa.Column("text", sa.Text),
        sa.Column("reasoning", sa.Text),
        sa.PrimaryKeyConstraint("conversation_id", "key"),
    )
    op.create_index(
        "messages_by_call",
        "messages",
        ["conversation_id", "answers"],
        sqlite_where=sa.text("answers IS NOT NULL"),
        postgresql_where=sa.text("answers IS NOT NULL"),
    )
    op.create_table(
        "calls",
        sa.Column("conversation_id", sa.Text, nullable=False),
        sa.Column("message_key", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("turn", sa.Integer, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("call_id", sa.Text),
        sa.Column("tool", sa.Text, nullable=False),
        sa.Column("arguments", sa.Text),
        sa.PrimaryKeyConstraint("conversation_id", "message_key", "number"),
    )
    op.create_table(
        "findings",
        sa.Column("request_id", sa.Text, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("team", sa.Text, nullable=False),
        sa.Column("conversation_id", sa.Text),
        sa.Column("model", sa.Text),
        sa.Column("turn", sa.Integer),
        sa.Column("shadow", sa.Boolean, nullable=False),
        sa.Column("detector", sa.Text, nullable=False),
        sa.Column("tool", sa.Text),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("level", sa.Text, nullable=False),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("since_turn", sa.Integer, nullable=False),
        sa.Column("repeats", sa.Integer, nullable=False),
        sa.Column("turns", sa.JSON, nullable=False),
        sa.Column("advice", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("request_id", "number"),
    )
    op.create_index("findings_by_conversation", "findings", ["conversation_id"])
    op.create_index("findings_by_time", "findings", ["created_at"])
    op.create_table(
        "actions",
        sa.Column("request_id", sa.Text, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("team", sa.Text, nullable=False),
        sa.Column("conversation_id", sa.Text),
        sa.Column("model", sa.Text),
        sa.Column("turn", sa.Integer),
        sa.Column("shadow", sa.Boolean, nullable=False),
        sa.Column("detector", sa.Text, nullable=False),
        sa.Column("tool", sa.Text),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("level", sa.Text, nullable=False),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("since_turn", sa.Integer, nullable=False),
        sa.Column("repeats", sa.Integer, nullable=False),
        sa.Column("turns", sa.JSON, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("rung", sa.Text, nullable=False),
        sa.Column("last_warning", sa.Boolean, nullable=False),
        sa.Column("placement", sa.Text),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("withheld", sa.JSON),
        sa.PrimaryKeyConstraint("request_id", "number"),
    )
    op.create_index("actions_by_conversation", "actions", ["conversation_id"])
    op.create_index("actions_by_time", "actions", ["created_at"])
    op.create_table(
        "stopped_calls",
        sa.Column("request_id", sa.Text, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("team", sa.Text, nullable=False),
        sa.Column("conversation_id", sa.Text),
        sa.Column("model", sa.Text),
        sa.Column("turn", sa.Integer),
        sa.Column("shadow", sa.Boolean, nullable=False),
        sa.Column("detector", sa.Text, nullable=False),
        sa.Column("tool", sa.Text),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("rung", sa.Text, nullable=False),
        sa.Column("arguments", sa.Text),
        sa.PrimaryKeyConstraint("request_id", "number"),
    )
    op.create_index("stopped_calls_by_conversation", "stopped_calls", ["conversation_id"])
    op.create_index("stopped_calls_by_time", "stopped_calls", ["created_at"])
    op.create_table(
        "feedback",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("team", sa.Text, nullable=False),
        sa.Column("conversation_id", sa.Text, nullable=False),
        sa.Column("turn", sa.Integer),
        sa.Column("detector", sa.Text),
        sa.Column("tool", sa.Text),
        sa.Column("note", sa.Text),
        sa.Column("author", sa.Text),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("feedback_by_conversation", "feedback", ["conversation_id"])


def _create_ledger() -> None:
    op.create_table(
        "ledger",
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("shadow", sa.Boolean, nullable=False),
        sa.Column("entry", sa.Text, nullable=False),
        sa.Column("written_at", sa.Double, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("key", "kind", "shadow"),
    )
    op.create_index("ledger_by_expiry", "ledger", ["expires_at"])
    op.create_table(
        "ledger_checkpoints",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.Column("state", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ledger_checkpoints_by_expiry", "ledger_checkpoints", ["expires_at"])
    op.create_table(
        "ledger_links",
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("checkpoint_id", sa.Text, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("ledger_links_by_expiry", "ledger_links", ["expires_at"])
    op.create_table(
        "ledger_spending",
        sa.Column("conversation_id", sa.Text, nullable=False),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sa.Column("dollars", sa.Double, nullable=False),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("conversation_id"),
    )
    op.create_index("ledger_spending_by_expiry", "ledger_spending", ["expires_at"])
