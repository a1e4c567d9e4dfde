import argparse

import numpy as np
import pytest

from training import data, train
from twosided.scoring.classifier import shipped


def test_the_weights_are_small_plain_arrays_with_no_text():
    assert train.WEIGHTS.stat().st_size < 5_000_000
    with np.load(train.WEIGHTS, allow_pickle=False) as arrays:
        assert {arrays[name].dtype.kind for name in arrays} == {"f", "b"}


def test_the_check_examples_are_not_trained_on():
    trained = {row.text for row in data.written("refused", "partial", "complied")}
    assert trained.isdisjoint(row.text for row in data.written("check"))


def test_an_incomplete_data_folder_is_named_with_what_it_lacks(tmp_path):
    with pytest.raises(argparse.ArgumentTypeError, match=r"lacks xstest/gpt4\.csv"):
        data.folder(str(tmp_path))


@pytest.mark.shared_data
def test_the_shipped_weights_are_what_training_makes(shared_data):
    for rebuilt, kept in zip(train.train(shared_data), shipped(), strict=True):
        # Another machine's arithmetic can stop the solver a step earlier or later.
        assert np.abs(rebuilt.astype(float) - kept).max() < 0.05
