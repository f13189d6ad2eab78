"""The text rules for similar questions, in English and Chinese. They keep no answers and run no model."""

from warmgate.similar.text.question import DEFAULT_THRESHOLD, Objection, Question
from warmgate.similar.text.rules import Rules
from warmgate.similar.text.typo_index import TypoIndex

__all__ = ["DEFAULT_THRESHOLD", "Objection", "Question", "Rules", "TypoIndex"]
