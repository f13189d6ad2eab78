"""The text rules for similar questions, in English and Chinese. They keep no answers and run no model.

`rules.Rules` is not exported here, since its patterns would add a tenth to every start.
"""

from warmgate.similar.text.question import DEFAULT_THRESHOLD, Objection, Question
from warmgate.similar.text.typo_index import TypoIndex

__all__ = ["DEFAULT_THRESHOLD", "Objection", "Question", "TypoIndex"]
