"""Models that earlier releases saved still load, and predict what they did."""

import base64
import json
import zipfile

import numpy as np
import pytest

import labelworth as lw
from labelworth.saved.archive import VERSION
from tests.saved.formats import FIXTURES, encoder_for

KEPT = sorted(FIXTURES.glob("format-*.zip"))


def test_every_version_has_a_fixture():
    assert {f"format-{version}.zip" for version in range(1, VERSION + 1)} <= {p.name for p in KEPT}


@pytest.mark.parametrize("fixture", KEPT, ids=lambda path: path.stem)
def test_models_of_every_version_predict_what_they_did(fixture, tmp_path):
    with zipfile.ZipFile(fixture) as kept:
        kept.extractall(tmp_path)
    for name, said in json.loads((tmp_path / "predictions.json").read_text()).items():
        model = lw.load_model(tmp_path / name, encoder_for(name))
        assert model.about.get("encoder") in (None, "own"), f"{name} needs a download"
        if name.startswith("image"):
            said["items"] = [base64.b64decode(item["base64"]) for item in said["items"]]
        probabilities = np.vstack(model.predict_proba(said["items"]))
        np.testing.assert_allclose(probabilities, said["chances"], atol=1e-4, err_msg=name)
        decisions = said["decisions"]
        close = pytest.approx(decisions, abs=1e-4) if "number" in name else decisions
        assert model.predict(said["items"]) == close, name
