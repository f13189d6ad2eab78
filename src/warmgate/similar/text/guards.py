"""The semantic tier's guards: why two questions that an embedder finds close want different answers."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from warmgate.similar.text.kinship import Kinship
from warmgate.similar.text.meaning import SUPERLATIVE, Meaning, Term
from warmgate.similar.text.numbers import is_number
from warmgate.similar.text.question import Objection
from warmgate.similar.text.roles import Roles, are_exchanged
from warmgate.similar.text.segmenter import Segmenter
from warmgate.similar.text.word_lists import WordLists

# From this cosine up, the embedder is believed that a vague word or a given name adds nothing.
_NEARLY_THE_SAME = 0.9
_NEGATIONS = frozenset(
    {"not", "never", "without", "except", "neither", "nobody", "nothing", *"不没未无非别勿"}
)
_PERSONS = frozenset({"i", "we", "you", "he", "she", "they", *"我你他她"})
_SPEAKER = frozenset({"i", "own", "我", "自己"})
# Where the asker wants to do something, it goes without saying that it is the asker.
_PRACTICAL = frozenset({"how", "where", "remedy", "can", "should", "advice"})
_COMPARISONS = frozenset(
    {"difference", "compare", "versus", "similarity", "relationship", "区别", "关系", "对比"}
)
_WEIGHTY_ALONE = frozenset({"it", "有", "会", "里", "上面", "现在"})
_PLACINGS = frozenset({"里", "里面", "中", "上", "上面", "下"})
_NEGATING_PREFIXES = ("un", "in", "im", "il", "ir", "dis", "non", "de", "anti", "mis", "a")
_OPPOSED_PREFIXES = (
    ("hyper", "hypo"),
    ("en", "de"),
    ("in", "de"),
    ("in", "ex"),
    ("im", "ex"),
    ("in", "out"),
    ("up", "down"),
    ("over", "under"),
    ("pre", "post"),
    ("max", "min"),
    ("micro", "macro"),
)


class Guards:
    def __init__(self, lists: WordLists, segmenter: Segmenter) -> None:
        self._segmenter = segmenter
        self._roles = Roles(lists, segmenter)
        self._kinship = Kinship(lists)
        self._dates = lists.words("dates")
        self._units = lists.words("units")
        self._places = lists.words("places")
        self._light = lists.words("light")
        self._vague = lists.words("vague")
        self._given_names = lists.words("given names")
        self._opposites = frozenset(
            (one, other)
            for group in lists.groups("opposites")
            for one in group
            for other in group
            if one != other
        )

    def objection(self, one: Meaning, other: Meaning, cosine: float) -> Objection | None:
        """The first firm objection, or else the first that a judge may overrule."""
        if one.is_chinese != other.is_chinese:
            return Objection("language", is_firm=True)
        other = self._kinship.reworded(other, one, cosine)
        ours, theirs = one.beyond(other), other.beyond(one)
        shared, other_shared = _shared(one, other), _shared(other, one)
        is_comparison = not one.asks.isdisjoint(("difference", "distance")) or any(
            term.key in _COMPARISONS or term.word in _COMPARISONS for term in shared
        )
        is_comparison = is_comparison or any(term.link in ("or", "vs", "或") for term in shared)
        is_aligned = self._roles.agree(shared, other_shared, is_comparison)
        for guard in self._firm(one, other, ours, theirs):
            return Objection(guard, is_firm=True)
        # In a thorough rewording, the order of what is left says little.
        unmatched = len({term.word for term in ours + theirs})
        if (
            not is_aligned
            and unmatched <= 2
            and are_exchanged(shared, other_shared, even_neighbours=not unmatched)
        ):
            return Objection("roles", is_firm=True)
        for guard in self._doubts(one, other, ours + theirs, shared, cosine):
            return Objection(guard, is_firm=False)
        return None if is_aligned else Objection("order", is_firm=False)

    def _firm(self, one: Meaning, other: Meaning, ours: list[Term], theirs: list[Term]) -> Iterator[str]:
        if _numbers(one) != _numbers(other):
            yield "numbers"
        if _negated(one, other) != _negated(other, one):
            yield "negation"
        if not ours and not theirs:
            return
        both = ours + theirs

        def on_each_side(test: Callable[[Term], bool]) -> bool:
            return any(map(test, ours)) and any(map(test, theirs))

        if any(term.word in self._dates for term in both):
            yield "dates"
        if on_each_side(lambda term: term.key in self._units or term.word in self._units):
            yield "units"
        if sum(term.key in _NEGATIONS and _negates(term) for term in both) % 2:
            yield "negation"
        if any(not term.key[0].isalnum() and term.key not in "()/&-'" for term in both):
            yield "symbols"
        if self._has_opposites(ours, theirs):
            yield "opposites"
        if on_each_side(lambda term: term.key in _PERSONS):
            yield "pronouns"
        names = one.names | other.names
        if on_each_side(lambda term: term.word in names or self._is_name(term.word)):
            yield "names"

    def _doubts(
        self, one: Meaning, other: Meaning, unmatched: list[Term], shared: list[Term], cosine: float
    ) -> Iterator[str]:
        if one.asks != other.asks or _hints_clash(one.hints, other.hints):
            yield "question"
        # With one word left in common, any other word decides the meaning.
        is_slight = len({term.word for term in shared} - _PERSONS - {"什么"}) < 2
        is_practical = not one.asks.isdisjoint(_PRACTICAL)
        for term in unmatched:
            if term.key in _PERSONS or term.word in _SPEAKER:
                is_speaker = term.key in _SPEAKER or term.word in _SPEAKER
                is_repeat = not one.is_chinese and term.key in one.keys and term.key in other.keys
                if not ((is_practical and is_speaker) or is_repeat):
                    yield "pronouns"
            elif (is_slight and term.word in _WEIGHTY_ALONE) or not (
                self._kinship.is_implied(term, shared) or self._is_dispensable(term, one, other, cosine)
            ):
                yield "words"
        # 桌上 is not 桌里.
        if len({term.word[0] for term in unmatched if term.word in _PLACINGS}) > 1:
            yield "words"
        if not one.terms or not other.terms:
            yield "words"
        if _tenses_clash(one, other, unmatched):
            yield "tense"
        # Adam and Adams have one base form.
        if _keys_of(one, one.names - other.names) & _keys_of(other, other.names - one.names):
            yield "names"

    def _is_dispensable(self, term: Term, one: Meaning, other: Meaning, cosine: float) -> bool:
        if term.word == "有":
            return "whether" not in one.asks
        if term.word == "更":
            # To ask which of two is cheap is to ask which is cheaper.
            return "么" in one.keys and any(before.link in ("和", "或") for before in one.terms)
        if term.word == "world":
            # A record is the world's, unless some place is named.
            return term.link == "in" and term in one.terms[-1:] + other.terms[-1:] and _is_record(one.keys)
        if term.word in _PLACINGS:
            # 中杯
            return term not in (one.terms[:1] + other.terms[:1])
        if term.word in self._light:
            return True
        if term.key in "()":
            return not any(map(is_number, one.keys))
        if cosine < _NEARLY_THE_SAME:
            return False
        if term.word in self._given_names:
            return any(
                before is term and after.word in one.names | other.names and after.word not in self._places
                for meaning in (one, other)
                for before, after in pairwise(meaning.terms)
            )
        # In a question of one term, the word beside it makes a name: general anesthesia.
        if min(len(one.terms), len(other.terms)) < 2 or term.word in one.names | other.names:
            return False
        is_repeat = (
            term.key.isascii() and term.key.isalpha() and term.key in one.keys and term.key in other.keys
        )
        return term.word in self._vague or (
            is_repeat and term.key not in _NEGATIONS and len(set(one.keys)) > 3
        )

    def _is_name(self, word: str) -> bool:
        return word in self._places or self._segmenter.is_name(word)

    def _has_opposites(self, ours: Sequence[Term], theirs: Sequence[Term]) -> bool:
        their_words = {form for term in theirs for form in (term.key, term.word)}
        return any(
            (form, theirs_too) in self._opposites
            or _are_opposed(form, theirs_too)
            or _are_opposed(theirs_too, form)
            for form in {form for term in ours for form in (term.key, term.word)}
            for theirs_too in their_words
        )


def _is_record(keys: Sequence[str]) -> bool:
    return len(keys) > 1 and any(map(SUPERLATIVE.fullmatch, keys))


def _are_opposed(one: str, other: str) -> bool:
    if len(other) < 4 or one[-3:] != other[-3:]:
        return False
    if one.endswith(other):
        return one.removesuffix(other) in _NEGATING_PREFIXES
    return any(one.startswith(a) and other == b + one.removeprefix(a) for a, b in _OPPOSED_PREFIXES)


def _numbers(meaning: Meaning) -> list[str]:
    """In order, and with their signs."""
    return [
        "-" + key if before in ("-", "负") else key
        for before, key in pairwise(("", *meaning.keys))
        if is_number(key) and key != "1"
    ]


def _negates(term: Term) -> bool:
    """Not the 别 of 分别."""
    return term.key not in "别非" or term.word.startswith(term.key)


def _negated(one: Meaning, other: Meaning) -> set[str]:
    """What each "not" that both have stands before, among the terms that both have."""
    if "not" not in one.keys or "not" not in other.keys:
        return set()
    keys = [key for key in one.keys if key in other.keys and key not in _PERSONS]
    # "Why doesn't it start" and "why does it not start" have theirs on either side of the subject.
    if len(keys) < 2 or "not" in (one.keys[0], other.keys[0]):
        return set()
    return {after for key, after in pairwise([*keys, ""]) if key == "not"}


def _hints_clash(ours: frozenset[str], theirs: frozenset[str]) -> bool:
    topics = {hint.partition(":")[0] for hint in ours - theirs}
    return any(hint.partition(":")[0] in topics for hint in theirs - ours)


def _tenses_clash(one: Meaning, other: Meaning, unmatched: list[Term]) -> bool:
    if not one.is_chinese:
        return one.tenses != other.tenses
    # Chinese marks time only when it cares to, but 要 and 会 decide what a yes means.
    if any(term.word in ("要", "会") for term in unmatched) and (
        "whether" in one.asks or "past" in one.tenses ^ other.tenses or "mood:can" in one.hints ^ other.hints
    ):
        return True
    # 吃饭了吗 asks whether it is done, and 吃饭吗 whether it is wanted.
    if one.asks == {"whether"} and "past" in one.tenses ^ other.tenses:
        return True
    return one.tenses != other.tenses and bool(one.tenses and other.tenses)


def _keys_of(meaning: Meaning, words: frozenset[str]) -> set[str]:
    return {term.key for term in meaning.terms if term.word in words} if words else set()


def _shared(one: Meaning, other: Meaning) -> list[Term]:
    """The terms that both have. The link of a term that is left out passes to the next."""
    left: dict[str, int] = {}
    for key in other.keys:
        left[key] = left.get(key, 0) + 1
    shared: list[Term] = []
    link = ""
    for term in one.terms:
        if left.get(term.key):
            left[term.key] -= 1
            shared.append(Term(term.key, term.word, link) if link and not term.link else term)
            link = ""
        else:
            # A book to learn Java is a book for Java.
            link = "for" if term.link == "to" else term.link or link
    return shared
