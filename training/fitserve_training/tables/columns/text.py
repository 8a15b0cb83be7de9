"""Free text's features: the scores that a linear support vector machine gives its TF-IDF vector."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fitserve_core.evaluation.weights import relative
from fitserve_core.model.card import Column
from fitserve_training.framework import tf
from fitserve_training.tables.arrays import Floats, Indices, codes_of
from fitserve_training.tables.columns.base import BaseEmbedding
from fitserve_training.tables.columns.tokens import Tokens, cleaned, tokenise
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.heads.choice import training_head

_MOST_TOKENS = 60_000
_MOST_WEIGHTS = 1_000_000
_ROWS_AT_ONCE = 2048
_ROWS_FOR_VOCABULARY = 20_000
_FOLDS = 4


class _Vocabulary(NamedTuple):
    """The tokens that several rows have, with their inverse document frequencies. A lone token may be private."""

    hashes: Indices
    idf: Floats

    @staticmethod
    def of(hashes: Indices, rows: int, most: int) -> "_Vocabulary":
        distinct, counts = np.unique(np.append(hashes, [-1, -1]), return_counts=True)
        kept = np.sort(np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts > 1))])
        return _Vocabulary(distinct[kept], 1 + np.log((rows + 2) / counts[kept], dtype=np.float32))

    def weigh(self, tokens: Tokens, rows: Any) -> tuple[Any, Any]:
        """Each token's place here, and its TF-IDF weight, which is 0 if it is unknown."""
        places = tf.searchsorted(self.hashes[:-1], tokens.hashes)
        is_known = tf.equal(tf.gather(self.hashes, places), tokens.hashes)
        weights = tf.gather(self.idf, places) * tf.cast(is_known, tf.float32)
        lengths = tf.math.unsorted_segment_sum(tf.square(weights), tokens.rows, rows)
        return places, weights * tf.gather(tf.math.rsqrt(tf.maximum(lengths, 1e-12)), tokens.rows)


class _Scorer(NamedTuple):
    weights: Floats
    biases: Floats

    def __call__(self, matrix: Any) -> Floats:
        return np.asarray(matrix @ self.weights + self.biases)


class _Target:
    """One target, with an entry for each row of the table. A row that lacks it has the weight 0."""

    def __init__(self, count: int, rows: Indices, dataset: Dataset) -> None:
        self.head = training_head(dataset)
        encoded = self.head.encode(dataset.targets)
        self.encoded, self.weights = np.zeros(count, encoded.dtype), np.zeros(count)
        self.encoded[rows], self.weights[rows] = encoded, relative(dataset.weights, len(rows))


