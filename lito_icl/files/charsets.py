"""Which charset a text file has, and whether its content leaves any other reading."""

import re

from charset_normalizer import from_bytes

# Other code pages cannot be told apart in a table that is mostly digits.
CHARSETS = ["utf_8", "utf_16", "utf_32", "cp1252"]
LATIN_PAGES = ["cp1250", "cp1252", "cp1254", "cp1257"]
# Other code pages have the same signs there, or letters that would not stand so.
SIGNS = re.compile(r"°|[€£§©®](?![^\W\d])|(?<=\w)\N{RIGHT SINGLE QUOTATION MARK}\b| \N{EN DASH} ")
WORD = re.compile(r"(?<![A-Za-z])[A-Za-z]*+[^\0-\x7f][A-Za-z\x80-\uffff]*")
# Other alphabets read as words without a plain letter, and older code pages as odd signs.
LATIN_WORD = re.compile("(?=.*[A-Za-z])[A-Za-zÀ-ÖØ-öø-ÿœ]+|[àé]")
# Spellings that make sense in no language of the other Latin code pages.
ONLY_WESTERN = re.compile(r"ão|ñ[aeiou]|ères?\b|\bà\b")


def guess_charset(content: bytes) -> str:
    # The first that decodes: scoring for prose would turn down a column of "£5" or "°C".
    matches = from_bytes(content, cp_isolation=CHARSETS, threshold=100, preemptive_behaviour=False)
    match = min(matches, key=lambda match: CHARSETS.index(match.encoding), default=None)
    if match is None:
        raise ValueError("It is not text in Unicode or Windows-1252. Set --charset.")
    return {"utf_8": "utf-8-sig" if match.bom else "utf-8"}.get(match.encoding, match.encoding)


def is_western(text: str) -> bool:
    """Whether text that was read as Windows-1252 makes no other sense in another code page."""
    words = set(WORD.findall(SIGNS.sub(" ", text)))
    if not all(map(LATIN_WORD.fullmatch, words)):
        return False
    joined = " ".join(words)
    readings = {joined.encode("cp1252").decode(page, "replace") for page in LATIN_PAGES}
    return len(readings) == 1 or bool(ONLY_WESTERN.search(joined))
