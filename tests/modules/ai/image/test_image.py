import base64
import json
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from PIL import Image

from telo_jupyter import InvokeError, Telo, TeloError
from telo_jupyter.modules.hosted.transport import download
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.hosted.transport.failures import Failure
from telo_jupyter.runtime.execute import bridge
from tests.support.image_server import ImageServer, item, png

KEY = "sk-test-0123456789abcdefghij"
RED, BLUE = png("red"), png("blue")
USAGE = {"input_tokens": 100, "output_tokens": 1000, "input_tokens_details": {"image_tokens": 60}}
REFUSAL = {"code": "moderation_blocked", "message": "Rejected by the safety system."}
MODEL = "kind: AiOpenai.OpenaiImageModel\nmetadata: {name: Painter}\nmodel: gpt-image-1.5\n"


def image_kind(name, **fields):
    lines = [f"{field}: {json.dumps(value)}" for field, value in fields.items()]
    return "\n".join(
        ["kind: Ai.Image", f"metadata: {{name: {name}}}", "model: !ref Painter", *lines]
    )


@pytest.fixture
def painter(telo, monkeypatch):
    with ImageServer() as started:
        monkeypatch.setenv("OPENAI_BASE_URL", started.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        telo.declare(MODEL + "options: {size: 8x8, quality: high, outputFormat: png}")
        telo.declare(image_kind("Draw", options={"quality": "medium", "n": 1}))
        for intent in ("edit", "inpaint", "variation"):
            telo.declare(image_kind(intent.title(), intent=intent))
        yield started


def test_a_picture_is_drawn_counted_and_priced(telo, painter):
    painter.reply(item(RED, revised_prompt="A red square"), usage=USAGE)
    result = telo["Draw"].invoke(prompt="A square", options={"quality": "low"})

    [request] = painter.requests
    assert (request.path, request.headers["Authorization"]) == (
        "/v1/images/generations",
        f"Bearer {KEY}",
    )
    assert request.body == {
        "model": "gpt-image-1.5",
        "prompt": "A square",
        "size": "8x8",
        "quality": "low",
        "output_format": "png",
        "n": 1,
    }
    picture = {"data": RED, "mediaType": "image/png", "width": 8, "height": 8}
    assert result == {
        "images": [picture | {"details": {"revisedPrompt": "A red square"}}],
        "finishReason": "stop",
        "usage": {
            "unit": "tokens",
            "total": 1100,
            "details": {"inputTokens": 100, "outputTokens": 1000},
        },
    }
    assert "PNG" not in repr(result)
    # Text in, pictures in and pictures out each have a rate of their own.
    assert telo.usage()[0].cost == pytest.approx((40 * 5 + 60 * 8 + 1000 * 32) / 1e6)


def test_only_dall_e_is_asked_for_bytes(telo, painter):
    telo.declare(MODEL.replace("gpt-image-1.5", "dall-e-3"))
    assert "usage" not in telo["Painter"].invoke(prompt="A square")
    assert painter.requests[0].body["response_format"] == "b64_json"
    assert (telo.usage()[0].calls, telo.usage()[0].cost) == (1, None)


def test_pictures_to_edit_go_as_a_form(telo, painter):
    first = telo["Draw"].invoke(prompt="A square")
    Path("blue.png").write_bytes(BLUE)
    telo["Edit"].invoke(prompt='Grüße\n"both"', images=[first, Path("blue.png")], options={"n": 2})
    telo["Inpaint"].invoke(prompt="A sky", images=first, mask=Image.new("RGBA", (8, 8), "blue"))
    telo["Variation"].invoke(
        images=[{"data": base64.b64encode(RED).decode(), "mediaType": "image/png"}]
    )

    _, edit, inpaint, variation = painter.requests
    red, blue = ("image/png", RED), ("image/png", BLUE)
    assert (edit.path, edit.body["image[]"], edit.body["n"]) == (
        "/v1/images/edits",
        [red, blue],
        ["2"],
    )
    assert edit.body["prompt"] == ['Grüße\n"both"']
    assert (inpaint.body["image"], inpaint.body["mask"]) == ([red], [blue])
    assert (variation.path, variation.body["image"]) == ("/v1/images/variations", [red])
    assert "prompt" not in variation.body


@pytest.mark.parametrize(
    ("name", "inputs", "said"),
    [
        ("Draw", {"prompt": " "}, "needs a prompt"),
        ("Draw", {"prompt": "a", "images": RED}, "only with an intent"),
        ("Draw", {"prompt": "a", "size": "8x8"}, "'size' is not expected"),
        ("Edit", {"prompt": "a"}, "needs images"),
        ("Edit", {"images": RED}, "needs a prompt to edit"),
        ("Edit", {"prompt": "a", "images": "photo.png"}, "no picture"),
        ("Edit", {"prompt": "a", "images": b"plain words"}, "no picture"),
        ("Inpaint", {"prompt": "a", "images": RED}, "needs a mask"),
        ("Variation", {"prompt": "a", "images": RED}, "with no prompt"),
    ],
)
def test_inputs_that_do_not_go_together_are_refused(telo, painter, name, inputs, said):
    with pytest.raises(InvokeError, match=said):
        telo[name].invoke(**inputs)
    assert painter.requests == []


def test_an_intent_is_checked_against_the_model_when_declared(telo, painter):
    with pytest.raises(TeloError, match=r"no intent 'inpiant'\. Did you mean 'inpaint'"):
        telo.declare(image_kind("Other", intent="inpiant"))
    with pytest.raises(TeloError, match=r"no intent 'variation'\. It has edit, inpaint"):
        telo.declare(
            "kind: Telo.Definition\nmetadata: {name: Own}\nextends: Ai.ImageModel\n"
            "controllers: [python:Own]\nschema: {$defs: {Intent: {enum: [edit, inpaint]}}}\n"
            "---\nkind: Self.Own\nmetadata: {name: Painter}"
        )


def test_a_refusal_is_a_result_that_cannot_pass_for_a_picture(telo, painter):
    painter.reply(status=400, error=REFUSAL)
    result = telo["Draw"].invoke(prompt="A square")

    assert result == {"images": [], "finishReason": "content-filter", "text": REFUSAL["message"]}
    for use in (
        lambda: result.save("a.png"),
        lambda: telo["Edit"].invoke(prompt="a", images=result),
    ):
        with pytest.raises(InvokeError, match=r"no picture\. Rejected"):
            use()


def test_saving(telo, painter):
    painter.reply(item(RED), item(BLUE))
    result = telo["Draw"].invoke(prompt="Two squares")

    assert result.save("out/v1.2") == [Path("out/v1.2.png"), Path("out/v1.2-2.png")]
    assert Path("out/v1.2-2.png").read_bytes() == BLUE
    with Image.open(result.images[0].save("red.JPG")) as converted:
        assert converted.format == "JPEG"
    for folder in ("out", "new/", "."):
        with pytest.raises(TeloError, match="is a folder"):
            result.save(folder)


def test_a_picture_goes_into_a_prompt_and_back_to_an_agent(telo, painter, server):
    telo.declare(
        f"kind: AiOpenai.OpenaiModel\nmetadata: {{name: M}}\nmodel: m\nbaseUrl: {server.url}\n---\n"
        "kind: Ai.Agent\nmetadata: {name: Artist}\nmodel: !ref M\n"
        "toolProviders: [{provider: {kind: Ai.Tools, tools: [{tool: !ref Draw, name: draw}]}}]"
    )
    result = telo["Draw"].invoke(prompt="A square")
    telo["M"].invoke(prompt=["What is this?", result, result.images[0]])
    server.reply(tool_calls=[("draw", {"prompt": "A square"})])
    server.reply("Done.")
    telo["Artist"].invoke(prompt="Draw.")

    url = f"data:image/png;base64,{base64.b64encode(RED).decode()}"
    assert [json.dumps(request.body).count(url) for request in server.requests] == [2, 0, 1]


def test_an_address_is_fetched_as_written_and_without_credentials(telo, painter):
    with ImageServer() as storage:
        storage.files["/a.png?sig=a%2Fb%3D"] = BLUE
        painter.files["/b.png"] = RED
        painter.reply(
            {"url": f"{storage.origin}/a.png?sig=a%2Fb%3D"}, {"url": f"{painter.origin}/b.png"}
        )
        result = telo["Draw"].invoke(prompt="A square")

    assert [picture.data for picture in result.images] == [BLUE, RED]
    for fetch in (*storage.fetches, *painter.fetches):
        assert (fetch.headers["Authorization"], fetch.headers["Cookie"]) == (None, None)


@pytest.mark.parametrize(
    ("path", "said"),
    [("/big?sig=hidden", "past the limit"), ("/gone?sig=hidden", "HTTP 404"), ("/page", "no PNG")],
)
def test_a_failed_fetch_is_counted_and_not_paid_for_again(telo, painter, monkeypatch, path, said):
    monkeypatch.setattr(download, "MAX_BYTES", 1000)
    painter.files |= {"/big?sig=hidden": RED + bytes(1000), "/page": b"<html>"}
    painter.reply({"url": painter.origin + path}, usage=USAGE)

    with pytest.raises(InvokeError, match=said) as caught:
        telo["Draw"].invoke(prompt="A square")

    assert "hidden" not in str(caught.value)
    assert (len(painter.requests), telo.usage()[0].usage.total_tokens) == (1, 1100)


def test_a_remote_server_cannot_point_at_this_machine(painter, tmp_path):
    remote = Endpoint("https://images.invalid/v1", "m")  # It is never contacted.
    painter.files["/a.png"] = RED
    for url, said in ((f"{painter.origin}/a.png", "private"), (tmp_path.as_uri(), "no http")):
        with pytest.raises(Failure) as caught:
            bridge.run(lambda url=url: download.download(url, remote))
        assert said in caught.value.quote
    assert painter.fetches == []


def test_a_redirect_is_followed(telo, painter):
    painter.files |= {"/a.png": BLUE, "/moved": "/a.png"}
    painter.reply({"url": f"{painter.origin}/moved"})
    assert telo["Draw"].invoke(prompt="A square").images[0].data == BLUE


def test_a_recording_replays_with_no_key(telo, painter, monkeypatch):
    telo.record("calls.jsonl")
    painter.reply(item(BLUE), usage=USAGE)
    live = telo["Painter"].invoke(prompt="Blue", intent="edit", images=RED)
    monkeypatch.delenv("OPENAI_API_KEY")

    with Telo() as other:
        other.declare(MODEL + "options: {size: 8x8, quality: high, outputFormat: png}")
        other.record("calls.jsonl", "replay")
        assert other["Painter"].invoke(prompt="Blue", intent="edit", images=RED) == live
        with pytest.raises(InvokeError, match="no answer to this request"):
            other["Painter"].invoke(prompt="Blue", intent="edit", images=BLUE)
    assert base64.b64encode(RED).decode() not in Path("calls.jsonl").read_text()


def test_a_recording_of_version_0_2_0_replays(telo, painter):
    telo.record(Path(__file__).with_name("pictures-by-0.2.0.jsonl"), "replay")
    result = telo["Edit"].invoke(prompt="Blue", images={"data": b"old", "mediaType": "image/png"})

    with Image.open(result.images[0].save("a.png")) as picture:
        assert picture.getpixel((0, 0)) == (0, 0, 255, 255)
    assert (result["usage"]["total"], painter.requests) == (1100, [])


@pytest.mark.filterwarnings("ignore:1 of 2 rows")
def test_a_batch_keeps_its_pictures_and_fails_a_refused_row(telo, painter, monkeypatch, tmp_path):
    monkeypatch.delenv("TELO_CACHE")
    monkeypatch.setenv("TELO_CACHE_DIR", str(tmp_path / "cache"))
    painter.reply(item(BLUE))
    painter.reply(status=400, error=REFUSAL)
    table = telo["Draw"].map(pd.Series(["good", "bad"]), concurrency=1)

    assert table.images[0][0].save("a.png").read_bytes() == BLUE
    assert table.error[1].startswith("ERR_CONTENT_FILTER")
    with Telo() as other:
        other.declare(MODEL + "options: {size: 8x8, quality: high, outputFormat: png}")
        other.declare(image_kind("Draw", options={"quality": "medium", "n": 1}))
        again = other["Draw"].map(pl.Series(["good", "bad"]))
    assert again["images"].to_list() == [[BLUE], [RED]]
