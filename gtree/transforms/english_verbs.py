"""What a dependency tree does not say about an English verb: its form, and what it can take."""

# Each entry is a base form, a past tense and a past participle.
_IRREGULAR = {
    base: (past, participle)
    for base, past, participle in (
        entry.split("/")
        for entry in """
        arise/arose/arisen be/was/been bear/bore/born beat/beat/beaten become/became/become
        begin/began/begun bend/bent/bent bind/bound/bound bite/bit/bitten blow/blew/blown
        break/broke/broken breed/bred/bred bring/brought/brought build/built/built
        burn/burnt/burnt buy/bought/bought cast/cast/cast catch/caught/caught choose/chose/chosen
        come/came/come cost/cost/cost cut/cut/cut deal/dealt/dealt dig/dug/dug do/did/done
        draw/drew/drawn drink/drank/drunk drive/drove/driven eat/ate/eaten fall/fell/fallen
        feed/fed/fed feel/felt/felt fight/fought/fought find/found/found flee/fled/fled
        fly/flew/flown forbid/forbade/forbidden forget/forgot/forgotten freeze/froze/frozen
        get/got/gotten give/gave/given go/went/gone grow/grew/grown hang/hung/hung have/had/had
        hear/heard/heard hide/hid/hidden hit/hit/hit hold/held/held hurt/hurt/hurt keep/kept/kept
        know/knew/known lay/laid/laid lead/led/led leave/left/left lend/lent/lent let/let/let
        lie/lay/lain light/lit/lit lose/lost/lost make/made/made mean/meant/meant meet/met/met
        pay/paid/paid put/put/put read/read/read ride/rode/ridden rise/rose/risen run/ran/run
        say/said/said see/saw/seen seek/sought/sought sell/sold/sold send/sent/sent set/set/set
        shake/shook/shaken shoot/shot/shot show/showed/shown shut/shut/shut sing/sang/sung
        sink/sank/sunk sit/sat/sat sleep/slept/slept speak/spoke/spoken spend/spent/spent
        split/split/split spread/spread/spread stand/stood/stood steal/stole/stolen
        stick/stuck/stuck strike/struck/struck swear/swore/sworn sweep/swept/swept swim/swam/swum
        take/took/taken teach/taught/taught tear/tore/torn tell/told/told think/thought/thought
        throw/threw/thrown understand/understood/understood wake/woke/woken wear/wore/worn
        win/won/won write/wrote/written
        """.split()  # noqa: SIM905
    )
}
_PARTICIPLES = {participle for _, participle in _IRREGULAR.values()}
_ONLY_PARTICIPLES = _PARTICIPLES - {*_IRREGULAR, *(past for past, _ in _IRREGULAR.values())}


def forms_of(verbs: str) -> frozenset[str]:
    """Return every form of these verbs. Each spelling rule is tried, so some forms are no words."""
    forms: set[str] = set()
    for verb in verbs.split():
        stems = verb, verb.removesuffix("e"), verb + verb[-1], verb.removesuffix("y") + "i"
        forms.update(stem + ending for stem in stems for ending in ("es", "ed", "ing"))
        forms.update((verb, verb + "s", *_IRREGULAR.get(verb, ())))
    return frozenset(forms)


INTRANSITIVE = forms_of(
    """
    agree apologize appear arise arrive become belong collapse come complain confess consist cry
    depend die disappear emerge escape exist fail fall flee go happen laugh lie listen live look
    occur plead proceed refuse rely remain reply resign respond rise seem sit sleep smile stand stay
    succeed survive talk travel try vanish wait walk want
    """
)
"""Verbs that are hardly ever passive, most of them because they take no object."""

GIVING = forms_of(
    """
    assign award bring deliver donate e-mail email explain fax forward give grant hand lend loan
    mail offer owe pass pay present promise provide read recommend say sell send serve show submit
    teach tell write
    """
)
"""Verbs whose recipient may follow *to*."""

ADDRESSING = forms_of(
    """
    advise ask assure beg convince inform instruct notify persuade promise remind teach tell urge
    warn
    """
)
"""Verbs that take a hearer and a clause: *told Ann that it rained*."""

NAMING = forms_of("appoint call consider crown declare deem dub elect label make name rank rate")
"""Verbs whose passive is followed by a description of its subject: *was elected president*."""

PROMISING = forms_of("promise vow")
"""Verbs whose subject, not their object, does what follows: *he promised her to leave*."""

KEEPING_AN_OBJECT = NAMING | forms_of(
    "allow ask assign award charge deny fine give grant hand offer promise serve"
)
"""Verbs that are often passive although an object follows: *was arrested and fined $50*."""


def may_be_participle(word: str) -> bool:
    """Whether a verb in lower case has the form of a past participle, as *sued* and *sung* do."""
    return word in _PARTICIPLES or (word.endswith("ed") and not word.endswith(("need", "ceed")))


def is_participle(word: str) -> bool:
    """Whether it can be nothing else, as *sung* can."""
    return word in _ONLY_PARTICIPLES
