"""Slow and obvious versions of the kernels that read text."""

import math
from collections import Counter

import regex

from drift_sklearn._text import characters

WEIGHTS = {"word": 1.0, "pair": 0.5, "stem": 0.7, "whole": 0.5, "sign": 1.0}


def listed_tokens(text, is_cell):
    """Yield each token's kind, its spelling, and the word or name that it is a part of."""
    text = characters.normalised(text)
    # One letter for each class of character: see characters.py.
    classes = "".join(" LUSM$+"[characters.classes(False)[ord(one)]] for one in text)
    classes = "".join("." if one == "." else kind for one, kind in zip(text, classes, strict=True))
    pattern = r"[.+]?L[LM.+]*[LM+]|[.+]L"
    names = [one for one in regex.finditer(pattern, classes) if {*one[0]} & {*".+"}]
    previous = None
    for found in regex.finditer(r"L[LM]*|U[UM]*|SM*|\$", classes):
        word = text[found.start() : found.end()]
        if found[0] == "$":
            yield "sign", word, None
            continue
        name = next((one for one in names if one.start() <= found.start() < one.end()), None)
        whole = name and text[name.start() : name.end()]
        if name and found.start() <= name.start() + (name[0][0] != "L"):
            yield "sign", whole, None
        yield "word", word, whole
        if previous:
            yield "pair", (previous, word), whole
        if len(word) > 5:
            yield "stem", word[:5], whole
        for start in range(len(word) * (found[0][0] == "U")):
            for size in range(2, min(4, len(word) - start) + 1):
                yield "pair", word[start : start + size], word
        previous = word
    if is_cell and 0 < len(text.encode()) <= 24:
        yield "whole", text, None


def tokens(text, is_cell=False):
    """Return each distinct token's kind, repeats, and the key of what it is only ever a part of."""
    found = {}
    for kind, spelling, whole in listed_tokens(text, is_cell):
        whole = whole and ("word", whole)
        key = "word" if kind == "sign" else kind, spelling
        _, repeats, first_whole = found.get(key, (kind, 0, whole))
        found[key] = kind, repeats + 1, whole and first_whole
    return found


def worded_rows(texts):
    """Yield each text's inputs."""
    counts, log_lengths = Counter(), []
    for n_seen, text in enumerate(texts):
        found, n_pieces = tokens(text), 1
        longest = 3 * math.exp(sum(log_lengths) / len(log_lengths)) if log_lengths else 1e9
        for _ in range(4 * (len(found) > longest)):
            length = sum(min(one[1] / n_pieces, 1) for key, one in found.items() if counts[key])
            n_pieces = max(n_pieces * length / (longest / 2), 1)
        values, shares = {}, {}
        for key, (kind, repeats, whole) in found.items():
            if counts[key] or kind not in ("pair", "sign"):
                rarity = 1 + math.log((n_seen + 2) / (counts[key] + 1))
                values[key] = WEIGHTS[kind] * rarity * 30 / (30 + counts[whole])
                unknown = 1 if counts[key] else min(longest / len(found), 1) ** 2
                shares[key] = min(repeats / n_pieces, 1) * unknown
        counts.update(found.keys())
        log_lengths += [math.log(len(found))] if found else []
        norm = math.sqrt(sum(shares[key] * value**2 for key, value in values.items()))
        size = min(2, sum(shares.values()) ** 0.5)
        yield {key: shares[key] * value * size / norm for key, value in values.items()}
