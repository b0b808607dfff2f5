"""The texts of nudges and stops."""

from detectors.findings import Finding
from detectors.primitives.tool_names import quoted_name

NUDGE_MARKER = "[Loopfuse notice]"
STOP_MARKER = "[Loopfuse stopped this agent]"
STOP_ENDING = "If this was not a loop, exempt it in the Loopfuse policy."
_LONGEST_QUOTE = 500
SUMMARY_HEADING = "The agent's own summary:"
SUMMARY_REQUEST = (
    f"{NUDGE_MARKER} This run is being stopped, and you can take no further action. Tell the user "
    "in a few sentences what you got done, what is left, and what is blocking you."
)


def advice_text(finding: Finding) -> str:
    return (
        f"{NUDGE_MARKER} {finding.reason} {finding.advice} If the repetition is intended, carry on."
    )


def warning_text(finding: Finding) -> str:
    return (
        f"{NUDGE_MARKER} Last warning. {finding.reason} {finding.advice} "
        "Doing the same again will end this run. If there is no other way, "
        "tell the user what is blocking you."
    )


def fold_note(tool: str | None, count: int, *, failing: bool) -> str:
    """Stands in for the laps that a rescue leaves out, on that request and all later ones."""
    if failing:
        # In trials, a longer note that began "You called" drew a small model back to the tool.
        return (
            f"{NUDGE_MARKER} {count} failed calls to {quoted_name(tool)} are left out here. "
            "Do the task another way, or say what blocks it."
        )
    return (
        f"{NUDGE_MARKER} You called {quoted_name(tool)} {count} times and the repeats brought "
        "nothing new, so those turns are left out here. Take a different step towards the task. "
        "If there is none, tell the user what is blocking you."
    )


def held_tool_note(user_message: str) -> str:
    """Replaces a fold's note on a try that holds a tool. It quotes the user, so it is never stored.

    In trials, a small model called a held tool that the note named, and wrote better arguments when
    the note ended with the user's words.
    """
    left_out = f"{NUDGE_MARKER} Calls that got nowhere are left out here."
    if 0 < len(user_message) <= _LONGEST_QUOTE:
        return (
            f"{left_out} Use the tool that fits best, or say what blocks the task. "
            f"The user last wrote: {user_message}"
        )
    return (
        f"{left_out} Do the request above with the tool that fits it best, or say what blocks it."
    )


def with_summary(stop: str, summary: str) -> str:
    return f"{stop}\n\n{SUMMARY_HEADING} {summary}"


def stop_text(finding: Finding) -> str:
    way_on = "To go on, send a new message that says what to do next."
    if finding.final:
        way_on = "To go on, start a new conversation, or have an operator release this one."
    return f"{STOP_MARKER} {finding.reason} {way_on} {STOP_ENDING}"
