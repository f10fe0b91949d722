"""Whether the English around a phrase denies it, judged by cue words within its clause.

A cue before the phrase ("no") reaches along a list, until something starts a new statement. A cue
after it ("are absent") reaches back over the list that is its subject.
"""

import re

REACH_CHARACTERS = 400
_REACH_WORDS = 9
"""A cue reaches no further than this into one item of a list."""


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w-])(?:{pattern})(?!\w)", re.I)


_SEEN = (
    "seen|present|visible|visuali[sz]ed|found|identified|identifiable|detected|detectable|observed"
    "|heard|audible|felt|palpable|noted|demonstrated|demonstrable|appreciated|appreciable|evident"
    "|apparent|elicited|shown|depicted|discernible|reported|recorded|confirmed|encountered"
)
_ADVERB = r"(?:now|still|also|both|all|again|(?!partial|near|most|large|incomplete)\w+ly)"
_AUXILIARY = "is|are|was|were|has|have|had|be|been|can|could|do|does|did|remains?|appears?"
_LINK = rf"(?:(?:{_AUXILIARY}|{_ADVERB})\s+)*"
_PLACE = "in|on|at|of|over|within|along|to|throughout|across|from|during|after|since"
_EARLIER = r"(?:previously|before|earlier|(?:on|in) (?:the )?(?:prior|previous|earlier))"
_ZERO = r"(?:0(?:\.0+)?(?![\d.,]?\d|\s*(?:[-–]|to)\s*\d)|zero)"
_MINUS = r"(?:[(\[]\s*[-−–]\s*[)\]]|[-−–]ve\b)"
_END = r"[ \t]*(?:$|[,\n)|])"

_CLAUSE_END = re.compile(
    r"[;!]|\?(?!\s*(?i:no|none|nil|yes)\s*(?:$|[.,;\n]))"
    r"|(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)\.(?!\d|[ge]\.)|\n\s*(?:\n|[-*•]|\d+[.)]\s)"
    r"|(?<![,:])(?<!\b(?i:no|or|of))(?<!\band)\n(?=[A-Z])"
    r"|(?i:\b(?:but|however|although|though|except|whereas|while|despite|besides"
    r"|apart from|aside from|other than)\b)"
)
_CHANGE = "change|increase|decrease|reduction|improvement|worsening|progression|resolution|doubt"
_NO_DENIAL = _words(
    rf"(?:no|without) (?:\w+ ){{0,2}}?(?:{_CHANGE})|not only|not without"
    r"|no (?:more|fewer|less) than"
    r"|(?:partial|incomplete|near[- ]complete|near|some) resolution"
    r"|(?:can ?not|can['’]t|not|unable to)(?: be| been| \w+ly)* (?:exclude|rule)d?(?: out)?"
    r"|non(?![\s-]*$)"
)
_CUE_BEFORE = re.compile(
    r"\b(?:no|not|non|nil|none of|cannot|without|w/o|never|neither|nor|den(?:y|ies|ied|ying)"
    r"|(?:absence|free|clear|devoid|lack|resolution|disappearance) of|lack(?:s|ed|ing)"
    r"|neg(?:ative)?(?: for|(?=s?:))|rule[sd] out|excludes|(?:unable|fail\w+) to|absent(?=:))\b"
    r"|n['’]t\b|[-−–]ve for\b|(?:^|(?<=, ))\s*zero\b"
    rf"|(?:\b(?:absent|resolved|negative)|(?<![\w.:=/-])(?<![:=] )(?<!day ){_ZERO}|{_MINUS})\s*$",
    re.I,
)
_ANSWERED = re.compile(r"\w\s*[:=?]\s*$")
_NEW_STATEMENT = _words(
    r"(?<!consistent )(?<!compatible )(?<!associated )(?<!keeping )(?<!present )with"
    r"|due to|because|secondary to|who|which|only|just|instead|positive for|given"
    r"|(?:presents|presented|complains|admitted|showing|demonstrating|revealing)"
    r"|(?<=\w )(?<!of )(?<!or )(?<!any )(?<!see )(?<!show )(?:multiple|numerous|several)"
)
_SEPARATOR = re.compile(r",|\band\b|\s[-–—]+\s|[—|(]", re.I)
_OR = _words("n?or")
_VERB = _words(rf"{_AUXILIARY}|{_SEEN}|there|shows?|showed|reveals?|demonstrates?|reports|see")
_COUNTED = (
    r"an?|some|few|several|many|multiple|numerous|scattered|occasional|abundant|plenty|lots"
    r"|one|two|three|four|five|[>≥]? ?[1-9]\d*|positive|persistent|persisting|residual|stable"
    r"|unchanged|mild|minimal|moderate|severe|marked|trace|small|extensive|widespread|diffuse"
    r"|bilateral|confluent|coalescent|prominent|patchy|increased|isolated|\(?\+\)?|new|frequent"
    r"|dense|significant|large|tiny|rare|sparse|innumerable|profuse|worsening|right|left|obvious"
)
_STARTS_AFFIRMED = re.compile(rf"\s*(?:{_COUNTED})(?!\w)", re.I)
_ADJECTIVE = re.compile(rf"\s*(?:{_COUNTED}|focal|definite)\s*", re.I)

