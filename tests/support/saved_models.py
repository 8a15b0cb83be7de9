"""SavedModels made the ways that people make them, without fitserve."""

import numpy as np

from fitserve_training.framework import keras, tf

ECHOED = ("float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
ECHOED += ("bool", "string")


def save(folder, module=None, **signatures):
    """Each signature is a function and its inputs' (dtype, shape), by name."""
    concrete = {
        name: tf.function(function, autograph=False).get_concrete_function(
            **{key: tf.TensorSpec(shape, dtype, key) for key, (dtype, shape) in inputs.items()}
        )
        for name, (function, inputs) in signatures.items()
    }
    tf.saved_model.save(module or tf.Module(), str(folder), concrete)
    return folder


def line(folder, slope, offset):
    """y = slope * x + offset, from variables."""
    module = tf.Module()
    module.slope, module.offset = tf.Variable(float(slope)), tf.Variable(float(offset))
    return save(
        folder, module, serving_default=(lambda x: {"y": module.slope * x + module.offset}, {"x": ("float32", [None])})
    )


def varied(folder):
    """Several inputs and outputs, and a signature that echoes each plain dtype."""

    def order(sizes, count, note, rush):
        return {"total": tf.reduce_sum(sizes, 1) * tf.where(rush, 2.0, 1.0), "next": count + 1, "label": "#" + note}

    inputs = {
        "sizes": ("float32", [None, 2]),
        "count": ("int64", [None]),
        "note": ("string", [None]),
        "rush": ("bool", [None]),
    }
    return save(
        folder,
        serving_default=(order, inputs),
        column_sums=(lambda x: {"sums": tf.reduce_sum(x, 0)}, {"x": ("float32", [None, 2])}),
        halve=(lambda x: {"half": x / 2}, {"x": ("float32", [])}),
        **{f"echo_{dtype}": (lambda x: {"x": tf.identity(x)}, {"x": (dtype, [None])}) for dtype in ECHOED},
    )


def files(folder):
    """Bytes in, the same bytes and their length out."""

    def measure(file):
        return {"copy_bytes": tf.identity(file), "size": tf.strings.length(file)}

    return save(folder, serving_default=(measure, {"file": ("string", [None])}))


def centring(folder):
    """Each row's answer depends on the other rows, so requests to it must never be merged."""
    return save(folder, serving_default=(lambda x: {"y": x - tf.reduce_mean(x)}, {"x": ("float32", [None])}))


def counting(folder):
    """Counts to its input, which takes long for a large one."""

    def count(n):
        return {"n": tf.while_loop(lambda i: i < n[0], lambda i: [i + 1], [tf.constant(0, tf.int64)])[0][None]}

    return save(folder, serving_default=(count, {"n": ("int64", [1])}))


def remembering(folder):
    """Answers with the strings of the call before, which it keeps in a variable."""
    module = tf.Module()
    module.last = tf.Variable([""], shape=[None])

    def swap(x):
        before = module.last.read_value()
        module.last.assign(x)
        return {"before": before}

    return save(folder, module, serving_default=(swap, {"x": ("string", [None])}))


def calling_python(folder):
    return save(
        folder, serving_default=(lambda x: {"y": tf.py_function(abs, [x], tf.float32)}, {"x": ("float32", [None])})
    )


def image_classifier(folder):
    """A Keras 3 export with a rank-4 input. Returns the Keras model."""
    keras.utils.set_random_seed(1)
    layers = keras.layers
    model = keras.Sequential(
        [keras.Input((8, 8, 3), name="image"), layers.Conv2D(4, 3), layers.Flatten(), layers.Dense(3, "softmax")]
    )
    model(np.zeros((1, 8, 8, 3)))
    model.export(str(folder), verbose=False)
    return model


def word_ids(folder, words):
    """Looks words up in a vocabulary file. An unknown one is -1."""
    vocabulary = folder.with_name("vocabulary.txt")
    vocabulary.parent.mkdir(parents=True, exist_ok=True)
    vocabulary.write_text("\n".join(words), "utf-8")
    module, index = tf.Module(), tf.lookup.TextFileIndex
    lines = tf.lookup.TextFileInitializer(str(vocabulary), tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER)
    module.table = tf.lookup.StaticHashTable(lines, -1)
    save(folder, module, serving_default=(lambda word: {"id": module.table.lookup(word)}, {"word": ("string", [None])}))
    vocabulary.unlink()
    return folder


def tf1_half_plus_two(folder, device="", as_text=False):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session(config=v1.ConfigProto(allow_soft_placement=True)) as session:
        x = v1.placeholder(tf.float32, [None, 1])
        half = v1.get_variable("half", initializer=0.5, use_resource=False)
        with tf.device(device):
            y = x * half + 2
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(folder))
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": y})
        builder.add_meta_graph_and_variables(session, ["serve"], {"predict": signature})
        builder.save(as_text)
    return folder
