"""Have Flair and Stanza save small models, and record the states that they compute for them.

Run it beside both libraries, which are no dependencies: python tests/golden/make_lstms.py
"""

import json
from pathlib import Path

import numpy as np
import torch
from flair.data import Dictionary
from flair.models import LanguageModel
from stanza.models.common.char_model import CharacterLanguageModel
from stanza.models.common.vocab import CharVocab

HERE = Path(__file__).parent
TEXTS = [
    "The river rose overnight. The bridge was closed.",
    "The river fell.",
    "x",
    "Naïve 東京 café, with ☃ in no table",
    "The river 丁",  # The last symbols of these two share their first byte.
    "The river 七",
]
# Over 256 characters, so that a symbol takes two bytes.
CHARACTERS = [*map(chr, range(0x4E10, 0x4F10)), *sorted(set("\n".join(TEXTS)) - {"☃"})]


def scatter(model):
    """The libraries start biases and first states at zero, which would hide a forgotten term."""
    for parameter in model.parameters():
        parameter.normal_(std=0.5)
    return model


def flair_case(path, forward=True, layers=1, nout=None):
    dictionary = Dictionary()
    for character in CHARACTERS:
        dictionary.add_item(character)
    model = scatter(LanguageModel(dictionary, forward, 8, layers, embedding_size=4, nout=nout))
    model.save(path)
    model = LanguageModel.load_language_model(path)
    for text in TEXTS:
        read = f"\n{text if forward else text[::-1]} "
        symbols = torch.tensor(dictionary.get_idx_for_items(list(read)))[:, None]
        logits, output, (hidden, cell) = model(symbols, model.init_hidden(1))
        torch.testing.assert_close(output, model.get_representation([text], "\n", " "))
        yield hidden[:, 0], cell[:, 0], logits[-1, 0]


def stanza_case(path, forward=True, layers=1, recurrent_dropout=0):
    vocabulary = CharVocab([CHARACTERS], cutoff=0)
    settings = {
        "char_emb_dim": 4,
        "char_hidden_dim": 8,
        "char_num_layers": layers,
        "char_dropout": 0.1,
        "char_rec_dropout": recurrent_dropout,
    }
    model = CharacterLanguageModel(settings, {"char": vocabulary}, is_forward_lm=forward)
    scatter(model).save(str(path))
    model = CharacterLanguageModel.load(path)
    for text in TEXTS:
        read = f"\n{text if forward else text[::-1]} "
        _, (hidden, cell), logits = model(torch.tensor([vocabulary.map(read)]), [len(read)])
        (words,) = model.build_char_representation([text.split()])
        torch.testing.assert_close(hidden[-1, 0], words[-1 if forward else 0])
        yield hidden[:, 0], cell[:, 0], logits[0, -1]


CASES = {
    "flair/forward": (flair_case, {}),
    "flair/backward": (flair_case, {"forward": False}),
    "flair/two-layers-projected": (flair_case, {"layers": 2, "nout": 5}),
    "stanza/forward": (stanza_case, {}),
    "stanza/backward-two-layers": (stanza_case, {"forward": False, "layers": 2}),
    "stanza/recurrent-dropout": (stanza_case, {"recurrent_dropout": 0.1}),
}

if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    for name, (case, options) in CASES.items():
        path = HERE / f"{name}.pt"
        path.parent.mkdir(exist_ok=True)
        hidden, cell, logits = map(np.stack, zip(*case(path, **options), strict=True))
        np.savez(path.with_suffix(".npz"), hidden=hidden, cell=cell, logits=logits)
        (path.parent / "texts.json").write_text(json.dumps(TEXTS, indent=1) + "\n")
