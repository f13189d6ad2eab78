import random
import struct
import tracemalloc

import numpy as np
import pytest

from warmgate.similar.vector_graph import RenewedGraph
from warmgate.similar.vectors import GRAPH_ABOVE, MAX_DIMENSIONS, VectorIndex, cosine, quantized


def floats(*values):
    return struct.pack(f"<{len(values)}f", *values)


class Clusters:
    def __init__(self):
        self.chance = np.random.default_rng(1)
        self.centres = self.chance.normal(size=(20, 64))

    def vector(self, cluster=None):
        centre = self.centres[self.chance.integers(20) if cluster is None else cluster]
        return quantized((centre + 0.7 * self.chance.normal(size=64)).astype("<f4").tobytes())

    def near(self, vector):
        moved = np.frombuffer(vector, np.int8) + 10 * self.chance.normal(size=64)
        return quantized(moved.astype("<f4").tobytes())


@pytest.mark.parametrize("scale", [1e-42, 1e-3, 1, 8e37])
def test_a_vector_of_any_scale_uses_the_whole_range(scale):
    assert struct.unpack("3b", quantized(floats(-4 * scale, scale, 0))) == (-127, 32, 0)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "0 bytes"),
        (b"12345", "5 bytes"),
        (floats(1, float("nan")), "NaN"),
        (floats(1, float("inf")), "infinity"),
        (floats(0, -0.0), "zeros"),
        (floats(1) * (MAX_DIMENSIONS + 1), "dimensions"),
    ],
    ids=range(6),
)
def test_an_unusable_embedding_is_refused(data, cause):
    with pytest.raises(ValueError, match=cause):
        quantized(data)


def test_quantizing_keeps_the_cosine():
    for a, b in np.random.default_rng(2).normal(size=(50, 2, 384)).astype("<f4"):
        b = a + b / 2
        exact = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
        assert cosine(quantized(a.tobytes()), quantized(b.tobytes())) == pytest.approx(exact, abs=0.002)


def test_partitions_never_mix_and_each_has_one_length():
    index = VectorIndex()
    index.add(b"p", b"one", b"\1\2")
    index.add(b"q", b"one", b"\1\2\3")
    assert index.nearest(b"p", b"\2\4", 5) == [(b"one", pytest.approx(1))]
    assert index.nearest(b"r", b"\1\2", 5) == index.nearest(b"p", b"\1\2", 0) == []
    with pytest.raises(ValueError, match="3 dimensions"):
        index.add(b"p", b"one", b"\1\2\3")
    with pytest.raises(ValueError, match="3 dimensions"):
        index.nearest(b"p", b"\1\2\3", 1)
    with pytest.raises(ValueError, match="zeros"):
        index.add(b"r", b"one", b"\0\0")
    index.remove(b"p", b"one")
    index.remove(b"p", b"one")
    index.remove(b"q", b"other")
    assert len(index) == 1
    assert index.nearest(b"p", b"\1\2", 1) == []


def test_small_partitions_cost_little_and_empty_ones_nothing():
    index, vector = VectorIndex(), Clusters().vector()
    names = [b"%d" % number for number in range(4000)]
    tracemalloc.start()
    try:
        for name in names:
            index.add(name, name, vector)
            index.remove(name, name)
        emptied = tracemalloc.get_traced_memory()[0]
        for name in names:
            index.add(name, name, vector)
        filled = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert emptied < 10 * len(names)
    assert filled < 400 * len(names)


def test_it_agrees_with_a_dictionary_as_a_partition_grows_and_shrinks():
    index, model, clusters, chance = VectorIndex(), {}, Clusters(), random.Random(3)
    sizes = []
    for adding in (0.9, 0.5, 0.02, 0.9):
        for step in range(2500):
            ident = b"%d" % chance.randrange(900)
            if chance.random() < adding:
                model[ident] = clusters.vector()
                index.add(b"p", ident, model[ident])
            else:
                model.pop(ident, None)
                index.remove(b"p", ident)
            assert len(index) == len(model)
            if step % 25 == 0:
                wanted = chance.choice(list(model))
                found = index.nearest(b"p", model[wanted], 5)
                assert len(found) == min(5, len(model))
                assert found[0][0] == wanted
                cosines = sorted((cosine(model[wanted], model[ident]) for ident, _ in found), reverse=True)
                assert [score for _, score in found] == pytest.approx(cosines, abs=1e-5)
        sizes.append(len(index) > GRAPH_ABOVE)
    assert sizes == [True, False, False, True]


def test_recall_and_memory_stay_flat_under_churn():
    clusters, size = Clusters(), 1000
    vectors = [clusters.vector() for _ in range(6 * size)]
    graph = RenewedGraph(64, {})
    for number, vector in enumerate(vectors):
        graph[b"%d" % number] = vector
        if number >= size:
            del graph[b"%d" % (number - size)]
        assert graph.nodes < 3.2 * size
    living = range(5 * size, 6 * size)
    found = sum(graph.nearest(clusters.near(vectors[n]), 1)[0][0] == b"%d" % n for n in living)
    assert found >= 0.995 * size


def test_a_search_sees_past_a_removed_cluster():
    index, clusters = VectorIndex(), Clusters()
    for number in range(900):
        index.add(b"p", b"%d" % number, clusters.vector(0 if number < 200 else 1))
    for number in range(200):
        index.remove(b"p", b"%d" % number)
    assert [int(ident) >= 200 for ident, _ in index.nearest(b"p", clusters.vector(0), 3)] == [True] * 3
