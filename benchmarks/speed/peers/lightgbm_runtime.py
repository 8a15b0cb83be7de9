"""An MLServer custom runtime that fits LightGBM, at its defaults, to a CSV file whose last column is the target.

It encodes requests with dicts and NumPy. That is several times as fast as the usual way, through pandas.
"""

import lightgbm
import numpy as np
import pandas as pd
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse


class LightGbm(MLModel):
    async def load(self):
        table = pd.read_csv(self.settings.parameters.uri)
        target, self._names = table.iloc[:, -1], self.settings.parameters.extra["inputs"]
        texts = [name for name in self._names if not pd.api.types.is_numeric_dtype(table[name])]
        self._dates = {name for name in texts if table[name].str.fullmatch(r"\d{4}-\d\d-\d\d").all()}
        self._codes = {
            name: {value: code for code, value in enumerate(table[name].unique())}
            for name in texts
            if name not in self._dates
        }
        self._is_regression = pd.api.types.is_numeric_dtype(target)
        learner = lightgbm.LGBMRegressor if self._is_regression else lightgbm.LGBMClassifier
        matrix = np.column_stack([self._encode(name, table[name].tolist()) for name in self._names])
        categories = [self._names.index(name) for name in self._codes]
        self._booster = learner(verbose=-1).fit(matrix, target, categorical_feature=categories).booster_
        return True

    async def predict(self, payload):
        columns = {each.name: each.data.root for each in payload.inputs}
        predictions = self._booster.predict(
            np.column_stack([self._encode(name, columns[name]) for name in self._names]), num_threads=1
        )
        if self._is_regression:
            output = NumpyCodec.encode_output("value", predictions)
        else:
            output = NumpyCodec.encode_output("probabilities", np.column_stack([1 - predictions, predictions]))
        return InferenceResponse(model_name=self.name, outputs=[output])

    def _encode(self, name, values):
        if name in self._dates:
            return np.array(values, "datetime64[D]").astype(float)
        return np.array(
            [self._codes[name].get(value, -1) for value in values] if name in self._codes else values, float
        )
