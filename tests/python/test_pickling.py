import gc
import pickle
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import fitserve
from fitserve import loading
from fitserve_core.runtime import servable


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The temporary folder of a process that has unpickled no model yet."""
    loading._load_files.cache_clear()
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def load_from_a_copy(name, models, store):
    shutil.copytree(models / name, store / name)
    return fitserve.load(name, models=store)


def test_a_pickle_needs_no_store_and_is_loaded_once_by_its_first_prediction(models, tmp_path, temporary, monkeypatch):
    pickled = pickle.dumps(load_from_a_copy("line", models, tmp_path / "store"))
    shutil.rmtree(tmp_path / "store")
    loads, load = [], servable.Servable
    monkeypatch.setattr(servable, "Servable", lambda folder: loads.append(folder) or load(folder))

    copies = [pickle.loads(pickle.dumps(pickle.loads(pickled))) for _ in range(4)]
    assert (copies[0].name, copies[0].version, copies[0].card.kind, loads) == ("line", 1, "imported", [])
    with ThreadPoolExecutor(4) as pool:
        assert [reply.predictions for reply in pool.map(lambda model: model.predict([4]), copies)] == [[4]] * 4
    assert (len(loads), list(temporary.iterdir())) == (1, [])


def test_assets_stay_on_disk_for_as_long_as_the_model_is_loaded(models, temporary):
    model = pickle.loads(pickle.dumps(fitserve.load("words", models=models)))
    assert model.predict(["grün", "pink"]).predictions == [1, -1]
    assert len(list(temporary.glob("*/assets/vocabulary.txt"))) == 1
    del model
    loading._load_files.cache_clear()
    gc.collect()
    assert list(temporary.iterdir()) == []


def test_a_version_that_was_replaced_is_not_pickled_in_place_of_the_loaded_one(models, tmp_path):
    model = load_from_a_copy("line", models, tmp_path)
    shutil.copytree(tmp_path / "line/2", tmp_path / "line/1", dirs_exist_ok=True)
    with pytest.raises(fitserve.StoreError, match="line version 1 cannot be pickled"):
        pickle.dumps(model)
