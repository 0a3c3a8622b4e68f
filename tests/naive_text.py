"""Slow and obvious versions of the kernels that read text."""

import math
from collections import Counter

import numpy as np
import regex

from drift_sklearn._text import characters

WEIGHTS = {"word": 1.0, "pair": 0.75, "stem": 0.7, "whole": 0.5, "sign": 1.0}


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
        whole = whole and (("word" if kind == "pair" and type(spelling) is str else "sign"), whole)
        key = kind, spelling
        _, repeats, first_whole = found.get(key, (kind, 0, whole))
        found[key] = kind, repeats + 1, whole and first_whole
    return found


def has_number(key):
    words = key[1] if isinstance(key[1], tuple) else [key[1]]
    return any(word[0] in "0123456789" for word in words)


def worded_rows(texts, is_cell=False):
    """Yield each text's inputs."""
    counts, log_lengths = Counter(), []
    for n_seen, text in enumerate(texts):
        found, n_pieces, noise_share = tokens(text, is_cell), 1, 1
        usual, sigma = np.exp(np.mean(log_lengths or 99)), np.std(log_lengths or 0)
        telling = {key for key in found if counts[key] and not has_number(key)}
        if len(found) > usual * max(3, math.exp(3 * sigma)):
            noise_share = (3 * usual / len(found)) ** 2
            for _ in range(4):
                length = sum(min(found[key][1] / n_pieces, 1) for key in telling)
                n_pieces = max(n_pieces * length / usual / max(1.5, math.exp(2 * sigma)), 1)
        values, shares = {}, {}
        for key, (kind, repeats, whole) in found.items():
            if counts[key] or kind not in ("pair", "sign"):
                rarity = 1 + math.log((n_seen + 2) / (counts[key] + 1))
                often = repeats * min(1 / n_pieces, noise_share**0.5)
                stress = rarity**1.5 * (1 + math.log(max(often, 1)))
                values[key] = WEIGHTS[kind] * stress * 30 / (30 + counts[whole])
                shares[key] = min(repeats / n_pieces, 1) * (1 if key in telling else noise_share)
        counts.update(found.keys())
        log_lengths += [math.log(len(found))] if found else []
        norm = math.sqrt(sum(shares[key] * value**2 for key, value in values.items()))
        size = min(2, sum(shares.values()) ** 0.5)
        yield {key: shares[key] * value * size / norm for key, value in values.items()}
