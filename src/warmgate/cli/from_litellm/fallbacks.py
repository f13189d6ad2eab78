"""Aliases and fallbacks, which name other models."""

from collections.abc import Collection, Sequence
from copy import deepcopy
from typing import Any

from warmgate.cli.from_litellm.source import Part, is_reference
from warmgate.core.config.values import Name

Models = dict[str, dict[str, Any]]
MAX_FALLBACKS = 32
_UNKNOWN = "It names a model that was not converted."


def aliases_in(parts: Sequence[Part], models: Models) -> dict[str, str]:
    aliases = {}
    for part in parts:
        for alias in part:
            place = part.place_of(alias)
            is_long = isinstance(part.peek(alias), dict)
            real = part.part(alias).take_known("model") if is_long else part.take_known(alias)
            if "*" in alias or is_reference(alias) or part.findings.value(alias, Name, place) != alias:
                part.findings.leave_out(place, "An alias must be a plain name.")
            elif real is None or not _make_concrete(real, models):
                part.findings.leave_out(place, _UNKNOWN)
            else:
                models[alias] = deepcopy(models[real])
                aliases[alias] = real
    return aliases


def add_fallbacks(
    sections: Sequence[Part], models: Models, aliases: dict[str, str], embedders: Collection[str]
) -> None:
    """A later section's list replaces an earlier one's."""
    usual = _chains(_last_with("fallbacks", sections), "fallbacks", models)
    if "default_fallbacks" in (section := _last_with("default_fallbacks", sections)):
        usual["*"] = _served(section, "default_fallbacks", models)
    # Only with no such list at all does LiteLLM give a long prompt to the usual fallbacks.
    key = "context_window_fallbacks"
    section = _last_with(key, sections)
    for_long = _chains(section, key, models) if section.peek(key) else usual
    for ours, chains in (("fallbacks", usual), ("context_fallbacks", for_long)):
        for name, model in models.items():
            real = aliases.get(name, name)
            first = chains.get(name, chains.get(real, [] if real in embedders else chains.get("*", [])))
            if chain := [each for each in _followed(first, chains) if each not in (name, real)]:
                model[ours] = chain


def _last_with(key: str, sections: Sequence[Part]) -> Part:
    last = next((each for each in reversed(sections) if each.peek(key)), sections[-1])
    for each in sections:
        if each is not last:
            each.leave_out(key, f"`{last.place_of(key)}` overrides it.")
    return last


def _chains(section: Part, key: str, models: Models) -> dict[str, list[str]]:
    chains: dict[str, list[str]] = {}
    for entry in section.parts(key):
        for name in entry:
            if name in chains:
                entry.leave_out(name, "An earlier entry is for the same model.")
            elif name == "*" or name in models or _make_concrete(name, models):
                chains[name] = _served(entry, name, models)
            else:
                entry.leave_out(name, _UNKNOWN)
    return chains


def _served(part: Part, key: str, models: Models) -> list[str]:
    names: list[str] = []
    for place, name in part.items(key):
        if not isinstance(name, str):
            part.findings.leave_out(place, "A fallback is a model's name, with no parameters of its own.")
        elif not _make_concrete(name, models):
            part.findings.leave_out(f"{place}({name[:60]})", _UNKNOWN)
        elif len(names) < MAX_FALLBACKS:
            names.append(name)
        else:
            part.findings.leave_out(place, f"At most {MAX_FALLBACKS} fallbacks of a model are converted.")
    return names


def _followed(first: Sequence[str], chains: dict[str, list[str]]) -> list[str]:
    """LiteLLM goes on to a fallback's own fallbacks and we do not, so they are spelled out."""
    found = list(dict.fromkeys(first))
    for name in found:
        found += [each for each in dict.fromkeys(chains.get(name, ())) if each not in found]
        del found[MAX_FALLBACKS:]
    return found


def _make_concrete(name: str, models: Models) -> bool:
    """Gives a name that only a pattern serves an entry of its own. False if nothing serves it."""
    if "*" in name or name in models:
        return "*" not in name
    fitting = [f"{name[:end]}*" for end in range(min(len(name), 256)) if f"{name[:end]}*" in models]
    if not fitting or len(name) > 128 or "${" in name or not name.isprintable() or name != name.strip():
        return False
    models[name] = deepcopy(models[fitting[-1]])
    for target in models[name]["targets"]:
        target["model"] = target["model"].replace("*", name.removeprefix(fitting[-1][:-1]))
    return True
