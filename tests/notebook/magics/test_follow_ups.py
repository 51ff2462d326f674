def contents(server):
    return [message["content"] for message in server.requests[-1].body["messages"]]


def test_one_cell_starts_and_continues_a_conversation(kernel, server):
    server.raw(400, {"error": {"message": "No."}})
    cell = "%ai_text Bot --into talk --after talk Hi"
    assert kernel.run(cell).error
    server.reply("Hello")
    kernel.ok(cell)
    assert contents(server) == ["Hi"]
    kernel.ok(cell)
    assert contents(server) == ["Hi", "Hello", "Hi"]


def test_the_latest_system_option_holds_over_a_resources_own(kernel, server):
    kernel.ok("%%telo\nkind: Ai.Text\nmetadata: {name: Own}\nmodel: !ref M\nsystem: own")
    kernel.ok("%ai_text Own --into a --system 'be brief' x\n%ai_text Own --into b --after a y")
    kernel.ok("%ai_text Own --after b.iterations[0] z")
    assert contents(server)[0] == "be brief"
    kernel.ok("%ai_text M --into a x\n%ai_text Own --into b --after a y\n%ai_text M --after b z")
    assert contents(server)[0] == "own"
