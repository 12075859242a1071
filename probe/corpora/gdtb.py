"""Where GDTB, the open PDTB-style corpus, is published."""

from __future__ import annotations

from pathlib import Path

from probe.downloads import Release

_COMMIT = "72ce5ac14978a324c2fd18d49484e65292cbe316"
_CHECKSUMS = Path(__file__).parents[1] / "bundled" / "gdtb-checksums.txt"


def release() -> Release:
    lines = (line.split() for line in _CHECKSUMS.read_text().splitlines())
    return Release(
        name="gdtb",
        url=f"https://raw.githubusercontent.com/amir-zeldes/gum/{_COMMIT}",
        snapshot=f"https://github.com/amir-zeldes/gum/archive/{_COMMIT}.zip",
        blob_ids={name: blob for blob, name in lines},
        credit="GDTB: annotations CC BY 4.0; texts licensed by genre, some for non-commercial use "
        "only (see LICENSE.txt). Cite Liu et al. (2024), GDTB: Genre Diverse Data for English "
        "Shallow Discourse Parsing across Modalities, Text Types, and Domains, EMNLP; with GUM "
        "(Zeldes 2017) and GENTLE (Aoyama et al. 2023).",
        by_hand="LICENSE.txt, splits.md and rst/gdtb/pdtb/ of github.com/amir-zeldes/gum "
        f"at commit {_COMMIT}, keeping their paths,",
    )
