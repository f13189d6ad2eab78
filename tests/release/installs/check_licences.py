"""What the extra `all` brings."""

import re

_PERMISSIVE = re.compile(r"MIT|BSD|Apache|ISC|PSF|Python Software|Zlib|CC0|Unlicense|HPND|BSL-1|Boost", re.I)
_COPYLEFT = re.compile(r"GPL|General Public|MPL|Mozilla|EPL|SSPL|Proprietary|Non-?Commercial")
# docs/compatibility.md names the two under the MPL. tokenizers is Apache-2.0, but its wheel does not say.
_KNOWN = {"certifi": "MPL", "tqdm": "MPL", "tokenizers": "^$"}


def licence_of(package):
    classifiers = [each for each in package.get("classifier", ()) if each.startswith("License ::")]
    # The free-text field can hold a whole licence, whose first line names it.
    opening = package.get("license", "").strip().partition("\n")[0]
    return package.get("license_expression") or " ".join([*classifiers, opening])


def is_acceptable(name, licence):
    if name in _KNOWN and re.search(_KNOWN[name], licence):
        return True
    return _PERMISSIVE.search(licence) and not _COPYLEFT.search(licence)


def test_licences_and_no_torch(install):
    packages = install("all").packages()
    assert {"mistralrs", "usearch", "pypdfium2", "rapidocr", "asyncpg", "aioquic"} <= set(packages)
    assert [name for name in packages if name.startswith(("torch", "nvidia"))] == []
    licences = {name: licence_of(each) for name, each in packages.items()}
    assert {name: text for name, text in licences.items() if not is_acceptable(name, text)} == {}
