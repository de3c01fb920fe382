"""Text that stands where an answer should be: a word for nothing, or a template that was not filled in."""

from __future__ import annotations

import re

_LONGEST = 80
_AROUND = " \t\n.!\"'`*_()[]<>{}。"
_WORDS = frozenset(
    """n/a|n.a|na|none|null|nil|nan|undefined|unknown|unspecified|unavailable|not applicable|tbd|tba|todo|to do|fixme
    |placeholder|empty|blank|missing|nothing|default|string|xxx|lorem ipsum|object object|no value|to be determined
    |coming soon|-|--|---|—|?|??|???|…
    |desconocido|no disponible|ninguno|sin datos|no aplica|n/d|inconnu|non disponible|aucun|néant|s/o|unbekannt|k.a
    |k. a|keine angabe|nicht verfügbar|desconhecido|não disponível|indisponível|nenhum|sconosciuto|non disponibile
    |nessuno|onbekend|n.v.t|niet beschikbaar|brak danych|nieznany|bilinmiyor|неизвестно|нет данных|н/д|未知|无|無|暂无
    |不详|不适用|不明|なし|該当なし|없음|알 수 없음|해당 없음|غير معروف|غير متوفر|अज्ञात|उपलब्ध नहीं""".replace(
        "\n    ", ""
    ).split("|")
)
_NOTHING_THERE = re.compile(
    r"""(?:\w+\s){0,2}(?:is\s|was\s)?(?:not\s(?:yet\s)?(?:available|provided|specified|given|generated)|unavailable)
      | no\s(?:\w+\s){1,2}(?:(?:is|was)\s)?(?:available|provided|given|generated)
      | no\s(?:summary|answer|content|data|description|text|output|result|response|title|information)
      | (?:\w+\s){1,2}goes\shere | \w+:\s?(?:n/a|none|null|undefined) | lorem\sipsum.*""",
    re.VERBOSE,
)
_ALONE = re.compile(r"\.{2,}|%\(?\w*\)?s|\{\d?\}|<[a-z_ ]+>|\[[A-Z_]{4,}\]|<[\w.]+ object .*at 0x[0-9a-f]+>")
# Braces that follow a word or a bracket belong to code or to TeX.
_BRACES = re.compile(r"""(?<![\w\\^}\])=/{])\$?\{\{?\s?[A-Za-z_][\w.\[\]']+\s?\}|%\(\w+\)s""")
_CODE = re.compile(r"""\\[A-Za-z]|```|\bf["']|\.format\(|=>|\bimport\s|\breturn\b.*[;)]|</|`""")
_TO_FILL = re.compile(r"\[(?:insert|your|enter)\s[^\]\n]{2,40}\]|\[object Object\]", re.IGNORECASE)


def is_placeholder(text: str, given: object) -> object:
    if len(text) <= _LONGEST:
        word = text.strip(_AROUND).casefold()
        if word in _WORDS or _NOTHING_THERE.fullmatch(word) or _ALONE.fullmatch(text):
            return True
    has_slot = ("{" in text or "%(" in text) and _BRACES.search(text)
    return (has_slot and not _CODE.search(text)) or ("[" in text and _TO_FILL.search(text))
