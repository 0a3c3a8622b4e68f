"""What Unicode says about characters: their classes, and which spellings are the same."""

import sys
import unicodedata
from functools import cache

import numpy as np
import regex

OTHER, LETTER, UNSPACED, SYLLABLE, MARK, SYMBOL, JOINER = range(7)
# Where two patterns match, the later one holds.
_PATTERNS = {
    SYMBOL: r"\p{Symbol}",
    LETTER: r"[\p{Letter}\p{Number}]",
    UNSPACED: r"[\p{Letter}&&\p{Line_Break=Complex_Context}]",  # Thai, Lao, Khmer, Burmese
    # Chinese, Japanese, Korean and emoji, where one character says as much as a short word
    SYLLABLE: r"[[[\p{Letter}\p{Number}]&&\p{East_Asian_Width=Wide}]\p{Emoji_Presentation}]",
    MARK: r"\p{Mark}",
    JOINER: r"[.+#]",  # of names such as node.js, C++ and C#
}
_NOISE = regex.compile(
    # Sorting a pile of accents takes quadratic time, and no script has more than 30.
    r"[\p{Grapheme_Extend}\p{Mark}\p{Default_Ignorable_Code_Point}]{31,}"
    # What is invisible, unless it parts words, and signs such as ™, which would become letters
    r"|[[\p{Default_Ignorable_Code_Point}--[\u200b\u200c]][\p{So}&&\p{Decomposition_Type=Super}]]",
    regex.VERSION1,
)


@cache
def classes(is_ascii: bool) -> np.ndarray:
    """Return the class of each code point. The whole table takes a moment, so ASCII has its own."""
    points = np.arange(128 if is_ascii else sys.maxunicode + 1, dtype="<u4")
    characters = points.tobytes().decode("utf-32-le", "surrogatepass")
    table = np.zeros(len(points), np.uint8)
    for kind, pattern in _PATTERNS.items():
        for run in regex.finditer(f"{pattern}+", characters, regex.VERSION1):
            table[run.start() : run.end()] = kind
    return table


def normalised(text: str) -> str:
    """Return one spelling for all cases, widths, and ways to type an accent."""
    if text.isascii():
        return text.lower()
    folded = unicodedata.normalize("NFKC", _NOISE.sub("", text)).casefold()
    return unicodedata.normalize("NFC", folded.replace("i\u0307", "i"))  # the Turkish İ
