import base64

import pytest

from tests.support.image_server import ImageServer, item, png

RED, BLUE = png("red"), png("blue")


@pytest.fixture
def painter(kernel):
    with ImageServer() as started:
        kernel.ok(
            "%%telo\nkind: AiOpenai.OpenaiImageModel\nmetadata: {name: Painter}\n"
            f"model: m\nbaseUrl: {started.url}"
        )
        yield started


def test_a_picture_is_shown_once_saved_and_bound(kernel, painter):
    painter.reply(item(RED, revised_prompt="<b>$x$"), item(BLUE))
    cell = kernel.ok(
        "%ai_image Painter --into art --save art.png -o n=2 -o size=8x8 ${{ 1 + 1 }} squares"
    )

    [shown] = [each for each in cell.shown if "<img" in each.get("text/html", "")]
    assert all(base64.b64encode(each).decode() in shown["text/html"] for each in (RED, BLUE))
    assert "<b>" not in shown["text/html"]
    assert "m · 2 pictures · 8 × 8" in shown["text/html"]
    assert shown["text/plain"].count("<Picture image/png, 8 × 8") == 2
    assert cell.stdout == "Saved art.png, art-2.png\n"
    assert painter.requests[0].body == {"model": "m", "prompt": "2 squares", "n": 2, "size": "8x8"}
    assert kernel.value("open('art-2.png', 'rb').read() == art.images[1].data")


def test_pictures_in_the_prompt_are_edited(kernel, painter, server):
    kernel.ok("art = %ai_image Painter A square")
    kernel.ok("%%ai_image Painter --mask art.images[0]\nAdd a storm to ${{ art }}")
    kernel.ok("%ai_text Bot Describe ${{ art }}")

    edit = painter.requests[1]
    assert (edit.path, edit.body["prompt"]) == ("/v1/images/edits", ["Add a storm to [image 1]"])
    assert edit.body["image"] == edit.body["mask"] == [("image/png", RED)]
    parts = server.requests[0].body["messages"][0]["content"]
    assert [part["type"] for part in parts] == ["text", "image_url"]


def test_the_prompt_says_which_picture_is_which(kernel, painter):
    kernel.ok("art = %ai_image Painter A square")
    kernel.ok("%ai_image Painter Put ${{ art }}'s hat on ${{ art }}, in red")
    kernel.ok("%ai_image Painter ${{ art }}")

    assert painter.requests[1].body["prompt"] == ["Put [image 1]'s hat on [image 2], in red"]
    assert painter.requests[2].path == "/v1/images/variations"


def test_a_refusal_says_why(kernel, painter):
    painter.reply(status=400, error={"code": "content_policy_violation", "message": "Not this."})
    cell = kernel.ok("%ai_image Painter --into refused A square")

    assert "content filter refused this. Not this." in cell.shown[0]["text/html"]
    assert "gave no picture" in kernel.run("%ai_image Painter Redo ${{ refused }}").error
    assert len(painter.requests) == 1


def test_a_chat_model_draws_nothing(kernel):
    assert "draws no pictures" in kernel.run("%ai_image Bot A square").error


def test_the_footer_has_the_cost_except_while_recording(kernel, painter):
    kernel.ok(
        "%%telo\nkind: AiOpenai.OpenaiImageModel\nmetadata: {name: Painter}\n"
        f"model: m\nbaseUrl: {painter.url}\nprice: {{input: 0, output: 1000}}"
    )

    def drawn():
        painter.reply(
            item(RED), usage={"input_tokens": 5, "output_tokens": 250, "total_tokens": 255}
        )
        return kernel.ok("%ai_image Painter A square").shown[-1]["text/html"]

    paid = drawn()
    assert "m · 1 picture · 255 tokens · about " in paid
    assert "0.25<" in paid
    kernel.ok("%telo record pictures.jsonl")
    recorded = drawn()
    kernel.ok("%telo record off")
    assert "m · 1 picture · 255 tokens<" in recorded
