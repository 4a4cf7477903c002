from hypothesis import example, given, settings
from hypothesis import strategies as st

from jupyflow.data import ordering

_TEXTS = st.text("aAß0019 -.\x01é\udcff", min_size=1, max_size=6)


@settings(max_examples=300)
@given(st.lists(_TEXTS) | st.lists(_TEXTS | st.integers(-2, 11) | st.sampled_from([True, "TRUE"])))
@example(["a\0", "a", "a1"])
@example(["a" + "1" * 101, "a" + "2" * 100])
def test_many_values_come_in_the_order_that_a_few_do(values):
    assert ordering._in_bulk(values).tolist() == ordering._by_keys(values).tolist()
