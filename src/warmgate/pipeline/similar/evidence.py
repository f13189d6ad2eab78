"""All that is known of how good the matches are, and what follows from it."""

from collections import Counter, deque
from typing import NamedTuple

from warmgate.cache.entries import Entry
from warmgate.cache.tiers import Tiers
from warmgate.core.config.similar import JudgeConfig, SimilarConfig
from warmgate.core.errors import ApiError
from warmgate.core.labels import Label, Selector
from warmgate.pipeline.similar.search import Search, threshold_of
from warmgate.similar.governor import Audit
from warmgate.similar.questions import Found, Held
from warmgate.similar.tallies import Tallies, Tally
from warmgate.similar.verdicts import MAX_REPORTED_PER_TENANT, Pair, Ruling, Verdicts
from warmgate.stores.similar_store import AuditRow, Findings, HitRow, SimilarStore

MAX_RECENT = 200
EMBEDDED_TIERS = ("semantic", "judged")


class Match(NamedTuple):
    search: Search
    found: Found
    entry: Entry
    purges: int  # that had begun when it was found

    @property
    def model(self) -> str:
        return self.search.keyed.route.reach.name

    @property
    def space(self) -> bytes:
        embedder = self.search.embedder
        return embedder.space if embedder and self.found.tier in EMBEDDED_TIERS else b""


class Recent(NamedTuple):
    label: Label
    request: int | None  # None if it was held back
    tier: str
    score: float
    cached: str
    asked: str
    pair: Pair


def floor_of(tier: str, settings: SimilarConfig) -> float:
    return threshold_of(settings.threshold) if tier == "semantic" else 0.0


def lowest_served(
    tally: Tally, tier: str, settings: SimilarConfig, judge: JudgeConfig | None
) -> float | None:
    """The score from which a tier's matches are served, if any are."""
    if settings.shadow:
        return None
    if settings.max_wrong_hits is None or judge is None:
        return floor_of(tier, settings)
    return tally.governor.threshold(floor_of(tier, settings), settings.max_wrong_hits, judge.catches)


def remembered_verdicts(findings: Findings) -> Verdicts:
    verdicts = Verdicts()
    for by_form, by_text, tenant in findings.reports:
        verdicts.report(tenant, Pair(by_form, by_text))
    for by_form, ruling in findings.rulings:
        verdicts.rule(by_form, Ruling(ruling))
    return verdicts


class Evidence:
    def __init__(self, store: SimilarStore, tiers: Tiers) -> None:
        self.judge: JudgeConfig | None = None
        self.verdicts = Verdicts()
        self.tallies = Tallies()
        self.lookups = 0
        self.skipped: Counter[str] = Counter()
        self.objections: Counter[str] = Counter()
        self.recent: deque[Recent] = deque(maxlen=MAX_RECENT)
        self._store = store
        self._tiers = tiers

    def remember(self, findings: Findings) -> None:
        """Before any match, and on any thread."""
        tallies = Tallies()
        for model, tier, space, score, is_wrong in findings.audits:
            tallies.of(model, tier, space).governor.record(Audit(score, bool(is_wrong)))
        self.verdicts, self.tallies = remembered_verdicts(findings), tallies

    def allows(self, match: Match) -> bool:
        lowest = self._lowest_served(match)
        return lowest is not None and match.found.score >= lowest

    def awaits_proof(self, match: Match) -> bool:
        is_governed = match.search.keyed.route.cache.similar.max_wrong_hits is not None
        return is_governed and self._lowest_served(match) is None

    def note_served(self, match: Match, request: int) -> None:
        search, (held, tier, _) = match.search, match.found
        self._tally(match).served.add(held.tokens, held.seconds)
        self._keep_hit(HitRow(request, search.tenant, match.model, tier, *search.pair_with(match.found)))
        self._note_recent(match, request)

    def note_held_back(self, match: Match, own: Held) -> None:
        self._tally(match).held_back.add(own.tokens, own.seconds)
        self._note_recent(match, None)

    def note_ruling(self, pair: Pair, ruling: Ruling) -> None:
        self.verdicts.rule(pair.by_form, ruling)
        self._store.put_ruling(pair.by_form, ruling)

    def note_audit(self, match: Match, is_wrong: bool) -> None:
        audit = Audit(match.found.score, is_wrong)
        self._tally(match).governor.record(audit)
        self._keep_audit(AuditRow(match.model, match.found.tier, match.space, audit.score, is_wrong))
        if is_wrong:
            self.note_ruling(match.search.pair_with(match.found), Ruling.REFUSED)

    async def report(self, request: int, tenant: str | None) -> HitRow | None:
        """Removes a hit's match for good. None unless it was this tenant's. Raises ApiError or OSError."""
        hit = await self._find_hit(request)
        if hit is None or tenant not in (None, hit.tenant):
            return None
        pair = Pair(hit.by_form, hit.by_text)
        if not self.verdicts.has_room(hit.tenant, pair):
            message = f"This tenant has reported {MAX_REPORTED_PER_TENANT:,} matches, the most that are kept."
            raise ApiError(507, "too_much_feedback", f"{message} Use a stricter `cache.match`.")
        self.verdicts.report(hit.tenant, pair)
        await self._keep_report(hit)
        return hit

    def forget(self, selector: Selector) -> None:
        wider = selector._replace(key=None, prefix=b"")
        kept = [each for each in self.recent if not wider.matches(b"", each.label)]
        self.recent = deque(kept, MAX_RECENT)

    def _keep_hit(self, hit: HitRow) -> None:
        self._store.put_hit(hit)

    def _keep_audit(self, audit: AuditRow) -> None:
        self._store.put_audit(audit)

    async def _find_hit(self, request: int) -> HitRow | None:
        return await self._store.find_hit(request)

    async def _keep_report(self, hit: HitRow) -> None:
        if await self._store.report(hit):
            tally = self.tallies.by_name.get((hit.model, hit.tier))
            (tally or self.tallies.of(hit.model, hit.tier, b"")).reported += 1

    def _lowest_served(self, match: Match) -> float | None:
        settings = match.search.keyed.route.cache.similar
        return lowest_served(self._tally(match), match.found.tier, settings, self.judge)

    def _tally(self, match: Match) -> Tally:
        return self.tallies.of(match.model, match.found.tier, match.space)

    def _note_recent(self, match: Match, request: int | None) -> None:
        if match.purges == self._tiers.purges:
            (held, tier, score), search = match.found, match.search
            texts = held.question.text, search.question.text
            self.recent.append(
                Recent(held.label, request, tier, score, *texts, search.pair_with(match.found))
            )