class Embedding(BaseEmbedding):
    """Reduces a text to a few scores for each target, which the network takes as numbers."""

    def __init__(self, column: Column, dataset: Dataset) -> None:
        super().__init__(column, dataset)
        self._targets = [_Target(len(self._cells), *each) for each in dataset.by_target]
        self._scores = sum(each.head.text_scores for each in self._targets)
        subjects = dataset.structure.subjects
        self._folds = (subjects.codes if subjects else codes_of(dataset.keys >> np.uint64(8))) % _FOLDS

        sample = self._cells[:_ROWS_FOR_VOCABULARY]
        most = min(_MOST_TOKENS, _MOST_WEIGHTS // self._scores)
        blocks = zip(*self._in_chunks(sample, lambda tokens, _: [each.hashes for each in tokens]), strict=True)
        self._vocabularies = [_Vocabulary.of(np.concatenate(hashes), len(sample), most) for hashes in blocks]
        self._matrix = sparse.vstack(self._in_chunks(self._cells, self._as_matrix), "csr")
        self._seen: dict[bytes, list[Floats]] = {}

    def numbers(self, cells: Any) -> list[Any]:
        rows, texts, scorer = tf.size(cells), cleaned(cells), self._served
        scores, start = scorer.biases, 0
        for vocabulary, tokens in zip(self._vocabularies, tokenise(texts, self.column.salt), strict=True):
            places, weights = vocabulary.weigh(tokens, rows)
            matrix = tf.SparseTensor(
                tf.stack([tokens.rows, tf.cast(places, tf.int64)], 1), weights, [rows, len(vocabulary.hashes)]
            )
            scores += tf.sparse.sparse_dense_matmul(matrix, scorer.weights[start : start + len(vocabulary.hashes)])
            start += len(vocabulary.hashes)
        scores = tf.where(tf.equal(texts, "")[:, None], np.float32("nan"), scores)
        return list(tf.unstack(tf.cast(scores, tf.float64), self._scores, 1))

    def numbers_in_training(self, training_rows: Indices) -> list[Floats]:
        """Cross-fitting: no row is scored by a model that saw it, or the network would trust the score too much."""
        if (key := training_rows.tobytes()) not in self._seen:
            scores = np.zeros((len(self._cells), self._scores))
            if len(training_rows) < len(scores):
                scores[:] = self._fit_all(training_rows)(self._matrix)
            for fold in range(_FOLDS):
                is_held = self._folds[training_rows] == fold
                held, others = training_rows[is_held], training_rows[~is_held]
                scores[held] = self._fit_all(others)(self._matrix[held])
            scores[self._cells == ""] = np.nan
            self._seen[key] = list(scores.T)
        return self._seen[key]

    @cached_property
    def _served(self) -> _Scorer:
        return self._fit_all(np.arange(len(self._cells)))

    @cached_property
    def _strengths(self) -> list[float]:
        return list(map(self._strength, self._targets))

    def _strength(self, target: _Target) -> float:
        """The support vector machine's regularisation parameter C, chosen on one held-out fold."""
        training_rows, held = np.flatnonzero(self._folds != 0), np.flatnonzero(self._folds == 0)
        strengths = target.head.text_strengths
        if len(strengths) == 1 or not len(held):
            return strengths[len(strengths) // 2]

        def loss(strength: float) -> float:
            scores = self._fit(target, training_rows, strength)(self._matrix[held])[:, 0]
            return float(target.weights[held] @ (scores - target.encoded[held]) ** 2)

        return min(strengths, key=loss)

    def _fit_all(self, rows: Indices) -> _Scorer:
        scorers = (
            self._fit(each, rows, strength) for each, strength in zip(self._targets, self._strengths, strict=True)
        )
        return _Scorer(*map(np.hstack, zip(*scorers, strict=True)))

    def _fit(self, target: _Target, rows: Indices, strength: float) -> _Scorer:
        rows, scores = rows[target.weights[rows] > 0], target.head.text_scores
        weights, biases = np.zeros((self._matrix.shape[1], scores), np.float32), np.zeros(scores, np.float32)
        encoded, settings = target.encoded[rows], {"C": strength, "dual": True, "tol": 0.05, "random_state": 0}
        if len(np.unique(encoded)) < 2:
            return _Scorer(weights, biases)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            weights[:], biases[:] = target.head.fit_text(self._matrix[rows], encoded, target.weights[rows], **settings)
        return _Scorer(weights, biases)

    def _as_matrix(self, tokens: tuple[Tokens, ...], rows: int) -> Any:
        blocks = []
        for vocabulary, each in zip(self._vocabularies, tokens, strict=True):
            places, weights = map(np.asarray, vocabulary.weigh(each, rows))
            entries = (
                weights[weights > 0].astype(float),
                (np.asarray(each.rows, np.int32)[weights > 0], places[weights > 0]),
            )
            blocks.append(sparse.csr_matrix(entries, (rows, len(vocabulary.hashes))))
        return sparse.hstack(blocks, "csr")

    def _in_chunks(self, cells: Any, work: Callable[[tuple[Tokens, ...], int], Any]) -> list[Any]:
        chunks = (cells[start : start + _ROWS_AT_ONCE] for start in range(0, len(cells), _ROWS_AT_ONCE))
        salt = self.column.salt
        return [work(tokenise(cleaned(tf.constant(chunk, tf.string)), salt), len(chunk)) for chunk in chunks]
