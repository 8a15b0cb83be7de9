import numpy as np
import pytest

from fitserve_core.runtime.libtensorflow import api, tensors
from fitserve_core.wire import fixed_width


def test_a_reused_feed_keeps_to_the_contract_of_maybe_move(monkeypatch):
    """By its header, TF_TensorMaybeMove may delete its argument and return another tensor. This stub always does."""
    feed, successor = tensors.Feed(), tensors.Feed()
    first = feed.fill(np.array([1, 2], np.float32))
    feed.finish()
    second = successor.fill(np.array([1, 2], np.float32))
    monkeypatch.setattr(api, "maybe_move_tensor", {first: second}.pop)

    assert feed.fill(np.array([3, 4], np.float32)) == second
    assert tensors.to_array(second).tolist() == [3, 4]
    assert tensors.to_array(first).tolist() == [1, 2]
    feed.delete()
    api.delete_tensor(first)


@pytest.mark.parametrize("count", [0, 3, 200])
@pytest.mark.parametrize("extra", [b"", b"x" * 22, b"x" * 23, b"ends in\0", b"\0starts", b"y" * 256])
def test_strings_come_back_whole_from_either_form(count, extra):
    texts = ([b"no", "Zürich".encode(), extra] * count)[:count]
    array, feed = np.array(texts, object), tensors.Feed()
    for form in (array, fixed_width(array)):
        back = tensors.to_array(feed.fill(form.reshape(-1, 1)))
        feed.finish()
        assert (back.dtype, back.shape, back.ravel().tolist()) == (object, (count, 1), texts)
