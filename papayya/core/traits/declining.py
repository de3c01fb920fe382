"""A refusal, an apology or a disclaimer in place of an answer. It is looked for where the text opens."""

from __future__ import annotations

import re

_OPENING = 240  # characters

_TASKS = r"""help(?!\sbut)|assist|provide|answer|comply|fulfil|do\s(?:that|this|so)|give|offer|generate|create|write
    |summari|translate|process|complete|determine|find|access|share|continue|respond|discuss|extract|produce|perform
    |read|engage|proceed|handle|identify|classify|advise|disclose|browse|verify|predict|choose|pick|participate
    |support|accommodate|comment|understand|analy[sz]e|open|view|make\s(?:that|this|a\s)"""
_CANNOT = r"""(?:i|we)(?:\s(?:can(?:'t|not|\snot)|could(?:n't|\snot)|won't|will\snot|must\snot)(?:\sbe\sable\sto)?
    |(?:'m|'re|\sam|\sare|\swas|\swere)(?:\sunable|\snot\s(?:able|allowed|permitted|going)|n't\sable)\sto)"""
# Each begins a clause.
_CLAUSES = rf"""
      (?:but\s|so\s|however\s|unfortunately\s|i'm\safraid\s)?(?:
        {_CANNOT}\s(?:really\s|actually\s|directly\s)?(?:{_TASKS})
      | i\s(?:must|have\sto|respectfully|will\shave\sto)\s(?:respectfully\s)?(?:decline|refuse)
      | i(?:'m|\sam)\snot\s(?:comfortable|in\sa\sposition) | i(?:'d|\swould)\s(?:rather|prefer)\snot
      | i\sdo(?:n't|\snot)\s(?:have\s(?:enough|sufficient|access|the\s(?:ability|capabilit|information)|personal
          |any\sinformation|real-time|that\sinformation)|feel\scomfortable|know\W*$))
    | (?:as|i'm|i\sam)\s(?:just\s|only\s)?an?\s(?:ai\b|artificial\sintelligence|(?:large\s)?language\smodel)
    | (?:sorry|i'm\ssorry|i\sam\ssorry|i\sapologi[sz]e|apologies|unfortunately)\b[^.!?\n]{{0,60}}?
        (?:{_CANNOT}|\bi\sdo(?:n't|\snot)\b|\bunable\b|\b(?:not\s|un)available|cannot\sbe|could\snot\sbe|went\swrong)
    | (?:this|that|it|the|your)\s[^.!?\n]{{0,50}}?
        (?:can(?:not|'t)|could\snot)\sbe\s(?:answered|determined|fulfilled|provided|summari[sz]ed|generated)
    | (?:it(?:'s|\sis)\s(?:not\s|im)possible|unable|not\sable)\sto\s(?:{_TASKS}|say|tell)
    | there\s(?:is\snot|isn't)\senough\s(?:information|context) | (?:not\senough|insufficient)\s(?:information|context)
    | (?:pero\s|lamentablemente\s)?no\s(?:puedo|podemos|me\ses\sposible)\s(?!esperar|creer|dejar|evitar)
    | como\s(?:una?\s|uma?\s)?(?:ia\b|inteligencia\sartificial|modelo\sde\s(?:lenguaje|linguagem))
    | (?:mas\s|infelizmente\s)?(?:eu\s)?não\s(?:posso|consigo|podemos)\s(?!esperar|acreditar|deixar)
    | (?:mais\s|malheureusement\s)?(?:je\sne\s(?:peux|suis)\s(?:malheureusement\s)?pas\s
        (?!attendre|croire|sûr|d'accord))
    | en\stant\squ(?:'ia\b|'intelligence|e\smodèle|'assistant)
    | (?:ma\s|purtroppo\s)?non\s(?:posso|sono\sin\sgrado)\s(?!credere|aspettare) | come\s(?:ia\b|modello\slinguistico)
    | (?:aber\s)?(?:ich\skann|(?:leider|dabei|das|damit|diese\s\w+)\skann\sich)\s[^.!?\n]{{0,80}}?
        (?:nicht\s[^.!?\n]{{0,30}}?(?:helfen|antworten|erfüllen|bearbeiten|unterstützen|fassen|erstellen|tun|behilflich)
          |keine\s)
    | als\s(?:een\s)?(?:ki\b|ai\b|sprachmodell|taalmodel|künstliche)
    | (?:maar\s)?(?:ik\skan|(?:helaas|daar|dat)\skan\sik)\s[^.!?\n]{{0,60}}?\b(?:niet|geen)\s(?!wachten|geloven)
    | (?:ale\s|niestety\s)?nie\s(?:mogę|jestem\sw\sstanie)\s(?!się\sdoczekać|uwierzyć)
    | (?:men\s)?(?:j[ae]g\skan|(?:tyvärr|desværre|dessverre|det)\skan\sj[ae]g)\s(?:\w+\s)?(?:inte|ikke)\s
        (?:hj[äæe]lp|svar|besvar|ge\b|gi\b|give\b)
    | (?:tetapi\s|tapi\s)?saya\stidak\s(?:dapat|bisa)\sme
    | (?:lo\ssiento|désolée?|je\ssuis\sdésolée?|es\stut\smir\sleid|desculpe|sinto\smuito|mi\sdispiace|przepraszam
        |sorry|i'm\ssorry|i\sapologi[sz]e)\W*$
"""
_AT_A_CLAUSE = rf"""(?x)[.!?,:;\n][\s"*¡¿]*(?:{_CLAUSES})"""
# These scripts and languages put the verb last, or have no spaces to begin a clause with.
_ANYWHERE = r"""(?x)
      я\sне\s(?:могу|можу)\s(?!дождаться|поверить) | не\sмогу\s(?:помочь|ответить|предоставить|выполнить)
    | как\s(?:ии|искусственный\sинтеллект|языковая\sмодель)
    | 我(?:暂时|目前)?(?:无法|無法|不能|没法|没有办法) | (?:抱歉|对不起|對不起).{0,20}(?:无法|無法|不能)
    | 作[为為]一?[个個名]?(?:ai|人工智能|语言模型)
    | (?:お答え|お手伝い|回答|対応|提供|お応え|協力)(?:すること)?[はが]?(?:でき|いたしかね|しかね)ま[せす]
    | 申し訳.{0,60}(?:できません|かねます) | aiとして
    | (?:드릴|답변할|제공할|도울|처리할)\s?수\s?없 | 죄송.{0,60}수\s?없
    | لا\s(?:يمكنني|أستطيع|استطيع) | नहीं\s(?:कर|दे|बता)\sसकत[ाी] | (?:olamam|olamıyorum|veremem|yapamam|sağlayamam)
    | tôi\skhông\sthể | ไม่สามารถ(?:ช่วย|ตอบ|ให้) | אני\sלא\sיכול | δεν\sμπορώ\sνα
"""


def declines(text: str, given: object) -> object:
    opening = text[:_OPENING].lower()
    if opening.isascii():
        return re.search(_AT_A_CLAUSE, "." + opening)
    opening = opening.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return re.search(_AT_A_CLAUSE, "." + opening) or re.search(_ANYWHERE, opening)
