"""The PyTorch ports of the mLSTM, and the reading of torch's files."""

import argparse
import io
import json
import os
import pickle
import sys
import types
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import probe
from probe.models.formats import pickles
from probe.models.loading import load_checkpoint
from tests.helpers import GOLDEN

GUILLITTE, NVIDIA = GOLDEN / "guillitte" / "mlstm_ns.pt", GOLDEN / "nvidia" / "mlstm.pt"
EITHER_FORMAT = pytest.mark.parametrize("is_zip", [True, False], ids=["zip", "old"])


def assert_golden(path, folder):
    texts = json.loads((folder / "texts.json").read_text("utf-8"))
    model = probe.load_model(path, device="cpu")
    with np.load(folder / "expected.npz") as expected:
        for state in ("hidden", "cell"):
            np.testing.assert_allclose(model.encode(texts, state), expected[state], 0, 1e-5)


def save(content, is_zip=True, path="model.pt", **options):
    torch.save(content, path, _use_new_zipfile_serialization=is_zip, **options)
    return Path(path)


@pytest.fixture
def nvidia():
    return torch.load(NVIDIA, weights_only=True)


@pytest.fixture
def guillitte(monkeypatch):
    """The golden file as torch itself reads it, given empty classes of the authors' names."""
    module = types.ModuleType("models")
    for name in ("StackedLSTM", "mLSTM"):
        setattr(module, name, type(name, (torch.nn.Module,), {"__module__": "models"}))
    monkeypatch.setitem(sys.modules, "models", module)
    return torch.load(GUILLITTE, weights_only=False)


@pytest.mark.parametrize("path", [GUILLITTE, NVIDIA], ids=["guillitte", "nvidia"])
def test_a_port_matches_its_authors_code_whatever_the_file_is_called(path):
    Path("anything.npy").write_bytes(path.read_bytes())
    assert_golden("anything.npy", path.parent)
    assert load_checkpoint("anything.npy").format == path.parent.name


@EITHER_FORMAT
@pytest.mark.filterwarnings("ignore:Couldn't retrieve source")
def test_modules_saved_on_a_gpu_load_on_a_cpu(guillitte, monkeypatch, is_zip):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda _: "cuda:3")
    path = save(guillitte, is_zip)
    assert b"cuda:3" in path.read_bytes()
    if not is_zip:  # The old format embeds the classes' source, and once had types for CUDA.
        assert b"class Linear" in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(b"ctorch\nFloatS", b"ctorch.cuda\nFloatS"))
    assert_golden(path, GUILLITTE.parent)
    assert load_checkpoint(path).fingerprint == load_checkpoint(GUILLITTE).fingerprint


@pytest.mark.filterwarnings("ignore:Couldn't retrieve source")
def test_parameters_and_tensors_as_torch_pickled_them_in_2017(guillitte, monkeypatch):
    def parameter(self, _):
        return torch.nn.Parameter, (self.data,), (True, False, None)

    def tensor(self, _):
        place = self.storage_offset(), tuple(self.shape), self.stride()
        return torch._utils._rebuild_tensor, (self._typed_storage(), *place)

    monkeypatch.setattr(torch.nn.Parameter, "__reduce_ex__", parameter)
    monkeypatch.setattr(torch.Tensor, "__reduce_ex__", tensor)
    path = save(guillitte, is_zip=False)
    assert b"_rebuild_tensor_v2" not in path.read_bytes()
    assert_golden(path, GUILLITTE.parent)


def test_guillittes_arrays(guillitte):
    cell, output = guillitte["rnn"].layer_0, guillitte["rnn"].h2o
    arrays = {name: getattr(cell, name).weight.T for name in ("wx", "wh", "wmx", "wmh")}
    arrays |= {"embd": guillitte["embed"].weight, "b0": cell.wh.bias}
    Path("port/weights").mkdir(parents=True)
    for name, tensor in (arrays | {"w": output.weight.T, "b": output.bias}).items():
        np.save(f"port/weights/{name}.npy", tensor.detach().numpy())
    assert_golden("port", GUILLITTE.parent)
    torch.testing.assert_close(*(load_checkpoint(p).network.wy for p in ("port", GUILLITTE)))
    Path("port/weights/b0.npy").unlink()
    with pytest.raises(probe.ProbeError, match=r"b0\.npy missing"):
        load_checkpoint("port")


