"""Text for a terminal: users' text that cannot steer it, and rough durations."""

import textwrap
import unicodedata

WIDTH = 100


def printable(text: str) -> str:
    """Replace what would move a cursor, steer a terminal or turn the line round."""
    if text.isprintable():
        return text
    characters = text.replace("\n", "↵")
    return "".join("\ufffd" if _is_control(character) else character for character in characters)


def wrapped(text: str, mark: str = "") -> str:
    """Fill lines, under a `mark` such as a dash. A flag or a path is never cut."""
    lines = textwrap.wrap(
        printable(text),
        WIDTH,
        initial_indent=mark,
        subsequent_indent=" " * len(mark),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(lines)


def about_duration(seconds: float) -> str:
    if seconds > 90:
        return f"roughly {seconds / 60:.0f} minutes"
    return f"roughly {seconds + 0.5:.0f} s"


def _is_control(character: str) -> bool:
    turns = unicodedata.bidirectional(character) in ("LRO", "RLO", "LRE", "RLE", "LRI", "RLI")
    return turns or unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
