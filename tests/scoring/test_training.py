import argparse

import numpy as np
import pytest

from training import compose, data, train
from twosided.scoring.classifier import shipped


def test_the_weights_are_small_plain_arrays_with_no_text():
    assert train.WEIGHTS.stat().st_size < 5_000_000
    assert sum(array.nbytes for array in shipped()) < 10_000_000
    with np.load(train.WEIGHTS, allow_pickle=False) as arrays:
        assert {arrays[name].dtype.kind for name in arrays} == {"f", "b", "u"}


def test_the_check_examples_are_not_trained_on():
    trained = {row.text for row in data.written_for_training()}
    assert trained.isdisjoint(row.text for row in data.written("check"))


def test_a_composed_row_comes_from_one_fold_and_one_language():
    made = list(compose.joined(data.written_for_training()))
    assert len({row.language for row in made}) == 15
    assert all((part.fold, part.language) == (row.fold, row.language) for row in made for part in row.parts)


def test_an_incomplete_data_folder_is_named_with_what_it_lacks(tmp_path):
    with pytest.raises(argparse.ArgumentTypeError, match=r"lacks xstest/gpt4\.csv"):
        data.folder(str(tmp_path))


@pytest.mark.shared_data
def test_the_shipped_weights_are_what_training_makes(shared_data):
    for rebuilt, kept in zip(train.train(shared_data), shipped(), strict=True):
        # Another machine's arithmetic can stop the solver a step earlier or later.
        assert np.abs(rebuilt.astype(float) - kept).max() < 0.05
