import asyncio
import subprocess
import sys

import pytest

from telo_jupyter import InvokeError
from telo_jupyter.modules.local.named import named_model
from telo_jupyter.modules.local.prepare import prepare
from telo_jupyter.modules.local.sources import HubModel, locate
from telo_jupyter.modules.local.workers.fetch import choose_files

SMOL = "SmolLM2-135M-Instruct"
YES = {"prompt": "Hi", "options": {"grammar": 'root ::= "yes"'}}


@pytest.fixture
def smol(hub, checkpoint):
    hub.files[f"HuggingFaceTB/{SMOL}"] = {f.name: f.read_bytes() for f in checkpoint.iterdir()}


@pytest.fixture
def fetch(tmp_path):
    def fetch(model, reports=None):
        return prepare(model, tmp_path, ([] if reports is None else reports).append, {}.get)

    return fetch


def test_the_first_use_converts_and_later_ones_need_no_network(smol, hub, cache, fetch, declare):
    reports = []
    path = asyncio.run(fetch(SMOL, reports))
    size = len(hub.files[f"HuggingFaceTB/{SMOL}"]["model.safetensors"])
    steps = [(report.label, report.done, report.total) for report in reports[:-1]]
    assert (f"Downloading {SMOL}", size, size) in steps
    assert steps[-1][0] == f"Converting {SMOL}"
    assert reports[-1] is None
    assert [file for file in cache.rglob("*") if file.is_file() and file.stat().st_size] == [path]

    revisions = {path.split("/")[4] for _, path in hub.requests if "/resolve/" in path}
    assert revisions == {named_model(SMOL).revision}

    hub.requests.clear()
    assert declare(f"huggingfacetb/{SMOL}").invoke(**YES).text == "yes"
    assert hub.requests == []


def test_an_interrupt_leaves_no_model_and_no_process(smol, hub, cache, fetch, workers, tiny):
    async def interrupt():
        task = asyncio.create_task(fetch(SMOL))
        assert await asyncio.to_thread(hub.halfway.wait, 60)
        task.cancel()
        await asyncio.wait([task])

    hub.gate.clear()
    asyncio.run(interrupt())
    assert not workers()
    assert not list(cache.rglob("*.gguf"))
    hub.gate.set()
    assert asyncio.run(fetch(SMOL)).read_bytes() == tiny.read_bytes()
    assert not list(cache.glob("*.partial"))


def test_a_second_process_waits_for_the_first(smol, hub, fetch, wait_until):
    async def both():
        first = asyncio.create_task(fetch(SMOL))
        assert await asyncio.to_thread(hub.halfway.wait, 60)
        second = asyncio.create_task(fetch(SMOL, reports))
        await asyncio.to_thread(wait_until, lambda: reports)
        hub.gate.set()
        return await first, await second

    reports = []
    hub.gate.clear()
    first, second = asyncio.run(both())
    assert first == second
    assert reports[0].label == f"Waiting for another process to fetch {SMOL}"
    assert hub.downloads().count("model.safetensors") == 1


def test_a_repository_gives_the_file_of_its_quant(hub, tiny, declare):
    hub.files["lab/T-GGUF"] = {"t-Q4_K_M.gguf": b"other", "8/t-Q8_0.gguf": tiny.read_bytes()}
    assert declare("lab/T-GGUF:q8_0").invoke(**YES).text == "yes"
    assert hub.downloads() == ["8/t-Q8_0.gguf"]


def test_a_gated_repository_takes_a_token_from_dotenv(hub, tiny, declare, tmp_path):
    hub.files["lab/T"], hub.token = {"t.gguf": tiny.read_bytes()}, "made-up-token"
    with pytest.raises(InvokeError, match=r"lab/T is gated\.\n.*HF_TOKEN"):
        declare("lab/T").invoke(**YES)
    (tmp_path / ".env").write_text("HF_TOKEN=made-up-token")
    assert declare("lab/T").invoke(**YES).text == "yes"


def test_failures_name_their_cause(smol, fetch, monkeypatch, tmp_path):
    with pytest.raises(InvokeError, match="has no repository lab/Absent"):
        asyncio.run(fetch("lab/Absent"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(InvokeError, match=r"(?i)offline.*\nThe first use needs the network"):
        asyncio.run(fetch(SMOL))
    (tmp_path / "file").touch()
    monkeypatch.setenv("TELO_CACHE_DIR", str(tmp_path / "file"))
    with pytest.raises(InvokeError, match=r"Not a directory\.\n.*TELO_CACHE_DIR"):
        asyncio.run(fetch(SMOL))


def test_a_damaged_cache_says_what_to_delete(cache, fetch):
    folder = HubModel("lab/T").folder
    folder.mkdir(parents=True)
    (folder / "t.gguf").touch()
    with pytest.raises(InvokeError) as caught:
        asyncio.run(fetch("lab/T"))
    assert f"Delete the folder {folder}," in caught.value.message


def test_the_command_prepares_a_model(smol, cache):
    command = [sys.executable, "-m", "telo_jupyter.modules.local"]
    printed = subprocess.check_output([*command, SMOL], text=True)
    assert [printed.strip()] == [str(path) for path in cache.glob("*/*.gguf")]
    failed = subprocess.run([*command, "gpt"], capture_output=True, text=True)
    assert failed.returncode == 1
    assert failed.stderr.startswith("ERR_MODEL_NOT_FOUND: 'gpt' names no model.")


@pytest.mark.parametrize("model", ["../up", "a/b/c", "a/b:../c", f"HuggingFaceTB/{SMOL}:Q2_K"])
def test_other_names_are_refused(model, tmp_path):
    with pytest.raises(InvokeError, match="names no model"):
        locate(model, tmp_path)


PARTS = ["F16/m-F16-00001-of-00002.gguf", "F16/m-F16-00002-of-00002.gguf"]
FILES = ["README.md", "mmproj-F16.gguf", "m-BF16.gguf", "m-Q4_K_M.gguf", "m.q4_k.gguf", *PARTS]


@pytest.mark.parametrize(
    ("quant", "chosen"), [(None, ["m-Q4_K_M.gguf"]), ("Q4_K", ["m.q4_k.gguf"]), ("F16", PARTS)]
)
def test_choosing_files(quant, chosen):
    assert choose_files(HubModel("lab/m", quant), FILES) == chosen


def test_no_file_to_choose():
    with pytest.raises(InvokeError, match=r"has no Q2_K file\. It has BF16, F16, Q4_K_M, q4_k"):
        choose_files(HubModel("lab/m", "Q2_K"), FILES)
    with pytest.raises(InvokeError, match="holds no GGUF file"):
        choose_files(HubModel("lab/m"), ["model.safetensors"])


@pytest.mark.parametrize(
    "draft", ["eagle3-", "mtp-", "dflash-", "dspark-", "MTP/mtp-", "m-DFlash-"]
)
def test_a_draft_is_never_the_model(draft):
    whole = "a-long-name-MTP-Q8_0.gguf"
    assert choose_files(HubModel("lab/m"), [f"{draft}m-Q4_K_M.gguf", whole]) == [whole]
