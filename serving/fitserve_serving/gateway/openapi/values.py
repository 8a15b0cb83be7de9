"""The JSON that the gateway takes for one cell of a table or one element of a tensor."""

import numpy as np

from fitserve_core.model.card import Column
from fitserve_core.tabular.cells import TRUTH
from fitserve_core.wire.dtypes import DTYPES
from fitserve_serving.gateway.openapi.schemas import Json, any_of, record, ref

_MOST_EXAMPLES = 20

_YEAR = "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
_BY_FOUR = "(?:0[48]|[2468][048]|[13579][26])"
_MONTH_AND_DAY = "(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
_DAY = f"(?:{_YEAR}-{_MONTH_AND_DAY}|(?:[0-9]{{2}}{_BY_FOUR}|{_BY_FOUR}00)-02-29)"
_COMPACT_DAY = f"(?:19|20)[0-9]{{2}}{_MONTH_AND_DAY.replace(')-', ')')}"
_HOUR = "(?:[01][0-9]|2[0-3])"
_TIME = rf"{_HOUR}(?::[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?)?(?:Z|[-+]{_HOUR}(?::?[0-5][0-9])?)?"

_BLANKS = r"[ \x00-\x1f\x7f-\xa0]*"
_TRUTH_WORDS = "|".join(
    "".join(f"[{char}{char.upper()}]" if char.isalpha() else char for char in word) for word in TRUTH
)
_BASE64 = "^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}={0,2}|[A-Za-z0-9+/]{3}=?)?$"

SHARED_VALUES: Json = {
    "Boolean": {
        "description": "true or false. 1, 0 and words such as yes and no are read too. null is missing.",
        "anyOf": [
            {"type": ["boolean", "null"]},
            {"enum": [0, 1, ""]},
            {"type": "string", "pattern": f"^{_BLANKS}(?:{_TRUTH_WORDS}){_BLANKS}$"},
        ],
    },
    "Date": {
        "description": "YYYY-MM-DD or YYYY-MM-DDTHH:MM:SS. A time with a zone becomes UTC. null is missing.",
        "anyOf": [
            {"type": "string", "pattern": f"^ *(?:{_DAY}(?:[T ]{_TIME})?|{_COMPACT_DAY}) *$"},
            {"enum": [None, "", "NaT"]},
        ],
    },
    "Bytes": {
        "description": "Text, or any bytes in base64.",
        "anyOf": [
            {"type": "string"},
            record({"b64": {"type": "string", "pattern": _BASE64}}) | {"additionalProperties": False},
        ],
    },
}


def cell(column: Column) -> Json:
    """A value outside the training range is answered with a notice, so the range is no constraint."""
    if column.kind == "number":
        remark = f"Training saw {column.minimum:.10g} to {column.maximum:.10g}. null is missing."
        return {"type": ["number", "null"], "description": remark}
    if column.kind == "category":
        return {
            "type": ["string", "number", "boolean", "null"],
            "description": "A category. One that training never saw gets a notice. null is missing.",
            "examples": column.categories[:_MOST_EXAMPLES],
        }
    return ref(column.kind.title())


def element(dtype: str) -> Json:
    numpy = DTYPES[dtype].numpy
    if numpy.kind == "f":
        # A number rounds to the largest float until it lies half a step beyond it.
        limits = np.finfo(numpy)
        beyond = float(limits.max) + 2.0 ** (limits.maxexp - limits.nmant - 2)
        return {"type": "number"} | (
            {} if dtype == "float64" else {"exclusiveMinimum": -beyond, "exclusiveMaximum": beyond}
        )
    if numpy.kind in "iu":
        bounds = {"minimum": int(np.iinfo(numpy).min), "maximum": int(np.iinfo(numpy).max)}
        return {"type": "integer", "description": "Written without a point or an exponent.", **bounds}
    return {"type": "boolean"} if dtype == "bool" else ref("Bytes")


def of_any_rank(dtype: str) -> Json:
    return any_of(element(dtype), {"type": "array"})
