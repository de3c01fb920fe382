"""What should have been taken off an answer, or raised in its place: fences, chat templates and errors."""

from __future__ import annotations

import re

_FENCE = re.compile(r"^[ \t]{0,3}(?:```|~~~)", re.MULTILINE)
_TOKEN = re.compile(
    r"""<[|\uff5c][\w\u2581 ]{2,40}[|\uff5c]> | <</?SYS>> | </s>\s*(?:\Z|<s>|\[) | \A<s> | <(?:pad|unk|eos|bos)>
      | <(?:start|end)_of_turn> | </?(?:think|thinking|tool_call|tool_response)> | <extra_id_\d+>""",
    re.VERBOSE,
)
_BRACKETED = re.compile(r"\[/?(?:INST|SYSTEM_PROMPT|TOOL_CALLS)\]")
_TURN = re.compile(
    r"""\n[ \t]*(?:
        \#{2,3}\s?(?:Instruction|Human|User|Assistant|Response|Input):
      | (?:Human|User|Assistant|USER|HUMAN|ASSISTANT|用户|助手|Usuario|Utilisateur|Benutzer)\s?[:\uff1a]
      | (?:user|assistant)\n)""",
    re.VERBOSE,
)
_ERROR = re.compile(
    r"""Traceback\s\(most\srecent | (?:[\w.]{0,60}\.)?[A-Z]\w{0,40}(?:Error|Exception)(?:[:(]|\Z)
      | (?i:[\[(]?(?:error|exception|fatal|fehler|erreur|erro|errore|fout|błąd|ошибка|错误|錯誤|エラー|오류)
            (?:\s?[:\]\uff1a]|\s(?:code|\d{3}|while|during|occurred|calling|generating|processing)\b|\W*\Z)
        | (?:http\s?)?[45]\d\d\s?[:-]?\s(?:bad\s|unauthorized|forbidden|not\sfound|too\smany|internal\s|service\s
            |gateway|client\serror|server\serror)
        | (?:an\s(?:\w+\s)?error\s(?:has\s)?occurred|something\swent\swrong|internal\sserver\serror|service\sunavailable
            |bad\sgateway|rate\slimit\s(?:exceeded|reached)|too\smany\srequests|request\s(?:failed|timed\sout)
            |connection\s(?:refused|reset|error|timed\sout)|upstream\sconnect\serror|agent\sstopped\sdue\sto
            |(?:failed\sto|could\s?n[o']t)\s(?!be\b|have\b|agree\b|ask\b)\w[^\n]{0,150}\Z
            |ein\sfehler\sist|une\serreur\s(?:est|s'est)|se\s(?:ha\sproducido|produjo)\sun\serror|ocorreu\sum\serro
            |произошла\sошибка|发生错误|エラーが発生))""",
    re.VERBOSE,
)


def is_fenced(text: str, given: object) -> object:
    return ("```" in text or "~~~" in text) and _FENCE.search(text)


def leaks(text: str, given: object) -> object:
    return (
        ("<" in text and _TOKEN.search(text))
        or ("[" in text and _BRACKETED.search(text))
        or ("\n" in text and _TURN.search(text))
        or text.startswith(("Assistant:", "assistant\n"))
    )


def is_error_text(text: str, given: object) -> object:
    return _ERROR.match(text)