_ANSWERS_YES = re.compile(
    rf"\s*[:=?]\s*(?:yes|{_SEEN}|{_COUNTED})(?![a-z])|\s*[:=]?\s*[(\[]?\+(?!/)", re.I
)
_ANSWERS_NO = re.compile(
    rf"\s*[:=]?\s*{_MINUS}|\s*[:=]?[ \t]*[-−–]{_END}|[\s-]*free\b(?!\s+\w)"
    rf"|\s*(?:\([^()]*\))?(?:\s*(?:count|score|grade|number|{_AUXILIARY})\b)*\s*[:=?(\[–—-]?\s*"
    rf"(?:(?:n\s*=\s*|x\s*)?{_ZERO}(?!\w)|(?:none|nil)\b"
    rf"|(?:no|n|neg|false)(?: evidence| signs?)?{_END})",
    re.I,
)
_CUE_AFTER = re.compile(
    rf"(?<!\w)(?P<link>{_LINK})"
    r"(?:(?:absent|lacking|ruled out|excluded|resolved|cleared|disappeared|gone|negative|denied)"
    rf"(?=\s*(?:$|[,\n()|]|\w+ present|(?:{_PLACE}|by|and|with|as|today|here|{_ADVERB})\b))"
    rf"|(?:not|never|no longer|cannot|\w+n['’]t)\s+{_LINK}(?:well\s+)?(?:{_SEEN}|a feature)\b"
    rf"(?!\s+{_EARLIER})|(?<=:) *(?:none|nil|no){_END})",
    re.I,
)
_ASIDE = _words(rf"(?:{_SEEN}) {_EARLIER}|(?:was|were) (?:sought|looked for) (?:and|but)")
_OTHER_SUBJECT = _words(
    r"no|not|cannot|\w+n['’]t|with|without|which|that|where|when|if|persists?|partial\w*|nearly"
    r"|almost|mostly|largely|incompletely"
)
_STATED_AFTER = re.compile(
    rf"\s+{_LINK}(?:{_SEEN}|{_COUNTED}|only|persists?|bilaterally|throughout|in|at|on|x ?[1-9])\b",
    re.I,
)
_STATED_PRESENT = re.compile(r"\s+(?:present|positive)\b", re.I)
_LIST_GOES_ON = re.compile(r"(?:,[^,]{1,40})*?,?\s+n?or\b", re.I)
_BULLETS = re.compile(r"\b(no|of|for|absent|following):((?:[ \t]*\n[ \t]*[-*•][^\n.]*)+)\Z", re.I)


