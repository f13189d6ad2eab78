"""Finds the chunks that answer a question. Nothing here reads a file or keeps state."""

from warmgate.documents.search.corpus import Corpus
from warmgate.documents.search.dense import DenseCorpus, Matrix, matrix_of, quantized
from warmgate.documents.search.fusion import DENSE_WEIGHT, FUSION_DEPTH, fused
from warmgate.documents.search.hits import Hit
from warmgate.documents.search.scripts import script_of
from warmgate.documents.search.sections import Section, sections_of
from warmgate.documents.search.segment import SEGMENT_VERSION, build_segment, keywords_of

__all__ = [
    "DENSE_WEIGHT",
    "FUSION_DEPTH",
    "SEGMENT_VERSION",
    "Corpus",
    "DenseCorpus",
    "Hit",
    "Matrix",
    "Section",
    "build_segment",
    "fused",
    "keywords_of",
    "matrix_of",
    "quantized",
    "script_of",
    "sections_of",
]
