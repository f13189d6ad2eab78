import itertools

import pytest

from tests.cluster.joining import join  # noqa: F401


@pytest.fixture
def new_node(start, cluster, tmp_path):
    """Starts a gateway in the cluster, with a data folder of its own unless it is given one."""
    numbers = itertools.count()

    def start_node(cluster_section=None, options=None, worker=None, **sections):
        sections.setdefault("data_dir", tmp_path / f"node-{next(numbers)}")
        if worker is not None:  # a supervisor would have made it
            sections["data_dir"].mkdir(parents=True, exist_ok=True)
        return start((options or {}) | {"worker": worker}, cluster=cluster_section or cluster, **sections)

    return start_node
