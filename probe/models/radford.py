"""Where the weights of Radford et al. (2017) are published, and where a copy is looked for."""

from __future__ import annotations

from pathlib import Path

from probe.downloads import Release

_COMMIT = "0032e4b87903713ad4242599f5dda2eb7b8c40fd"
_REPOSITORY = "openai/generating-reviews-discovering-sentiment"
SENTIMENT_NEURON = 2388

RELEASE = Release(
    name="radford",
    url=f"https://raw.githubusercontent.com/{_REPOSITORY}/{_COMMIT}/model",
    blob_ids={
        "0.npy": "64046c2bfcc46b04001ecc72c523fa06ea49da26",
        "1.npy": "48a9ce0d01b7f8394345f3587559ce8ce7e47841",
        "2.npy": "9a78f2c8f5447d0eb2c93d6f8f2632483441a072",
        "3.npy": "8dc8daffdd0317fe2062ce7730608f2d1ace7737",
        "4.npy": "90ff06565ee66227c075ea724d010a0dd87b76d9",
        "5.npy": "181109eb9fbea7529d9ccbbade234365f40914ee",
        "6.npy": "875fadb36c969edabffd35df7702c80de2fb895e",
        "7.npy": "5f946abd4eb767a0c04941eb90f8bee718ccceef",
        "8.npy": "3fd585ae5e53cae155ea8b760950db24ab13424b",
        "9.npy": "45d5ce521c7b10f3e6ccc702f902846e3e1d4216",
        "10.npy": "068c953b192b871251d2b67f4c3c4cf76700dbf1",
        "11.npy": "4266d2a2ffde97cc74cb54707f5b6fc74b924cea",
        "12.npy": "6116d17dec7f722b55248e632c25be47cf13b6a4",
        "13.npy": "21a442e141da569d96d1739aa9fe3277544255ef",
        "14.npy": "0f452d14e0ac21f47c4c68de3b4427dee9b5ce6a",
    },
    credit="Radford model: MIT licence, OpenAI. Cite Radford, Jozefowicz and Sutskever (2017), "
    "Learning to Generate Reviews and Discovering Sentiment, arXiv:1704.01444.",
    by_hand=f"model/0.npy to model/14.npy of github.com/{_REPOSITORY}",
)


def find() -> Path | None:
    """Look in `weights/` below the working folder, and then in the user's cache."""
    weights = Path("weights").absolute()
    folders = (weights / "radford", weights / "model", weights, RELEASE.cached)
    return next(filter(RELEASE.is_in, folders), None)
