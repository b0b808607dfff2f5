"""Compresses bytes, and a record's messages while it waits for a reply or in the audit queue."""

import zstandard
from msgspec import msgpack
from msgspec.structs import replace

from proxy.store.records import RequestRecord, StoredMessage

_MESSAGES = msgpack.Decoder(list[StoredMessage])


def compress(data: bytes) -> bytes:
    # The result is copied, because zstandard's buffer is as large as its input.
    return memoryview(zstandard.compress(data, 1)).tobytes()


def compress_messages(record: RequestRecord) -> None:
    """Takes all but the last out of `record.messages`, unless that has been done before."""
    if record.compressed_messages:
        return
    record.compressed_messages = compress(msgpack.encode(record.messages[:-1]))
    del record.messages[:-1]


def decompressed(record: RequestRecord) -> RequestRecord:
    if not record.compressed_messages:
        return record
    earlier = _MESSAGES.decode(zstandard.decompress(record.compressed_messages))
    return replace(record, messages=earlier + record.messages, compressed_messages=b"")
