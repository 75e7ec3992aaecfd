"""Spells any text so that pdfLaTeX, with no package, prints it as it is."""

# ruff: noqa: RUF001 (Greek letters that look Latin are its subject)

import re
import unicodedata

SPELLINGS = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After a row's end, LaTeX would read [ or * as an option. A ` would join a ! or ? before it.
    | {character: f"{{{character}}}" for character in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
        "†": r"\dag{}",
        "−": "$-$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "≠": r"$\ne$",
        "≈": r"$\approx$",
        "∞": r"$\infty$",
        "∆": r"$\Delta$",
        "√": r"$\surd$",
        "ℓ": r"$\ell$",
    }
)
# pdfLaTeX has Greek only in mathematics, and has no command for a letter that looks Latin.
GREEK = {
    letter: f"\\{name.title() if letter.isupper() else name}"
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}
GREEK |= {
    letter: rf"\mathrm{{{latin}}}"
    for letter, latin in zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)
}
GREEK |= {"ο": "o", "ς": r"\varsigma"}
ACCENTS = {
    "\N{COMBINING ACUTE ACCENT}": r"\acute",
    "\N{COMBINING GRAVE ACCENT}": r"\grave",
    "\N{COMBINING DIAERESIS}": r"\ddot",
    "\N{COMBINING GREEK PERISPOMENI}": r"\tilde",
}


def latex_text(text: str) -> str:
    """Escape a text. Letters of scripts other than Latin and Greek are left as they are."""
    spelled = "".join(map(_character, unicodedata.normalize("NFC", text)))
    spelled = re.sub(r"-(?=-)", "-{}", spelled)  # Two hyphens would become a dash.
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", spelled)


def _character(character: str) -> str:
    parts = unicodedata.normalize("NFKD", character)
    letter, marks = parts[0], parts[1:]
    if letter not in GREEK or not all(map(unicodedata.combining, marks)):
        return character.translate(SPELLINGS)
    symbol = GREEK[letter]
    for mark in marks:
        if mark in ACCENTS:
            symbol = f"{ACCENTS[mark]}{{{symbol}}}"
    return f"${symbol}$"
