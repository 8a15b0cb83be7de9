"""An MLServer custom runtime for a SavedModel."""

from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse
from signatures import Signature


class SavedModel(MLModel):
    async def load(self):
        self._signature = Signature(self.settings.parameters.uri)
        return True

    async def predict(self, payload):
        columns = {
            each.name: list(each.data.root) if each.datatype == "BYTES" else NumpyCodec.decode_input(each)
            for each in payload.inputs
        }
        outputs = [NumpyCodec.encode_output(name, array) for name, array in self._signature(columns).items()]
        return InferenceResponse(model_name=self.name, outputs=outputs)
