"""Realistic models with seeded weights, for the tests and benchmarks. `zoo.py FOLDER` writes them."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

L = keras.layers
VOCABULARY = 5000


class Entry(NamedTuple):
    write: Callable[[str], None]
    # Returns the inputs for a batch size.
    inputs: Callable[[int], dict[str, Any]]


# The nine that the benchmark times, and the pipelines around such networks.
NETWORKS: dict[str, Entry] = {}
PIPELINES: dict[str, Entry] = {}


def rng(seed=0):
    return np.random.default_rng(seed)


def seed_weights(model, sample):
    """Randomize what Keras starts at 0 or 1, and fit the norms to a sample, or the outputs are flat."""
    random = rng(1)
    for weight in model.weights:
        if weight.name in ("bias", "beta"):
            weight.assign(weight + random.normal(0, 0.1, weight.shape).astype("f4"))
        elif weight.name == "gamma" or "layer_scale" in weight.path:
            weight.assign(random.uniform(0.3, 0.8, weight.shape).astype("f4"))
    norms = [layer for layer in model.layers if isinstance(layer, L.BatchNormalization)]
    for layer in norms:
        layer.momentum = 0.0
    if norms:
        model(sample, training=True)


def network(inputs):
    def add(build):
        def write(folder):
            keras.utils.set_random_seed(1)
            sample = inputs(4)["x"]
            x = keras.Input(sample.shape[1:], dtype=sample.dtype.name, name="x")
            model = keras.Model(x, build(x))
            seed_weights(model, sample)
            model.export(folder, verbose=False)

        NETWORKS[build.__name__] = Entry(write, inputs)

    return add


def images(size, top=1.0):
    """Noise, in another tint for each example."""

    def inputs(batch):
        tints = rng(batch).uniform(0.3 * top, top, (batch, 1, 1, 3))
        return {"x": (rng(batch).uniform(0, 1, (batch, size, size, 3)) * tints).astype("f4")}

    return inputs


def tokens(length):
    """Rows of token ids, padded with zeros to one length."""

    def inputs(batch):
        ids = rng(batch).integers(1, VOCABULARY, (batch, length), "int32")
        return {"x": ids * (np.arange(length) < rng(batch).integers(length // 2, length + 1, (batch, 1)))}

    return inputs


def application(make, x):
    return make(weights=None, input_tensor=x, classifier_activation=None).output


@network(images(224))
def mobilenet_v2(x):
    return application(keras.applications.MobileNetV2, x)


@network(images(224, 255))
def mobilenet_v3(x):
    return application(keras.applications.MobileNetV3Large, x)


@network(images(224, 255))
def efficientnet_b0(x):
    return application(keras.applications.EfficientNetB0, x)


@network(images(224))
def resnet50(x):
    return application(keras.applications.ResNet50, x)


@network(images(224, 255))
def convnext(x):
    return application(keras.applications.ConvNeXtTiny, x)


@network(images(128))
def unet(x):
    def block(x, filters):
        for _ in range(2):
            x = L.ReLU()(L.BatchNormalization()(L.Conv2D(filters, 3, padding="same")(x)))
        return x

    skips = []
    for filters in (16, 32, 64):
        skips.append(block(x, filters))
        x = L.MaxPool2D()(skips[-1])
    x = block(x, 128)
    for skip in reversed(skips):
        x = L.Conv2DTranspose(skip.shape[-1], 2, 2)(x)
        x = block(L.Concatenate()([x, skip]), skip.shape[-1])
    return L.Conv2D(3, 1, activation="softmax")(x)


@network(tokens(100))
def masked_lstm(x):
    x = L.Embedding(VOCABULARY, 64, mask_zero=True)(x)
    return L.Dense(4)(L.LSTM(128)(x))


@network(tokens(100))
def bidirectional_gru(x):
    x = L.Embedding(VOCABULARY, 64)(x)
    return L.Dense(4)(L.Bidirectional(L.GRU(64, return_sequences=True))(x))


@network(tokens(128))
def transformer(x):
    positions = rng().normal(0, 0.05, (128, 256)).astype("f4")
    x = L.Embedding(VOCABULARY, 256)(x) + positions
    for _ in range(4):
        x = L.LayerNormalization()(x + L.MultiHeadAttention(4, 64)(x, x))
        x = L.LayerNormalization()(x + L.Dense(256)(L.Dense(1024, "gelu")(x)))
    return L.Dense(4)(L.GlobalAveragePooling1D()(x))


def pipeline(inputs):
    """`build(module, folder)` returns the function to serve, and keeps its state on the module."""

    def add(build):
        def write(folder):
            keras.utils.set_random_seed(1)
            Path(folder).mkdir(parents=True, exist_ok=True)
            module = tf.Module()
            specs = [
                tf.TensorSpec([None, *x.shape[1:]], tf.as_dtype(x.dtype), key) for key, x in inputs(1).items()
            ]
            tf.saved_model.save(module, folder, tf.function(build(module, Path(folder)), specs))

        PIPELINES[build.__name__] = Entry(write, inputs)

    return add


def weights(*shape):
    return tf.Variable(rng(shape).normal(0, shape[0] ** -0.5, shape).astype("f4"))


def words(batch, count, prefix="w"):
    return np.array([f"{prefix}{n}".encode() for n in rng(batch).integers(0, count, batch)], object)


def sentences(batch):
    rows = rng(batch).integers(0, 400, (batch, 30))
    return {
        "text": np.array(
            [", ".join(f"W{n}" for n in row[: 5 + row[0] % 25]).encode() for row in rows], object
        )
    }


@pipeline(sentences)
def text(module, folder):
    file = folder / "words.txt"
    file.write_text("".join(f"w{n}\n" for n in range(300)))
    initializer = tf.lookup.TextFileInitializer(str(file), tf.string, -2, tf.int64, -1)
    module.table = tf.lookup.StaticVocabularyTable(initializer, 20)
    module.embeddings, module.kernel = weights(1320, 16), weights(16, 3)

    def serve(text):
        split = tf.strings.split(tf.strings.regex_replace(tf.strings.lower(text), "[[:punct:]]", ""))
        pairs = tf.strings.to_hash_bucket_fast(tf.strings.ngrams(split, 2), 1000) + 320
        ids = tf.concat([module.table.lookup(split), pairs], 1)
        pooled = tf.reduce_mean(tf.gather(module.embeddings, ids), 1)
        return {"scores": tf.nn.softmax(pooled @ module.kernel), "ids": ids.to_tensor(-1)}

    return serve


def rows(batch):
    numbers = rng(batch).uniform(18, 80, batch).astype("f4")
    return {"age": numbers, "city": words(batch, 12, "city"), "item": rng(batch).integers(-5, 10**6, batch)}


@pipeline(rows)
def tabular(module, folder):
    cities = tf.lookup.KeyValueTensorInitializer([f"city{n}" for n in range(8)], tf.range(8, dtype=tf.int64))
    module.table, module.kernel = tf.lookup.StaticHashTable(cities, 8), weights(9 + 32 + 64 + 1, 2)

    def serve(age, city, item):
        decade = tf.cast(L.Discretization([30.0, 40.0, 50.0, 60.0])(age), tf.int64)
        features = [
            tf.one_hot(module.table.lookup(city), 9),
            L.Hashing(32, salt=[133, 137], output_mode="one_hot")(item),
            L.HashedCrossing(64, output_mode="one_hot")((city, decade)),
            L.Normalization(axis=None, mean=45.0, variance=200.0)(age[:, None]),
        ]
        return {"scores": tf.sigmoid(tf.concat(features, 1) @ module.kernel)}

    return serve


@pipeline(lambda batch: {"wave": rng(batch).normal(0, 0.3, (batch, 16000)).astype("f4")})
def audio(module, folder):
    def serve(wave):
        spectrum = tf.signal.stft(wave, 400, 160, 512)
        bands = tf.signal.linear_to_mel_weight_matrix(40, 257, 16000, 80.0, 7600.0)
        mel = tf.math.log(tf.abs(spectrum) @ bands + 1e-6)
        return {
            "mel": mel,
            "mfcc": tf.signal.mfccs_from_log_mel_spectrograms(mel)[..., :13],
            "wave": tf.signal.inverse_stft(spectrum, 400, 160, 512),
        }

    return serve


def predictions(batch):
    offsets, logits = (rng(batch).normal(0, 1, (batch, 400, size)).astype("f4") for size in (4, 5))
    return {"offsets": offsets, "logits": logits}


@pipeline(predictions)
def detector(module, folder):
    grid = (np.indices((20, 20)).reshape(2, -1).T.astype("f4") + 0.5) / 20

    def serve(offsets, logits):
        centres, sizes = grid + offsets[..., :2] * 0.02, tf.exp(offsets[..., 2:] * 0.2) * 0.1
        boxes, scores = tf.concat([centres - sizes, centres + sizes], -1), tf.sigmoid(logits)
        kept = tf.image.combined_non_max_suppression(boxes[:, :, None], scores, 10, 30, 0.5, 0.6)
        best = tf.reduce_max(scores, -1)
        padded, count = tf.image.non_max_suppression_padded(boxes, best, 20, pad_to_max_output_size=True)
        soft = tf.image.non_max_suppression_with_scores(boxes[0], best[0], 20, soft_nms_sigma=0.5)
        first = tf.image.non_max_suppression(boxes[0], best[0], 20)
        return kept._asdict() | {"padded": padded, "count": count, "soft": soft[1], "first": first}

    return serve


MODELS = NETWORKS | PIPELINES

if __name__ == "__main__":
    for name in sys.argv[2:] or MODELS:
        MODELS[name].write(f"{sys.argv[1]}/{name}")
