import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kgfit.scoring.groups import Groups


@given(st.lists(st.integers(0, 4), min_size=14, max_size=300), st.integers(5, 7))
def test_each_query_has_a_place_in_a_group_of_its_role(roles, num_roles):
    roles = np.array(roles, np.int32)
    groups, vectors = Groups.of(roles, num_roles), np.arange(len(roles))[:, None]
    assert np.array_equal(groups.roles[groups.places // groups.members.shape[1]], roles)
    assert np.array_equal(groups.scatter(groups.gather(vectors)), vectors)


def test_many_queries_share_few_groups_and_few_queries_get_none():
    roles = np.random.default_rng(0).integers(474, size=8192, dtype=np.int32)
    assert len(Groups.of(roles, 474).roles) < len(roles) / 8
    assert Groups.of(roles[:500], 474) is None
