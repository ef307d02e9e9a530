"""The few words that the rule for clauses must know, since no label of a tree tells them."""

from gtree.transforms.english_verbs import GIVING, INTRANSITIVE, NAMING, forms_of


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


NEGATIONS = _words(
    """
    not n't n\u2019t nt never cannot neither nor
    不 不再 不能 不會 不会 不可 不曾 沒 没 沒有 没有 未 未能 尚未 從未 从未 並未 并未
    無法 无法 別 别
    nicht nie niemals niet nooit inte aldrig ikke ne n' n\u2019 jamais no nunca non não не
    """
)
NEGATIVE_CONJUNCTIONS = _words("neither nor weder noch ni né nem ни")
NEGATIVE_PREPOSITIONS = _words("without instead rather ohne zonder utan uden sans sin senza sem")
"""A verb after one of these is negated: *without paying*, *instead of paying*."""

NEGATIVE_ADVERBS = _words(
    "longer more yet even once ever always quite really necessarily exactly all nearly mehr meer 再"
)
"""Negating one of these negates the clause: *no longer* does, and *not long ago* does not."""

NEGATIVE_PHRASES = frozenset(
    {"by no means", "in no way", "at no time", "at no point", "on no account", "in no case"}
    | {"under no circumstances", "in no event"}
)
ONLY = _words(
    """
    only just merely simply solely 只 僅 仅 但 光 nur alleen bara kun seulement solo sólo só apenas
    только
    """
)
"""After a negation these affirm the clause: *not only sang*."""

RELATIVE_PRONOUNS = _words(
    """
    who whom which that where when why how whereby wherein
    der die das den dem denen welche welcher welches dat som
    qui que qu' qu\u2019 quien quienes che który która который которая которое которые
    """
)
CIRCUMSTANCES = _words(
    """
    time times moment minute second hour day days morning afternoon evening night week weekend month
    year years summer winter spring autumn season period date instant while place places anywhere
    everywhere somewhere way ways reason reasons
    時 时 時候 时候 時間 时间 時期 时期 同時 同时 期間 期间 天 年 日期 日子 地 地方
    場所 场所 原因 理由 目的 方式 方法 過程 过程 情況 情况 狀態 状态 結果 结果
    """
)
"""Nouns that say when, where, how or why the relative clause after them holds."""

TAKING_A_CIRCUMSTANCE = forms_of(
    """
    choose cite enjoy find forget give hate have has know like love mention miss need offer pick
    prefer recall recommend remember save spend suggest take visit waste
    """
)
"""Verbs that have such a noun for their object: *the day I remember*, *the time we spent*."""

WITHOUT_OBJECT = INTRANSITIVE - forms_of("confess refuse survive try want") | forms_of("be")

_CHINESE_GIVING = tuple("給给予授")


def marks_recipient(preposition: str, verb: str) -> bool:
    """As in *gave it to Mary*, and not as in *moved it to London*."""
    return preposition in ("給", "给") or (preposition == "to" and verb in GIVING)


def subject_receives(verb: str) -> bool:
    """Whether a passive with an object is like *was given a book*, not *was named captain*."""
    is_chinese = "\u4e00" <= verb[:1] <= "\u9fff"
    return verb.endswith(_CHINESE_GIVING) if is_chinese else verb not in NAMING
