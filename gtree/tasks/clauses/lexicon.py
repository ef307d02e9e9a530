"""The few words that the rule for clauses must know, since no label of a tree tells them."""

import re

NEGATIONS = frozenset(
    """
    not n't n\u2019t nt never cannot
    不 不再 不能 不會 不会 不可 不曾 沒 没 沒有 没有 未 未能 尚未 從未 从未 並未 并未
    無法 无法 別 别
    nicht nie niemals niet nooit inte aldrig ikke ne n' n\u2019 jamais no nunca non não не
    """.split()  # noqa: SIM905
)
RELATIVE_PRONOUNS = frozenset(
    """
    who whom which that
    der die das den dem denen welche welcher welches dat som
    qui que qu' qu\u2019 quien quienes che který która który который которая которое которые
    """.split()  # noqa: SIM905
)
OTHER_RELATIVES = frozenset({"whose", "where", "when", "why", "how", "whereby", "wherein"})
"""With one of these, the noun before a relative clause is neither its subject nor its object."""

ALTERNATIVES = frozenset({"or", "nor"})

_GIVING = re.compile(
    "(giv|gave|sen[dt]|sell|sold|hand|offer|len[dt]|loan|pay|paid|show|tell|told|say|said|writ|wrote"
    "|pass|award|grant|bring|brought|donat|deliver|e?-?mail|fax|forward|explain|teach|taught|present"
    "|promis|ow|read|recommend|provid|submit|assign)(e|es|s|t?ed|t?en|n|t?ing)?"
)


def marks_recipient(preposition: str, verb: str) -> bool:
    """As in *gave it to Mary*, and not as in *moved it to London*."""
    return preposition in ("給", "给") or (preposition == "to" and bool(_GIVING.fullmatch(verb)))