def is_denied(text: str, start: int, stop: int) -> bool:
    """Say whether `text` denies the phrase that stands at `text[start:stop]`."""
    # The phrase's first letter is kept at first, since a capital can start a new line.
    before = text[max(0, start - REACH_CHARACTERS) : start + 1]
    if bullets := _BULLETS.search(before):
        items = re.split(r"\s*\n\s*[-*•]", bullets[2])[1:]
        before = before[: bullets.start(2)] + ",".join(items)
    before = _CLAUSE_END.split(before)[-1][:-1]
    after = _ASIDE.sub("", text[stop : stop + REACH_CHARACTERS])
    after = _CLAUSE_END.split(after, maxsplit=1)[0]
    if _ANSWERS_NO.match(after) or _is_denied_after(before, after):
        return True
    return not _ANSWERS_YES.match(after) and _is_denied_before(before, after)


def _is_denied_after(before: str, after: str) -> bool:
    cue = _CUE_AFTER.search(after)
    if cue is None:
        return False
    subject = after[: cue.start()].rstrip(" \t\n:=(–—-")
    if _VERB.search(subject) or _OTHER_SUBJECT.search(subject) or re.search(r"[:\n]", subject):
        return False
    own, *others = re.split(r",|\b(?:and|n?or|as well as)\b", subject, flags=re.I)
    if not others:
        is_qualifier = re.match(rf"\s*(?:$|[(/]|(?:{_PLACE})\b|\w+\s*$)", own, re.I)
        return bool(is_qualifier or cue["link"])
    lead = _SEPARATOR.split(before)[-1]
    is_plural = re.search(r"\b(?:are|were|have|all)", cue[0], re.I)
    if _VERB.search(lead) or not others[-1].strip():
        return False
    is_described = _STARTS_AFFIRMED.match(lead) or _STATED_AFTER.match(own)
    if is_described and ("," in subject or not is_plural):
        return False  # "Multiple B-lines and effusion absent."
    if is_plural or _OR.search(subject):
        return True
    is_singular = re.match(r"(?:is|was|has)", cue[0], re.I)
    return not is_singular and bool(re.search(r"\band\b", subject, re.I))


def _is_denied_before(before: str, after: str) -> bool:
    before = _NO_DENIAL.sub(" ", before)
    cues = list(_CUE_BEFORE.finditer(before))
    if not cues:
        return False
    cue = cues[-1]
    scope = before[cue.end() :]
    if _NEW_STATEMENT.search(scope):
        return False
    if cue[0].strip().lower() in ("absent", "negative", "resolved") and _STATED_PRESENT.match(
        after
    ):
        return False  # "Effusion absent B-lines present."
    heading, colon, _ = scope.partition(":")
    if colon and not re.search(r"(?:^s?|\b(?:of|for|following|including))\s*$", heading, re.I):
        return False  # "No effusion, left base: B-lines."
    items = _SEPARATOR.split(scope)
    if any(len(item.split()) > _REACH_WORDS for item in items):
        return False
    if len(items) == 1:
        return not (scope.startswith("\n") and _ANSWERED.search(before[: cue.start()]))
    return _reaches_along(cue[0], items, after)


def _reaches_along(cue: str, items: list[str], after: str) -> bool:
    """Say whether a cue reaches the last of `items`, which is the start of the phrase's own."""
    first, *later = items
    is_answer = not first.strip()  # "Effusion: no, B-lines."
    is_finished = re.search(rf"\b(?:{_SEEN})\s*(?:$|(?:in|on|at|\w+ly)\b)", first, re.I)
    if is_answer or is_finished or any(map(_VERB.search, later)):
        return False
    if _OR.search(later[-1]) or _LIST_GOES_ON.match(after) or _ADJECTIVE.fullmatch(first):
        return True
    if cue.lower() == "not" and not _VERB.search(first):
        return False  # "Not intubated, B-lines."
    is_closed = any(map(_OR.search, items[:-1]))
    is_stated = _STATED_AFTER.match(after) and len(later) == 1
    return not (is_closed or is_stated or any(map(_STARTS_AFFIRMED.match, later)))
