"""From a logged request to what the cache would see of it: its keys, or the reason to bypass."""

import msgspec
from msgspec import Struct

from warmgate.app.replay.worth import Appraiser, Worth
from warmgate.cache.controls import NO_CONTROLS, Controls, from_headers, with_body_field
from warmgate.cache.eligibility import mentions_stored_file, sampling_reason
from warmgate.cache.keys import cache_key, request_scope
from warmgate.cache.shapes import PLAIN, STREAM, shape_of
from warmgate.core.config.schema import CacheConfig, Config
from warmgate.core.config.section import Section, overridden
from warmgate.core.envelope import Envelope
from warmgate.dialects.dialect import Dialect
from warmgate.dialects.endpoints import MODEL_ROUTES
from warmgate.dialects.last_question import last_question
from warmgate.dialects.vectors import read_batch
from warmgate.pipeline.headers import HeaderRules
from warmgate.routing.models import entry_for
from warmgate.routing.routes import SEARCHING_MODEL
from warmgate.similar.editing import asks_for_editing
from warmgate.similar.text import Question
from warmgate.similar.text.rules import Rules
from warmgate.structured.shaping import SHAPING_FIELDS, take_options
from warmgate.telemetry.replay_log import Logged

# These follow from settings that a replay may be asked to change, so they are worked out anew.
_CONFIGURED_REASONS = ("disabled", "sampled")


class Step(Struct, gc=False):
    time: float
    worth: Worth
    settings: CacheConfig
    controls: Controls
    bypass_reason: str | None = None
    keys: tuple[bytes, ...] = ()  # one or, for embeddings, one for each input
    shapes: tuple[bytes, ...] = (PLAIN,)  # of entries that can answer it, its own first
    question: Question | None = None
    context: bytes = b""


class StepMaker:
    def __init__(self, config: Config, overrides: Section, rules: Rules | None, appraiser: Appraiser) -> None:
        """`overrides` win over every model's cache settings. With no `rules`, no question is read."""
        self._models, self._rules, self._appraiser = config.models, rules, appraiser
        self._general = overridden(config.cache, overrides)
        self._settings = {
            name: overridden(overridden(config.cache, model.cache), overrides)
            for name, model in config.models.items()
        }
        self._header_rules = HeaderRules()
        self._header_rules.forward(config.forward_headers)
        self._questions: dict[str, Question | None] = {}
        self._time = 0.0

    def step_for(self, logged: Logged) -> Step:
        """One with no time happens when the last one did. Raises ApiError or ValueError."""
        path, _, query = logged.path.encode().partition(b"?")
        if (dialect := MODEL_ROUTES.get(path)) is None:
            raise ValueError(f"{logged.path[:60]} is no route that calls a model")
        envelope = Envelope(logged.body)
        if not (model := envelope.read("model", str)):
            raise ValueError("its `model` is not a name")
        headers = {name.lower().encode(): value.encode() for name, value in logged.headers.items()}
        controls = _take_own_fields(dialect, envelope, from_headers(headers) or NO_CONTROLS)
        if logged.bypass_reason == "no-cache":
            controls = controls._replace(no_cache=True)
        settings = self._settings.get(entry_for(model, self._models) or "", self._general)
        self._time = self._time if logged.time is None else logged.time
        step = Step(
            self._time, self._appraiser.appraise(logged, dialect, envelope, model), settings, controls
        )
        step.bypass_reason = _bypass_reason(logged, dialect, envelope, model, step)
        if step.bypass_reason is None:
            scope = request_scope(logged.tenant, path, query, self._header_rules.to_upstream(headers))
            self._add_keys(step, dialect, envelope, scope)
        return step

    def _add_keys(self, step: Step, dialect: Dialect, envelope: Envelope, scope: bytes) -> None:
        ignored, namespace = step.settings.ignore_fields, step.controls.namespace
        if "stream" in envelope.fields and dialect.is_conversation:
            shape, ignored = shape_of(envelope, ignored)
            # Shapes answer one another, except that a chat stream with no usage answers only its like.
            if shape == STREAM and dialect.api == "chat":
                step.shapes = STREAM, PLAIN
        if dialect.api == "embeddings" and (batch := read_batch(envelope)) is not None:
            base = cache_key(
                scope, b"", namespace, envelope.canonical({"input", "encoding_format", *ignored})
            )
            step.keys = tuple(cache_key(base, b"", b"", msgspec.json.encode(each)) for each in batch.inputs)
        elif mentions_stored_file(canonical := envelope.canonical(ignored)):
            step.bypass_reason = "stateful"
        else:
            step.keys = (cache_key(scope, b"", namespace, canonical),)
        if self._rules is None or not (step.keys and dialect.is_conversation):
            return
        last = last_question(envelope, ignored, step.settings.similar.max_chars)
        if last is not None and not asks_for_editing(last.brief):
            if last.text not in self._questions:
                self._questions[last.text] = self._rules.read(last.text)
            step.question, step.context = (
                self._questions[last.text],
                cache_key(scope, b"", namespace, last.rest),
            )


def _take_own_fields(dialect: Dialect, envelope: Envelope, controls: Controls) -> Controls:
    if dialect.is_conversation and not SHAPING_FIELDS.isdisjoint(envelope.fields):
        take_options(envelope, dialect.api, bool(envelope.read("stream", bool)))
    return with_body_field(controls, envelope.pop("cache")) if "cache" in envelope.fields else controls


def _bypass_reason(
    logged: Logged, dialect: Dialect, envelope: Envelope, model: str, step: Step
) -> str | None:
    if not dialect.notable_fields.isdisjoint(envelope.fields):
        if any(each.is_read for each in dialect.references(envelope)):
            return "stateful"
        if (reason := dialect.bypass_reason(envelope)) is not None:
            return reason
    if step.settings.when == "never":
        return "disabled"
    if step.controls.no_store:
        return "no-store"
    if logged.bypass_reason not in (None, "no-cache", *_CONFIGURED_REASONS):
        return logged.bypass_reason
    if not dialect.generates:
        return None
    return "live-tools" if SEARCHING_MODEL.search(model) else sampling_reason(envelope, step.settings.when)
