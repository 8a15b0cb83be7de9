import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from fitserve_core.errors import InputError, LimitError
from fitserve_core.wire import nested, proto, protocol
from fitserve_core.wire.dtypes import BY_NUMPY, DTYPES
from fitserve_core.wire.jsontext import parse_with_nan, write_with_nan
from fitserve_training.framework import tf


@st.composite
def tensors(draw, min_side=0):
    dtype = draw(st.sampled_from(list(DTYPES.values())))
    shape = draw(arrays.array_shapes(min_dims=0, max_dims=4, min_side=min_side, max_side=5))
    return draw(arrays.arrays(dtype.numpy, shape, elements=st.binary(max_size=6) if dtype.name == "string" else None))


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["b64", "x"]), inner),
)


def assert_same(got, wanted):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    np.testing.assert_array_equal(got, wanted)


def decode_one(dtype, shape, **values):
    dims = {"dim": [{"size": size} for size in shape]}
    return proto.decode({"x": protocol.TensorProto(dtype=dtype, tensor_shape=dims, **values)})["x"]


@given(tensors(), st.booleans())
def test_we_and_tensorflow_both_read_what_we_write(array, typed):
    request = protocol.PredictRequest()
    proto.encode({"x": array}, request.inputs, typed=typed)
    theirs = type(tf.make_tensor_proto(0)).FromString(request.inputs["x"].SerializeToString())

    assert_same(proto.decode(request.inputs)["x"], array)
    assert_same(np.asarray(tf.make_ndarray(theirs)), array)


@given(tensors())
def test_we_read_what_tensorflow_writes(array):
    written = tf.make_tensor_proto(array, tf.string if array.dtype == object else None).SerializeToString()
    assert_same(proto.decode({"x": protocol.TensorProto.FromString(written)})["x"], array)


@given(tensors(min_side=1), st.sampled_from(["x", "x_bytes"]), st.booleans())
def test_json_round_trip(array, name, declared):
    value = parse_with_nan(write_with_nan(nested.encode(name, array)))
    assert_same(nested.decode(value, BY_NUMPY[array.dtype].name, array.shape if declared else None), array)


@given(json_values, st.sampled_from(list(DTYPES)), st.sampled_from([None, (), (None,), (None, 2), (2, None, None)]))
def test_any_json_is_a_tensor_or_has_a_named_fault(value, dtype, shape):
    try:
        array = nested.decode(value, dtype, shape)
    except nested.ConversionError as error:
        assert error.faults
    else:
        assert array.dtype == DTYPES[dtype].numpy
        assert shape is None or array.ndim == len(shape)


@pytest.mark.parametrize(
    ("value", "dtype", "fault"),
    [
        ([255, 256], "uint8", "at [1]: 256 does not fit uint8"),
        ([-1], "uint64", "-1 does not fit uint64"),
        ([2**63], "int64", "does not fit int64"),
        ([1.5], "int32", "expected a whole number, got 1.5"),
        ([1e39], "float32", "does not fit float32"),
        ([0.0] * 100 + [70000], "float16", "at [100]: 70000 does not fit float16"),
        ([10**400], "float64", "does not fit float64"),
        ([True], "float32", "expected a number, got true"),
        ([1], "bool", "expected true or false, got 1"),
        ([[1, 2], [3], [4, 5, 6]], "float32", "at [1]: expected a list of 2 numbers, got a list of 1"),
        ([{"b64": "!!"}], "string", "base64"),
        (["\ud83d"], "string", "valid Unicode"),
    ],
)
def test_json_is_never_bent_to_fit(value, dtype, fault):
    with pytest.raises(InputError) as error:
        nested.decode(value, dtype, None)
    assert fault in str(error.value)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("DT_FLOAT", {}),
        ("DT_FLOAT", {"float_val": [1, 2]}),
        ("DT_FLOAT", {"float_val": [1, 2, 3, 4]}),
        ("DT_FLOAT", {"double_val": [1, 2, 3]}),
        ("DT_FLOAT", {"tensor_content": bytes(8)}),
        ("DT_UINT8", {"int_val": [1, 2, 256]}),
        ("DT_HALF", {"half_val": [1, 2, 70000]}),
        ("DT_BOOL", {"tensor_content": b"\0\1\2"}),
        ("DT_STRING", {"tensor_content": bytes(24)}),
        ("DT_COMPLEX64", {"tensor_content": bytes(24)}),
    ],
)
def test_a_proto_is_never_padded_cut_or_wrapped(dtype, values):
    with pytest.raises(InputError):
        decode_one(dtype, [3], **values)


def test_one_value_fills_a_tensor_up_to_the_limit():
    assert decode_one("DT_INT64", [2, 2], int64_val=[7]).tolist() == [[7, 7], [7, 7]]
    with pytest.raises(LimitError):
        decode_one("DT_STRING", [100_000], string_val=[bytes(100_000)])
    with pytest.raises(LimitError):
        decode_one("DT_FLOAT", [0, 2**62, 2**62])


def test_only_strict_json_takes_a_whole_float_for_an_integer():
    assert nested.decode([2.0, 3], "int8", None, strict_json=True).tolist() == [2, 3]
    for value, strict_json in ((2.0, False), (2.5, True), (2.0**53, True)):
        with pytest.raises(InputError, match="expected a whole number"):
            nested.decode([value], "int64", None, strict_json=strict_json)


def test_floats_have_their_shortest_spelling():
    assert nested.encode("x", np.array([0.1, 1e-7], np.float32)) == [0.1, 1e-7]
    assert write_with_nan(nested.encode("x", np.array([0.1, np.nan, -np.inf], np.float32))) == b"[0.1,NaN,-Infinity]"


@given(
    st.lists(tensors() | arrays.arrays(np.float64, 2) | st.just(np.array([b"a", "é".encode()], object))), st.booleans()
)
def test_plain_columns_are_those_of_the_arrays_or_none(values, typed):
    inputs, named = protocol.PredictRequest().inputs, {str(at): array for at, array in enumerate(values)}
    proto.encode(named, inputs, typed=typed)
    columns = proto.plain_columns(inputs)
    if all(array.shape == (2,) and array.dtype == np.float64 for array in values):
        assert columns is not None
    for name, column in (columns or {}).items():
        assert_same(np.array(column, named[name].dtype), named[name])


SPELLINGS = {'"a"': "a", '"\\u0061"': "a", '":"': ":", '"\\u003a"': ":", '"b"': "b"}


@given(st.lists(st.tuples(st.sampled_from(list(SPELLINGS)), st.sampled_from([*SPELLINGS, "1e3", str(2**70), "-0.0"]))))
def test_an_object_is_read_as_the_standard_library_does_unless_a_key_repeats(pairs):
    text = "[{" + ",".join(f"{key} :{value}" for key, value in pairs) + "}]"
    if len({SPELLINGS[key] for key, _ in pairs}) == len(pairs):
        assert repr(parse_with_nan(text.encode())) == repr(json.loads(text))
    else:
        with pytest.raises(InputError, match="the same key twice"):
            parse_with_nan(text.encode())