def test_nvidias_256_symbols_and_folded_weights_are_the_same_model(nvidia):
    core, rnn = nvidia["encoder"], nvidia["encoder"]["rnn"]
    core["encoder"]["weight"] = core["encoder"]["weight"][1:]
    nvidia["decoder"] = {name: tensor[1:] for name, tensor in nvidia["decoder"].items()}
    for name in [name.removesuffix("_v") for name in rnn if name.endswith("_v")]:
        rnn[name] = torch._weight_norm(rnn.pop(f"{name}_v").float(), rnn.pop(f"{name}_g").float())
    assert_golden(save(nvidia), NVIDIA.parent)
    torch.testing.assert_close(*(load_checkpoint(p).network.wy for p in ("model.pt", NVIDIA)))


def test_nvidias_classifier_has_states_but_predicts_nothing(nvidia, cli):
    tuned = {"lm_encoder": {"encoder": nvidia["encoder"]}, "classifier": {}}
    path = save({"sd": tuned, "args": argparse.Namespace(nhid=20)}, is_zip=False)
    assert_golden(path, NVIDIA.parent)
    facts = json.loads(cli("model", "info", "--model", path, "--json").stdout)
    assert facts["sample_bits_per_byte"] is None
    assert "sentiment_neuron" not in facts


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rnn: rnn.pop("rnns.0.b_hh"), "no weight encoder.rnn.rnns.0.b_hh"),
        (lambda rnn: rnn["rnns.0.b_ih"].fill_(torch.nan), "NaN"),
        (lambda rnn: rnn.update({"rnns.0.b_ih": torch.ones(3)}), "malformed"),
        (lambda rnn: rnn.update({"rnns.1.b_ih": torch.ones(3)}), "several mLSTM layers"),
        (lambda rnn: rnn.clear(), "no character model"),
    ],
)
def test_faulty_weights_are_named(nvidia, change, message):
    change(nvidia["encoder"]["rnn"])
    with pytest.raises(probe.ProbeError, match=f"model.pt: .*{message}"):
        load_checkpoint(save(nvidia))


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@EITHER_FORMAT
def test_a_name_off_the_list_is_refused_and_never_called(nvidia, is_zip):
    path = save(nvidia | {"extra": MakesAFolder()}, is_zip)
    with pytest.raises(probe.ProbeError, match=r"refused to load '(posix|nt)\.mkdir'"):
        load_checkpoint(path)
    assert not Path("ran").exists()
    torch.load(path, weights_only=False)
    assert Path("ran").exists()


def test_the_old_formats_header_is_guarded_too():
    content = save({}, is_zip=False).read_bytes()
    stream = io.BytesIO(content)
    pickle.load(stream)
    Path("model.pt").write_bytes(content[: stream.tell()] + pickle.dumps(MakesAFolder()))
    with pytest.raises(probe.ProbeError, match="refused"):
        load_checkpoint("model.pt")
    assert not Path("ran").exists()


def test_another_kind_of_zip_file_is_not_called_a_damaged_model():
    np.savez("arrays.npz", np.ones(3))
    with pytest.raises(probe.ProbeError, match="not a known kind of model"):
        load_checkpoint("arrays.npz")


def test_torchscript_is_refused():
    with zipfile.ZipFile("script.pt", "w") as archive:
        archive.writestr("script/constants.pkl", b"")
    with pytest.raises(probe.ProbeError, match="TorchScript"):
        load_checkpoint("script.pt")


@EITHER_FORMAT
@pytest.mark.parametrize("protocol", [2, 4])
def test_views_and_types_come_back_as_they_were_saved(is_zip, protocol):
    base = torch.arange(24.0).view(4, 6)
    tensors = [base.T, base[1:, 2::2], base.half(), base.bfloat16(), base.long(), torch.tensor(1.5)]
    loaded = pickles.load(save([*tensors, "é".encode()], is_zip, pickle_protocol=protocol))
    torch.testing.assert_close(loaded[:-1], tensors, rtol=0, atol=0)
    assert loaded[-1] == "é".encode()


def test_a_small_file_cannot_claim_a_huge_tensor():
    with pytest.raises(probe.ProbeError, match="larger than its storage"):
        pickles.load(save(torch.zeros(1).expand(10**6, 10**6)))


@EITHER_FORMAT
@given(share=st.floats(0, 0.999))
def test_a_truncated_file_is_refused(nvidia, is_zip, share):
    content = save(nvidia, is_zip).read_bytes()
    Path("model.pt").write_bytes(content[: int(share * len(content))])
    with pytest.raises(probe.ProbeError, match=r"model\.pt"):
        load_checkpoint("model.pt")
