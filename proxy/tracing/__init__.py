"""Sends an OpenTelemetry span for each request, if the environment asks for traces.

spans  builds and exports the spans
call   what a span needs to know of a request, besides its audit record
"""

import logging
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from proxy.tracing.spans import Tracer

log = logging.getLogger(__name__)


def tracer_from_environment() -> "Tracer | None":
    """None unless the standard variables ask for traces.

    They may be set for other programs, so a setting that we can't serve only draws a warning.
    """
    exporters = os.environ.get("OTEL_TRACES_EXPORTER", "").lower()
    wanted = "otlp" in exporters if exporters else bool(_otlp_setting("ENDPOINT"))
    if not wanted or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return None
    if _otlp_setting("PROTOCOL") not in ("", "http/protobuf"):
        log.warning("no traces are sent: set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf")
        return None
    try:
        from proxy.tracing.spans import Tracer
    except ImportError:
        log.warning("no traces are sent: install Loopfuse with its `otel` extra")
        return None
    try:
        return Tracer()
    except ValueError as error:
        log.warning("no traces are sent: an OTEL_ variable is wrong: %s", error)
        return None


def _otlp_setting(name: str) -> str:
    general = os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or general
