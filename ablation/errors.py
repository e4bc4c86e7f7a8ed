"""The failures that reach a user as a message and not as a traceback."""

import difflib
from collections.abc import Iterable


class AblationError(Exception):
    """A failure with a known cause. The message says where, what, and what to do."""

    exit_status = 1


class InputError(AblationError):
    """Something that the user gave us cannot be used."""

    exit_status = 2


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that names the likely meaning of a misspelt word, or else the choices."""
    choices = {choice.lower(): choice for choice in known}
    if close := difflib.get_close_matches(word.lower(), choices, n=1):
        return f'Did you mean "{choices[close[0]]}"?'
    shown = list(choices.values())
    return f"The choices are {', '.join(shown[:20])}{', ...' if len(shown) > 20 else ''}."
